# %% [markdown]
# # Distilling a GNN into a linear model
#
# A GNN is hard to read because its layers are not linear. Could a linear model make the same
# predictions? If so, we can read that model instead. This is the first half of Distill n' Explain
# {cite:p}`pereira2023dnx`. Here we fit such a *surrogate*, and learn when to trust it.

# %%
import warnings

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from torch_geometric.data import Data

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"dataset": "tree-cycles", "architecture": "gin", "hops": 2, "epochs": 20}
dataset = "ba-house"  # a generated graph: ba-house, ba-grids, ba-bottle, tree-cycles or tree-grids
architecture = "gcn"  # the model: gcn, arma, gated or gin
hops = 3  # the surrogate's reach L
epochs = 300  # of the model's training
seed = 0  # draws the graph and the model

# %% [markdown]
# ## A linear GNN by hand
#
# Take a ring of four nodes. Nodes 0 and 1 have the first feature, and nodes 2 and 3 the second.

# %% mystnb={"image": {"alt": "A ring of four nodes, with nodes 0 and 1 marked in blue."}}
ring = Data(
    x=torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]]),
    edge_index=torch.tensor([[0, 1, 2, 3, 1, 2, 3, 0], [1, 2, 3, 0, 0, 1, 2, 3]]),
)
ax = cx.plot.draw_graph(ring, nodes=[0, 1])

# %% [markdown]
# The surrogate $\Psi$ is a simplified graph convolution {cite:p}`wu2019sgc`:
#
# $$\Psi(G) = \operatorname{softmax}(S^L X W + b), \qquad S = D^{-1/2}(A + I)D^{-1/2}.$$
#
# $X$ holds the features, $A$ is the adjacency matrix, and $D$ holds the degrees of $A + I$. Each
# product with $S$ blends every node with its neighbours. On the ring, each node takes a third of
# itself and a third of each neighbour.

# %%
S = (torch.eye(4) + torch.eye(4).roll(1, 0) + torch.eye(4).roll(-1, 0)) / 3
print(S @ ring.x)

# %% [markdown]
# ## Fitting it
#
# Distillation chooses $W$ and $b$ so that $\Psi$ imitates the model $\Phi$. It minimises the mean
# Kullback-Leibler divergence over the $n$ nodes, plus a faint penalty on $W$:
#
# $$\frac{1}{n} \sum_u \sum_c \Phi_{uc} \log \frac{\Phi_{uc}}{\Psi_{uc}}.$$
#
# No label is needed. $S^L X$ is computed once, and what remains is logistic regression. That is
# convex, so `cx.distill` solves it to convergence and has no learning rate or epochs to tune.
#
# A model that is itself linear should be recovered. Let us hide some weights in one.

# %%
hidden = torch.tensor([[4.0, 1], [0, 3]])
recovered = cx.distill(lambda x, edge_index: S @ x @ hidden, ring, hops=1)
logits = recovered(ring.x, ring.edge_index)
print(logits.softmax(1).round(decimals=2))
assert torch.allclose(logits.softmax(1), (S @ ring.x @ hidden).softmax(1), atol=1e-3)

# %% [markdown]
# The probabilities match. The weights need not: adding one number to every class's logit changes no
# probability. Explanations do depend on that shift, so the library fixes it. Each row of $W$ sums
# to zero, and so does $b$.

# %%
print(recovered.weight.round(decimals=2))

# %% [markdown]
# ## A real model
#
# BA-House is a random graph with small houses attached {cite:p}`ying2019gnnexplainer`. A node's
# label is its place in a house, or "no house". All nodes have the same features, so the model must
# read the edges.

# %% tags=["nbval-ignore-output"]
graph = cx.datasets.load_nodes(dataset, seed)
model = cx.nodes.black_box(architecture, graph, epochs=epochs, seed=seed)
commonest = graph.y[graph.train_mask].mode().values
print(f"Test accuracy of the model: {cx.nodes.accuracy(model, graph):.1%}")
print(f"Of the majority class: {(graph.y[graph.test_mask] == commonest).float().mean():.1%}")

# %% tags=["nbval-ignore-output"]
with warnings.catch_warnings(action="ignore"):  # the report below repeats any warning
    plain = cx.distill(model, graph, hops)
plain

# %% [markdown]
# *Agreement* is the share of nodes where the two labels are equal. Its control is the majority
# class, which always names the model's commonest label. *Error* is the Euclidean distance between
# the two probability vectors, from 0 to $\sqrt{2}$.
#
# This surrogate is poor, as its report shows. With constant features, $S^L X$ holds just one number for each node.
# The authors give their surrogate one-hot degrees instead.

# %% tags=["nbval-ignore-output"]
surrogate = cx.distill(model, graph, hops, features="degree")
surrogate

# %% [markdown]
# That is much better. But it changes what an explanation means: it is now about the degrees near a
# node, which the model never received as features. So degrees are an option, and not the default.
#
# ## Where the surrogate fails
#
# We fit it again with each reach and each kind of feature, and look at the error node by node.


# %%
def agreement(reach, features):
    with warnings.catch_warnings(action="ignore"):
        return cx.distill(model, graph, reach, features=features).agreement


fits = pd.DataFrame(
    [
        (reach, kind, agreement(reach, kind))
        for reach in range(1, 6)
        for kind in ("model", "degree")
    ],
    columns=["hops", "features", "agreement"],
)
teacher, student = (cx.nodes.predict(f, graph).softmax(1) for f in (model, surrogate))
error = (teacher - student).norm(dim=1)

# %% tags=["hide-input", "nbval-ignore-output"] mystnb={"image": {"alt": "Left: agreement against hops; degree features stay well above the model's own. Right: a histogram of errors, mostly near zero with a long tail."}}
figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.2))
sns.lineplot(fits, x="hops", y="agreement", hue="features", marker="o", ax=left)
left.axhline(surrogate.report.majority, color=cx.plot.GREY, linestyle="--", label="majority class")
left.set(ylim=(0, 1.02), xticks=range(1, 6))
left.legend(loc="lower center", ncols=3, fontsize="x-small", columnspacing=1)
ax = sns.histplot(x=error.numpy(), bins=28, binrange=(0, 1.4), ax=right)
labels = ax.set(xlabel="error, with degree features", ylabel="nodes")

# %% [markdown]
# More hops blur the features, so they need not raise agreement. We keep as many hops as the model
# has layers, because an explanation can only name nodes within that reach.
#
# Most nodes are imitated closely, and a few are plainly wrong. A good mean hides them. Check the
# error at a node before you trust its explanation.
#
# Some models have no linear imitation at all. This one asks whether a node's number is a multiple
# of three. The surrogate says that it failed, both in its report and in a warning.

# %% tags=["nbval-ignore-output"]
thirds = 5.0 - 10 * (torch.arange(graph.num_nodes) % 3 > 0)
with warnings.catch_warnings(record=True, action="always") as caught:
    hopeless = cx.distill(lambda x, edge_index: thirds, graph, hops)
print(caught[0].message)

# %% tags=["remove-cell"]
if (dataset, architecture, hops, epochs, seed) == ("ba-house", "gcn", 3, 300, 0):
    assert cx.nodes.accuracy(model, graph) > 0.85
    assert surrogate.agreement > max(0.8, plain.agreement + 0.1)
    by_features = fits.pivot(index="hops", columns="features", values="agreement")
    assert (by_features["degree"] > by_features["model"]).all()
    assert error.median() < 0.25 and error.max() > 0.7
    assert not hopeless.report.informative

# %% [markdown]
# ## Limits
#
# - The report describes the graph that was distilled. It promises nothing for other graphs, or for
#   masked features. The chapter on [faithfulness](faithfulness.ipynb) shows why that matters.
# - The surrogate reads no edge attributes. The model still gets them.
# - Memory grows with the edges, and with nodes times features. No $n \times n$ matrix is built.
# - For a graph classifier, pass a list of graphs. The surrogate then pools its nodes, and
#   `cx.FastDnX(surrogate)` can be the base explainer of a [voter](voting.ipynb).
#
# Next, [DnX and FastDnX](dnx.ipynb) read explanations off the surrogate.
#
# ## A sweep to try
#
# ```bash
# for model in gcn arma gated gin; do
#   papermill book/distillation.ipynb $model.ipynb -p architecture $model -p dataset tree-grids
# done
# ```
#
# ## Exercise
#
# Does high agreement show that the model is any good? Distil a model that was trained on shuffled
# labels. Compare its accuracy on the true labels with its surrogate's agreement.

# %% tags=["hide-cell", "nbval-ignore-output"] mystnb={"code_prompt_show": "Show the solution"}
shuffled = graph.clone()
shuffled.y = graph.y[torch.randperm(graph.num_nodes, generator=torch.Generator().manual_seed(0))]
confused = cx.nodes.black_box(architecture, shuffled, epochs=50, seed=seed)
print(f"Accuracy on the true labels: {cx.nodes.accuracy(confused, graph):.1%}")
with warnings.catch_warnings(action="ignore"):
    print(cx.distill(confused, graph, hops, features="degree").report)
# Agreement compares the surrogate with the model. It never looks at the truth.

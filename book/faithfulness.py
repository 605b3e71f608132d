# %% [markdown]
# # How faithful is an explanation?
#
# [DnX](dnx.ipynb) explains a surrogate, and we care about the model. What can be proved about
# either? {cite:t}`pereira2023dnx` bound an explanation's *unfaithfulness* to both. Here we derive
# such bounds, check them, and see how much they say. The definition and the form of the two main
# bounds are theirs. The constants, and the probabilistic bound as written here, are ours.

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from torch_geometric.data import Data

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"noise": 0.5, "copies": 1, "sample": 4, "epochs": 20}
noise = 0.05  # the standard deviation of the noise on each feature
copies = 5  # the number K of noisy copies of the graph
sample = 60  # nodes to explain
epochs = 200  # of the model's training
seed = 0  # draws the graph, the model and the noise

# %% [markdown]
# ## One node by hand
#
# An explanation $E$ gives each node a weight. To apply it, scale each node's features by its weight,
# so that $X$ becomes $\operatorname{diag}(E) X$. A faithful explanation leaves the prediction nearly
# as it was. On this ring we explain node 0, and keep its two best nodes.

# %% mystnb={"image": {"alt": "A ring of four nodes. Nodes 0 and 1 and the edge between them are marked."}}
ring = Data(
    x=torch.tensor([[0.3], [0.6], [-1.2], [-0.3]]),
    edge_index=torch.tensor([[0, 1, 2, 3, 1, 2, 3, 0], [1, 2, 3, 0, 0, 1, 2, 3]]),
)
S = (torch.eye(4) + torch.eye(4).roll(1, 0) + torch.eye(4).roll(-1, 0)) / 3
W = torch.tensor([[1.0, -1]])
linear = cx.distill(lambda x, edge_index: S @ x @ W, ring, hops=1, ridge=0)
small = cx.FastDnX(linear).explain(0)
ax = cx.nodes.draw_neighbourhood(small, 0, k=2)

# %%
a, E = S[0], torch.tensor([1.0, 1, 0, 0])
before, after = (a @ ring.x @ W).softmax(0), (a * E @ ring.x @ W).softmax(0)
moved = (before - after).norm()
print(f"The probabilities move by {moved:.3f}")

# %% [markdown]
# Unfaithfulness averages that distance over the graph and $K$ noisy copies of it. Copy $i$ has the
# features $X_i = X + \varepsilon_i$, and $\varepsilon_0 = 0$. For a classifier $f$ and a node $u$,
#
# $$U_f = \frac{1}{K + 1} \sum_{i=0}^{K}
# \big\lVert f_u(X_i) - f_u(\operatorname{diag}(E) X_i) \big\rVert_2 .$$
#
# ## The surrogate's bound (Lemma 1)
#
# Let $a$ be row $u$ of $S^L$. Applying $E$ moves the surrogate's logits by $v^\top X_i W$, where
# $v = a \odot (1 - E)$ is the part of $a$ that the explanation drops. Write $\Delta = \lVert v \rVert_2$.
#
# 1. The logits move by at most $\Delta \lVert X_i W \rVert_2$, with the spectral norm. Only the rows
#    of nodes within $L$ hops count, since $v$ is zero elsewhere.
# 2. The Jacobian of softmax is $\operatorname{diag}(p) - p p^\top$. The absolute values in its row $c$
#    add up to $2 p_c (1 - p_c) \le 1/2$. It is symmetric, so softmax at most halves a distance.
#
# Averaging over the copies gives the bound. Its $\gamma$ is the paper's symbol, and not a voter's.
#
# $$U_\Psi \le \gamma \Delta, \qquad
# \gamma = \frac{1}{2(K + 1)} \sum_{i=0}^{K} \lVert X_i W \rVert_2 .$$

# %%
delta = (a * (1 - E)).norm()
gamma = torch.linalg.matrix_norm(ring.x[a > 0] @ W, 2) / 2
row = cx.distillation.faithfulness(small, linear, k=2, copies=0).loc[0]
assert abs(row["surrogate"] - moved) < 1e-3 and abs(row["surrogate_bound"] - gamma * delta) < 1e-3
print(f"{moved:.3f} is at most {gamma * delta:.3f}")

# %% [markdown]
# ## The model's bound (Theorem 1)
#
# Suppose that the model $\Phi$ and the surrogate $\Psi$ differ by at most $\alpha$ at node $u$. Go from
# $\Phi$ to $\Psi$, apply the explanation, and go back. The triangle inequality gives
#
# $$U_\Phi \le \gamma \Delta + 2 \alpha .$$
#
# The way back is taken on the *masked* features. So $\alpha$ must hold on every noisy and masked
# input, and the error on the clean graph is not enough. The library measures it on all of them.
#
# ## Before the noise is drawn
#
# Now let each of the $d$ features get independent normal noise with standard deviation $s$. For a fixed
# $E$, the vector $v^\top \varepsilon_i$ is $s \Delta g_i$, where $g_i$ is standard normal in $d$
# dimensions. So the logits move by at most
# $\Delta (\lVert X W \rVert_2 + s \lVert W \rVert_2 \lVert g_i \rVert_2)$. By Cauchy-Schwarz,
# $\sum_i \lVert g_i \rVert_2 \le \sqrt{K Q}$, where $Q$ is chi-squared with $Kd$ degrees of freedom.
# With $q$ its quantile at a chosen confidence, and with at least that probability,
#
# $$U_\Psi \le \frac{\Delta}{2} \Big( \lVert X W \rVert_2
# + \frac{s \lVert W \rVert_2 \sqrt{K q}}{K + 1} \Big) .$$
#
# Adding $2\alpha$ bounds $U_\Phi$ with the same probability, if $\alpha$ holds whatever the noise.
#
# ## How loose are they?
#
# The model's bound needs both classifiers to read the same features. So here we train the model on
# one-hot degrees, on BA-House.

# %% tags=["nbval-ignore-output"]
graph = cx.datasets.load_nodes("ba-house", seed)
graph.x = torch.nn.functional.one_hot(graph.edge_index[0].bincount().clamp(max=10)).float()
model = cx.nodes.black_box("gcn", graph, epochs=epochs, seed=seed)
surrogate = cx.distill(model, graph, hops=3)
surrogate.report

# %% tags=["nbval-ignore-output"]
order = torch.randperm(len(graph.explained), generator=torch.Generator().manual_seed(seed))
nodes = graph.explained[order[:sample]]
explanation = cx.FastDnX(surrogate).explain(nodes)
options = {"noise": noise, "copies": copies, "seed": seed}
table = cx.distillation.faithfulness(explanation, surrogate, model, k=graph.k, **options)
table.median().to_frame("median").round(2)

# %% tags=["hide-input"] mystnb={"image": {"alt": "Two scatter plots of each bound against the measured unfaithfulness. Every point lies above the diagonal, and most lie above the trivial bound."}}
figure, axes = plt.subplots(1, 2, figsize=(8.5, 3.8), sharey=True)
for ax, name, title in zip(axes, ("surrogate", "model"), ("Lemma 1", "Theorem 1")):
    sns.scatterplot(table, x=name, y=f"{name}_bound", ax=ax)
    ax.plot(
        [table[name].min(), 2**0.5],
        [table[name].min(), 2**0.5],
        color=cx.plot.GREY,
        label="a tight bound",
    )
    ax.axhline(2**0.5, color=cx.plot.RED, linestyle="--", label="the trivial bound")
    ax.set(
        xscale="log",
        yscale="log",
        xlabel=f"unfaithfulness to the {name}",
        ylabel="bound",
        title=title,
    )
legend = axes[1].legend(loc="lower right")

# %% tags=["nbval-ignore-output"]
assert (table["surrogate"] <= table["surrogate_bound"]).all()
assert (table["model"] <= table["model_bound"]).all()
useful = (table[["surrogate_bound", "likely_bound", "model_bound"]] < 2**0.5).mean()
useful.to_frame("share below the trivial bound").round(2)

# %% [markdown]
# The bounds hold at every node, and they are loose. Two probability vectors are never more than
# $\sqrt{2}$ apart, and most bounds lie above that. There are two causes. The spectral norm allows for
# the worst direction, and a confident surrogate has large weights. And masked features are far
# from anything that distillation saw, so $\alpha$ is much larger than the error on the clean graph.

# %% tags=["nbval-ignore-output"]
teacher, student = (cx.nodes.predict(f, graph)[nodes].softmax(1) for f in (model, surrogate))
clean_error = (teacher - student).norm(dim=1).median()
print(f"Median error on the clean graph: {clean_error:.2f}")
print(f"Median alpha: {table['alpha'].median():.2f}")

# %% tags=["remove-cell"]
if (noise, copies, sample, epochs, seed) == (0.05, 5, 60, 200, 0):
    assert useful.max() < 0.5
    assert table["alpha"].median() > 2 * clean_error

# %% [markdown]
# ## Limits
#
# - The bounds show what makes an explanation faithful: a small $\Delta$ and a small $\alpha$. To judge
#   a given explanation, use the measured unfaithfulness.
# - They cover noise on features. They say nothing about edits; for those, see
#   [NodeCert](nodecert.ipynb).
# - The measured $\alpha$ holds for the copies that were drawn, and no others.
# - DnX's weights add up to one, so they shrink every feature, and $\Delta$ is large even when the
#   ranking is right. That is why we kept the $k$ best nodes whole. Leave out `k` to use the weights.
#
# ## A sweep to try
#
# ```bash
# for s in 0.0 0.01 0.1 1.0; do
#   papermill book/faithfulness.ipynb faithfulness-$s.ipynb -p noise $s
# done
# ```
#
# ## Exercise
#
# How does the surrogate's bound change as the explanation grows? At what size is it zero?

# %% tags=["hide-cell", "nbval-ignore-output"] mystnb={"code_prompt_show": "Show the solution"}
sizes = [1, 5, 20, 100, int(explanation.sizes.max())]
means = [cx.distillation.faithfulness(explanation, surrogate, k=k, **options).mean() for k in sizes]
# Once every node within three hops is kept, delta is zero, and so is the bound.
pd.DataFrame(means, pd.Index(sizes, name="k"))[["delta", "surrogate", "surrogate_bound"]].round(3)

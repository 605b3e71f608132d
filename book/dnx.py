# %% [markdown]
# # DnX and FastDnX
#
# Which nodes made the model give this node its label? Once the model is
# [distilled](distillation.ipynb) into a linear surrogate, the question has a short answer. The
# surrogate's logits are a sum with one term for each node. DnX and FastDnX
# {cite:p}`pereira2023dnx` are two ways to rank those terms.

# %%
import time

import matplotlib.pyplot as plt
import pandas as pd
import torch
from torch_geometric.data import Data
from torch_geometric.explain import Explainer

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"dataset": "tree-cycles", "epochs": 20, "sample": 2}
dataset = "ba-house"  # a generated graph: ba-house, ba-grids, ba-bottle, tree-cycles or tree-grids
architecture = "gcn"  # the model: gcn, arma, gated or gin
epochs = 300  # of the model's training
sample = 10  # nodes on which to compare the slow baselines
seed = 0  # draws the graph, the model and the sample

# %% [markdown]
# ## A graph to check by hand
#
# Here is a ring of four nodes with one feature each: 3, 6, -12 and -3, in order. We will explain
# node 0.

# %% mystnb={"image": {"alt": "A ring of four nodes. Node 0 is marked."}}
ring = Data(
    x=torch.tensor([[3.0], [6], [-12], [-3]]),
    edge_index=torch.tensor([[0, 1, 2, 3, 1, 2, 3, 0], [1, 2, 3, 0, 0, 1, 2, 3]]),
)
ax = cx.plot.draw_graph(ring, nodes=[0])

# %% [markdown]
# Let the model be linear, with one hop and $W = (1, -1)$, so that distillation recovers it. Node $j$
# adds the *contribution* $c_j$ to the logits of node $u$:
#
# $$c_j = S^L_{uj} \, x_j W, \qquad z = \sum_j c_j .$$
#
# The logits are $z + b$. On the ring, $S_{uj}$ is a third for $u$ and its two neighbours.

# %%
S = (torch.eye(4) + torch.eye(4).roll(1, 0) + torch.eye(4).roll(-1, 0)) / 3
W = torch.tensor([[1.0, -1]])
c = S[0, :, None] * (ring.x @ W)
z = c.sum(0)
print(c + 0.0, z, sep="\n")

# %% [markdown]
# Nodes 0 and 1 push towards the first class. Node 3 pushes against it, and node 2 is out of reach.
#
# **FastDnX** scores a node by how far it pushes in the direction of the result: $c_j \cdot z$.

# %%
linear = cx.distill(lambda x, edge_index: S @ x @ W, ring, hops=1, ridge=0)
fast = cx.FastDnX(linear).explain(0)
assert torch.allclose(fast.to_dense()[0], c @ z, atol=0.02)
fast.to_frame(k=3).round(1)

# %% [markdown]
# **DnX** shares out one unit of weight so that the weighted contributions come closest to $z$:
#
# $$\min_E \Big\lVert \sum_j E_j c_j - z \Big\rVert^2
# \quad \text{subject to } E_j \ge 0, \ \sum_j E_j = 1 .$$
#
# This is a convex quadratic programme: its Hessian is twice the Gram matrix of the $c_j$. On the
# ring $c_1 = z$, so node 1 should take all the weight.

# %%
cx.DnX(linear).explain(0).to_frame(k=3).round(2)

# %% [markdown]
# It takes nearly all. That is on purpose. An exact optimum needs no more non-zero weights than there
# are classes, so it cannot rank five nodes. The library starts from equal weights and takes a fixed
# number of mirror-descent steps, for all nodes at once. Every weight stays positive and keeps its
# order. The last iterate is the answer, and ground truth plays no part in choosing it.
#
# ## Explaining a real model
#
# In BA-House, a node's ground truth is the house that it belongs to.

# %% tags=["nbval-ignore-output"]
graph = cx.datasets.load_nodes(dataset, seed)
model = cx.nodes.black_box(architecture, graph, epochs=epochs, seed=seed)
surrogate = cx.distill(model, graph, hops=3, features="degree")
surrogate.report

# %% [markdown]
# One call explains any set of nodes. It multiplies sparse rows of $S$, in chunks that shrink near
# hubs, so the same call works on a million nodes.

# %% tags=["nbval-ignore-output"]
explanation = cx.FastDnX(surrogate).explain(graph.explained)
print(explanation)
explanation.top_k(graph.k)[:3]

# %% mystnb={"image": {"alt": "Two drawings of one node's neighbourhood. FastDnX marks its house; the random control marks scattered nodes."}}
node = int(graph.explained[54])
guess = cx.nodes.Random(graph, seed=seed).explain(node)
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.5))
ax = cx.nodes.draw_neighbourhood(explanation, node, graph.k, title="FastDnX", ax=left)
ax = cx.nodes.draw_neighbourhood(guess, node, graph.k, title="Random control", ax=right)

# %% [markdown]
# The explained node is $u$. Its $k$ best nodes are blue, and the edges between them orange.
# To rank edges, `explanation.top_edges(k)` gives each edge the sum of its ends' scores.
#
# ## Beside baselines and controls
#
# GNNExplainer {cite:p}`ying2019gnnexplainer`, PGExplainer {cite:p}`luo2020pgexplainer` and
# PGM-Explainer {cite:p}`vu2020pgm` have the same interface. So do two controls that never see the
# model. One guesses. The other ranks nodes by $S^3_{uj}$ alone.

# %%
order = torch.randperm(len(graph.explained), generator=torch.Generator().manual_seed(seed))
nodes = graph.explained[order[:sample]]
methods = {
    "FastDnX": lambda: cx.FastDnX(cx.distill(model, graph, features="degree")),
    "DnX": lambda: cx.DnX(cx.distill(model, graph, features="degree")),
    "GNNExplainer": lambda: cx.nodes.GNNExplainer(model, graph, seed=seed),
    "PGExplainer": lambda: cx.nodes.PGExplainer(model, graph, seed=seed).fit(nodes),
    "PGM-Explainer": lambda: cx.nodes.PGMExplainer(model, graph, seed=seed),
    "Model-free control": lambda: cx.nodes.Proximity(graph),
    "Random control": lambda: cx.nodes.Random(graph, seed=seed),
}

# %% [markdown]
# *Accuracy* is the share of the $k$ best nodes that are in the ground truth, and *edge AUC* scores
# the ranking of edges. Two fidelities ask the model itself, with edges really deleted. *Fidelity-*
# is the share of labels that change when only the explanation's edges remain; lower is better.
# *Fidelity+* is the share that change when those edges are deleted; higher is better.


# %% tags=["nbval-ignore-output"]
def measure(build):
    start = time.perf_counter()
    result = build().explain(nodes)
    seconds = time.perf_counter() - start
    fidelity = cx.nodes.fidelity(result, model, graph, graph.k)
    accuracy, auc = cx.nodes.top_k_accuracy(result, graph), cx.nodes.edge_auc(result, graph)
    return accuracy, auc, fidelity.minus, fidelity.plus, seconds


columns = ["accuracy", "edge AUC", "fidelity-", "fidelity+", "seconds"]
table = pd.DataFrame(map(measure, methods.values()), list(methods), columns)
table.round(2)

# %% [markdown]
# DnX and FastDnX find the houses, and are far quicker than GNNExplainer even with distillation
# counted. But look at the model-free control: it does as well. The nodes nearest to a house node
# are its house. So this benchmark cannot show that an explainer has understood the model.
# `cx.nodes.audit` runs all the controls on all the explained nodes.

# %% tags=["nbval-ignore-output"]
controls = cx.nodes.audit(cx.FastDnX(surrogate), graph, seed=seed)
controls.round(2).astype(object).fillna("")

# %% [markdown]
# Even a model with random weights gets a good explanation, though its labels are useless.
#
# ## Inside PyG
#
# `as_pyg()` makes either method the algorithm of PyG's `Explainer`.

# %%
explainer = Explainer(
    model,
    algorithm=cx.FastDnX(surrogate).as_pyg(),
    explanation_type="model",
    node_mask_type="object",
    edge_mask_type="object",
    model_config={"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"},
)
masks = explainer(graph.x, graph.edge_index, index=node)
print(masks.node_mask.shape, masks.edge_mask.shape)

# %% tags=["remove-cell"]
if (dataset, architecture, epochs, sample, seed) == ("ba-house", "gcn", 300, 10, 0):
    assert table["accuracy"][["FastDnX", "DnX", "Model-free control"]].min() > 0.85
    assert table["seconds"][["FastDnX", "DnX"]].min() < table["seconds"]["GNNExplainer"]
    found = controls["explanation_accuracy"]
    assert found["model-free S^3"] > found["model and explainer"] - 0.02
    assert found["random nodes"] < 0.5 and found["random weights"] > 0.8
    assert controls["accuracy"]["random weights"] < 0.6

# %% [markdown]
# ## Limits
#
# - Both methods explain the surrogate. They say as much about the model as its agreement allows.
#   [Faithfulness](faithfulness.ipynb) makes that precise.
# - Only nodes within $L$ hops are candidates. Where there are fewer than $k$, `top_k` pads with -1.
# - With two classes, all contributions lie on one line, and the two methods nearly always rank alike.
# - Nothing here is certified: one edit can change the ranking. [NodeCert](nodecert.ipynb) adds that.
# - The sample above is small. The [reproduction](reproduce_dnx.ipynb) has the full tables.
#
# ## A sweep to try
#
# ```bash
# for name in ba-grids ba-bottle tree-cycles tree-grids; do
#   papermill book/dnx.ipynb dnx-$name.ipynb -p dataset $name -p sample 100
# done
# ```
#
# ## Exercise
#
# Write an explainer that ranks nodes by low degree alone. How close does it come to FastDnX?


# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
class LowDegree(cx.nodes.NodeExplainer):
    def score(self, nodes, rows):
        return -self.adjacency.degree[rows.ids]


by_degree = LowDegree(graph).explain(graph.explained)
print(f"Accuracy: {cx.nodes.top_k_accuracy(by_degree, graph):.1%}")

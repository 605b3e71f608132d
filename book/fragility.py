# %% [markdown]
# # Why explanations are fragile
#
# An explanation names the few edges that matter to a prediction. If an edit elsewhere in the graph
# leaves the prediction alone, should it not leave the explanation alone too?
#
# It need not, and often does not {cite:p}`li2024fragile`. We see why on a graph small enough to
# check by hand, and then measure it on molecules.

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from torch_geometric.data import Data
from torch_geometric.utils import degree, to_undirected

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"dataset": "sg-house", "epochs": 2, "graphs": 5, "budget": 1}
dataset = "nci-benzene"  # any name in cx.datasets.names()
epochs = 20  # for the classifier
graphs = 40  # test graphs to attack
budget = 2  # edits per graph
seed = 0  # fixes the training and the attacks

# %% [markdown]
# ## A ranking is not continuous
#
# Take a path of five nodes with the features 4, 4, 1, 3, 3. Our explainer scores an edge as a GCN
# weighs it: the sum of its ends' features, over the root of their degrees $d$ with a self-loop
# counted.
#
# $$s_{uv} = \frac{x_u + x_v}{\sqrt{d_u d_v}}$$


# %%
def explainer(x, edge_index, batch, target):
    d = degree(edge_index[0], len(x)) + 1
    return x[edge_index, 0].sum(0) / d[edge_index].prod(0).sqrt()


def always_class_one(x, edge_index, batch):
    return torch.ones(int(batch.max()) + 1)


path = Data(
    x=torch.tensor([[4.0], [4], [1], [3], [3]]),
    edge_index=to_undirected(torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]])),
)
toy = cx.Ordinary(always_class_one, explainer)

# %% [markdown]
# Edge 0-1 scores $8/\sqrt{2 \cdot 3} = 3.27$, and leads edge 3-4 at $6/\sqrt{3 \cdot 2} = 2.45$.
# Now insert 0-2 and delete 2-3. Neither is in the explanation, but they change the degrees. Edge 0-1
# falls to $8/\sqrt{3 \cdot 3} = 2.67$, and edge 3-4 rises to $6/\sqrt{2 \cdot 2} = 3$. A greedy search
# finds the same two edits. Insertions are dashed green, and deletions are dotted red.

# %% mystnb={"image": {"alt": "A five-node path whose best edge moves after edits that leave that edge alone."}}
(result,) = cx.attacks.Greedy()(toy, path, k=1, budget=2, threat="spare-explanation")
axes = result.draw()
print("Edits:", result.edits.t().tolist(), "New explanation:", result.after.edges.t().tolist())

# %% [markdown]
# The scores move a little, but an explanation is their top k, which moves in jumps. A trained
# network is worse off than this toy: with three layers, one edit changes the embedding of every
# node within three hops.
#
# ## On molecules
#
# We train an ordinary GCN with PGExplainer {cite:p}`luo2020pgexplainer`, and attack the test
# graphs that have a ground truth. The attack must keep the label, and may not delete an edge of the
# explanation.

# %%
data = cx.datasets.load(dataset, seed=seed)
ordinary = cx.fit_ordinary(data, epochs=epochs, seed=seed)
sample = [graph for graph in data.test if graph.edge_truth.any()][:graphs]

rules = dict(k=data.k, threat="spare-explanation", seed=seed)
results = cx.attacks.Greedy()(ordinary, sample, budget=budget, **rules)

# %% [markdown]
# Here is the worst case among those that the model labels correctly.

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "A molecule before and after two edits. The orange explanation moves to other bonds."}}
right = [r for r in results if r.before.label == r.after.label == r.before.graph.y]
worst = max(right or results, key=lambda r: r.changed)
axes = worst.draw()

# %% [markdown]
# It is not a rare accident, and it hardly takes an adversary. Random edits are the control.

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "The share of explanation edges lost rises with the number of edits, much faster for the greedy attack than for random edits."}}
rows = pd.concat(
    attack(ordinary, sample, budget=edits, **rules).to_frame().assign(edits=edits, attack=name)
    for name, attack in {"greedy": cx.attacks.Greedy(), "random": cx.attacks.Random()}.items()
    for edits in range(budget + 1)
).reset_index()
_, ax = plt.subplots()
sns.lineplot(rows, x="edits", y="changed", hue="attack", errorbar="se", marker="o", ax=ax)
ax.set(xlabel="Edits", ylabel="Share of the explanation lost", xticks=range(budget + 1))
lost = rows.pivot_table("changed", "edits", "attack")
lost.round(2)

# %% tags=["remove-cell"]
assert result.success and result.edits.t().tolist() == [[0, 2], [2, 3]]
if (dataset, epochs, graphs, budget, seed) == ("nci-benzene", 20, 40, 2, 0):
    assert lost.greedy[2] > 0.4 and lost.greedy[2] > lost.random[2] > 0.05
    assert worst.changed > 0.6

# %% [markdown]
# ## Limits
#
# An edited molecule is a graph, and seldom a molecule that could exist. These edits test whether an
# explanation is stable, not what a chemist might synthesise.
#
# An attack also gives only one side of the answer. When it succeeds, the explanation is fragile.
# When it fails, a better attack may still exist. To rule out every attack we need a proof, and the
# proof starts by [limiting what one edit can reach](hybrid_subgraphs.ipynb).
#
# ## A sweep to try
#
# ```bash
# for b in 1 2 4; do papermill book/fragility.ipynb fragility-$b.ipynb -p budget $b; done
# ```
#
# ## Exercise
#
# Is one edit enough to move the toy's explanation? `cx.verify` tries every edit, so its answer is
# a proof either way.

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
print(cx.verify(always_class_one, explainer, path, k=1, budget=2, threat="spare-explanation"))

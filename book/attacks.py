# %% [markdown]
# # Attacking an explanation
#
# A certificate says that no attack can succeed. Let us try anyway. We first wreck an ordinary
# explanation with two edits, then give the same attacks the certified one. Last, we measure how
# far the cheapest attack lies beyond the radius.

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from torch_geometric.data import Data
from torch_geometric.utils import degree, to_undirected

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"explainer": "gsat", "num_graphs": 4, "budget": 1, "k": 3, "epochs": 2, "num_subgraphs": 20}
explainer = "pgexplainer"  # or "gsat", "refine" or "vinfor"
num_graphs = 20  # test molecules to attack
budget = 2  # M, the edits that an attack may make
k = 6  # edges in an explanation
threat = "spare-explanation"  # or "any", which also lets an attack delete explanation edges
epochs = 15  # for each classifier
num_subgraphs = 70  # T, the number of voters
seed = 0  # fixes the training and the attacks

# %% [markdown]
# ## An attack by hand
#
# Take a model that always answers class 1, and an explainer that scores an edge by the degrees of
# its ends. In this tree, the one best edge is 1-2, with a score of $3 + 3$. Can two edits displace
# it without touching it?


# %% mystnb={"image": {"alt": "A tree of seven nodes before and after an attack. The orange explanation moves from the edge between nodes 1 and 2 to another edge."}}
def always_one(x, edge_index, batch):
    return torch.ones(int(batch.max()) + 1)


def busiest(x, edge_index, batch, target):
    return degree(edge_index[0], len(x))[edge_index].sum(0)


edges = torch.tensor([[0, 1, 1, 2, 2, 4], [1, 2, 3, 4, 5, 6]])
tree = Data(x=torch.ones(7, 1), edge_index=to_undirected(edges))
attack = cx.attacks.Greedy()
(toy,) = attack(cx.Ordinary(always_one, busiest), tree, k=1, budget=2, threat="spare-explanation")
axes = toy.draw()

# %% [markdown]
# The explanation is orange. An inserted edge is dashed green, and a deleted one is dotted red.
# Count the degrees on the right, and compare them with these scores.

# %%
edited = toy.after.graph
scores = busiest(edited.x, edited.edge_index, None, None)
{(u, v): int(s) for (u, v), s in sorted(zip(edited.edge_index.T.tolist(), scores)) if u < v}

# %% [markdown]
# ## What an attack must do
#
# Write $\mathcal{E}(G)$ for the explanation and $f(G)$ for the label. The attack looks for a graph $G'$ that
# keeps the label and as little of the explanation as it can:
#
# $$\min_{G'} \; |\mathcal{E}(G) \cap \mathcal{E}(G')| \quad \text{such that} \quad f(G') = f(G), \quad
# G' \text{ is at most } M \text{ edits from } G.$$
#
# | Attack | How it picks its edits | What it needs |
# | --- | --- | --- |
# | `Random` | by chance; this is the control | nothing |
# | `LossBased` {cite:p}`li2024fragile` | by their effect on PGExplainer's loss, with the explanation pinned | gradients |
# | `Deduction` {cite:p}`li2024fragile` | by their effect on how much that loss needs the explanation | gradients |
# | `Greedy` | tries every next edit in one batch, and keeps the best | outputs only |
#
# All four are called alike. The call does not trust the attack: it checks the budget and the threat
# model, and runs the victim afresh on the edited graph.
#
# ## Two edits wreck an ordinary explanation
#
# We train a small GCN to tell whether a molecule has a benzene ring, and fit an explainer to it.
# We do so twice: in the ordinary way, and for voting.

# %%
data = cx.datasets.load("nci-benzene")
training = dict(explainer=explainer, hidden=32, epochs=epochs, explainer_epochs=4, seed=seed)
ordinary = cx.fit_ordinary(data, **training)
voter = cx.fit_voter(data, num_subgraphs=num_subgraphs, **training)

# %% [markdown]
# The targets are test molecules of a readable size that have the ring, starting with those that
# both models classify correctly.

# %%
rings = [graph for graph in data.test if graph.y == 1 and 14 <= graph.num_nodes <= 24]
right = (ordinary.predict(rings) == 1) & (voter.predict(rings) == 1)
molecules = [rings[i] for i in (~right).byte().argsort(stable=True)[:num_graphs]]

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "A molecule before and after two edits. Most of the orange explanation moves to other bonds, while the class stays the same."}}
rules = dict(k=k, budget=budget, threat=threat, seed=seed)
results = attack(ordinary, molecules, **rules)
typical = int(results.to_frame().changed.argsort().iloc[len(results) // 2])
axes = results[typical].draw()

# %% [markdown]
# This is the median molecule, not the worst. The model gives the same class as before, and now
# offers mostly other bonds as its reason. The edited graph need not be a molecule that could
# exist: the attack knows no chemistry, and neither does the model.
#
# ## The same attack on the voter
#
# `Greedy` attacks the voting ensemble itself, with the same budget on the same molecule. One edit
# reaches one voter, so it runs only that voter again for each edit that it tries.

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "The same molecule, explained by the voter, before and after two edits. Most of the orange explanation stays in place."}}
(result,) = attack(voter, molecules[typical], **rules)
axes = result.draw()

# %% tags=["nbval-ignore-output"]
promised = sum(radius >= budget for radius in result.before.radius)
print(f"Radii {result.before.radius}: an overlap of {promised} is certain. It is {result.overlap}.")
assert result.overlap >= promised

# %% [markdown]
# Voting does not freeze the explanation. A well-voted non-edge can still be inserted, and take the
# last place. But an edit moves each count by one vote at most, so it can no longer reshuffle the
# whole ranking.
#
# ## Every attack, on every molecule
#
# The two published attacks also limit how far the distribution of degrees may shift. On a graph as
# small as a molecule, that limit rules out most edits, so we run one of them both ways.

# %%
attacks = {
    "loss-based,\ndegree limit": cx.attacks.LossBased(),
    "random": cx.attacks.Random(),
    "loss-based": cx.attacks.LossBased(max_degree_shift=None),
    "deduction": cx.attacks.Deduction(max_degree_shift=None),
    "greedy": cx.attacks.Greedy(),
}
victims = {"ordinary": ordinary, "voter": voter}
rows = pd.concat(
    cx.stability.under_attack(victim, molecules, attack=method, **rules).assign(
        victim=who, attack=name
    )
    for who, victim in victims.items()
    for name, method in attacks.items()
).reset_index()

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "Bars of the share of explanation edges changed by five attacks. The greedy attack changes the most, and far less on the voter than on the ordinary explainer."}}
ax = sns.barplot(rows, x="attack", y="changed", hue="victim", errorbar="se")
sns.move_legend(ax, "upper left", title=None)
ax = ax.set(xlabel=None, ylabel="Share of edges changed", ylim=(0, 1))

# %% [markdown]
# On both victims the greedy attack is the strongest, but the voter suffers much less. A weak attack
# flatters a defence: under the degree limit, even the ordinary explainer looks safe. Random
# edits have an advantage in this plot, as they alone may change the label too.
#
# Stability is worth having only if the explanation was good to begin with. Here is each victim's
# explanation accuracy before and after the greedy attack, beside that of random edges.

# %% tags=["nbval-ignore-output"]
greedy = (
    rows[rows.attack == "greedy"].groupby("victim")[["accuracy_before", "accuracy_after"]].mean()
)
greedy.assign(chance=float(cx.metrics.chance_accuracy(molecules))).round(2)

# %% [markdown]
# Read both against chance: a stable explanation can be a wrong one. Twenty molecules are too few to
# rank the two, but [on whole test splits](reproduce_xgnncert.ipynb) the voter is the less accurate.
#
# ## Fooling the model
#
# With `goal="label"`, the attack changes the class instead. An explanation then argues for another
# answer, and we cannot expect it to stay. That is why a radius covers the label as well.

# %% tags=["nbval-ignore-output"]
fooled = {who: attack(victim, molecules, goal="label", **rules) for who, victim in victims.items()}
for who, outcomes in fooled.items():
    print(f"{who}: {sum(r.success for r in outcomes)} of {len(outcomes)} labels changed")

# %% [markdown]
# Of the molecules on which the ordinary model was fooled, this one was the best explained before.

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "One molecule three times: its benzene ring, the ordinary explanation, and the explanation after edits that change the class."}}
deceived = max(
    fooled["ordinary"],
    key=lambda r: (r.success, cx.metrics.true_share(r.before.edges, r.before.graph)),
)
_, (left, *axes) = plt.subplots(1, 3, figsize=(11, 3.2))
molecule = deceived.before.graph
cx.plot.draw_graph(molecule, cx.metrics.true_edges(molecule), title="ground truth", ax=left)
axes = deceived.draw(axes)

# %% [markdown]
# ## How close is the radius?
#
# A radius is a lower bound on what an explanation survives. An attack of $c$ edits shows that the
# true radius is at most $c - 1$. `cheapest` searches for such an attack on every overlap $\lambda$.
# Where it finds none, we count its whole budget.

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "Mean edits against overlap. The certified radius lies below the bound from the cheapest attack, and the two meet at the largest overlap."}}
found = attack.cheapest(voter, molecules, k, budget=10, threat=threat)
bounds = {"certified radius": found.radius, "cheapest attack, less one": found.upper}
curves = pd.DataFrame({name: b.clamp(max=10).double().mean(0) for name, b in bounds.items()})
ax = sns.lineplot(curves.set_axis(curves.index + 1), markers=True)
ax = ax.set(xlabel=r"Explanation edges kept, $\lambda$", ylabel="Mean edits")

# %%
within = (found.upper < found.radius).sum() + (found.label_upper < found.label_radius).sum()
print(f"Attacks that succeeded within a certified radius: {within}")

# %% [markdown]
# The true radius lies between the two curves. The gap is wide for small $\lambda$: either the
# theorem is cautious, or the attack is weak. An attack cannot tell which, but
# [exact radii](exact.ipynb) can.

# %% tags=["remove-cell"]
assert within == 0
if (explainer, num_graphs, budget, k, threat, epochs, num_subgraphs, seed) == (
    "pgexplainer",
    20,
    2,
    6,
    "spare-explanation",
    15,
    70,
    0,
):
    changed = rows.pivot_table("changed", "attack", "victim")
    assert results[typical].success and results[typical].changed > 0.5
    assert result.changed <= 0.5 and deceived.success
    assert (changed.idxmax() == "greedy").all()
    assert changed.voter.greedy < changed.ordinary.greedy - 0.2
    assert changed.ordinary["loss-based,\ndegree limit"] < 0.25
    assert curves.diff(axis=1).iloc[0, 1] > 1

# %% [markdown]
# ## Limits
#
# - An attack that fails proves nothing. Only a certificate does.
# - The voter is stable largely because it [hardly reads the edges](controls.ipynb). A model that
#   ignored them altogether could not be attacked at all.
# - Edits keep the nodes, their features and their numbering. Renumbering the nodes can change a
#   voter's explanation, and no radius covers that. The exercise measures it.
# - `LossBased` and `Deduction` take their gradients from the base model on the whole graph, so
#   they do not aim at the vote.
# - On graphs of more than 45 nodes, `Greedy` tries only the 1,024 most promising insertions, unless
#   you raise `insertions`. Attacks take graphs of up to 512 nodes.
#
# ## A sweep to try
#
# V-InfoR {cite:p}`wang2023vinfor` was designed to withstand corrupted edges. Does it?
#
# ```bash
# for name in pgexplainer gsat refine vinfor; do
#   papermill book/attacks.ipynb attacks-$name.ipynb -p explainer $name
# done
# ```
#
# ## Exercise
#
# Make no edit at all, and only renumber the atoms, with `cx.stability.across_orders`. Which victim
# keeps its explanation now? Would you have seen that from the accuracy alone?

# %% tags=["hide-cell", "nbval-ignore-output"] mystnb={"code_prompt_show": "Show the solution"}
tables = {who: cx.stability.across_orders(victim, molecules, k) for who, victim in victims.items()}
# Only ties can move the ordinary explanation. The voter's buckets and padding depend on the node
# numbers, so many of its edges change, even though its accuracy varies little.
pd.concat(tables).groupby(level=0)[["explanation_accuracy", "change_rate"]].agg(
    ["mean", "std"]
).round(2)

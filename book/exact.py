# %% [markdown]
# # The true radius
#
# [The theorem](certificate.ipynb) promises that an explanation survives M edits. Would it survive
# more? {cite:t}`li2025xgnncert` leave that open. In this chapter we compute the true radius, with
# a cheapest set of edits that breaks it. Then we ask the same of a model that does not vote.

# %%
import itertools
import math
from dataclasses import replace

import matplotlib.pyplot as plt
import networkx as nx
import pandas as pd
import seaborn as sns
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"molecules": 3, "k": 3, "threat": "any", "hidden": 8, "epochs": 1}
molecules = 20  # test molecules to certify
k = 6  # edges in an explanation
threat = "spare-explanation"  # or "any"
cap = 12  # larger radii count as this in a mean
hidden = 32  # width of both GCNs
epochs = 40  # training epochs of both GCNs
seed = 0  # fixes the weights and the padding

# %% [markdown]
# ## Three voters and a path
#
# The nodes of this path carry the numbers 1, 2, 4 and 8. The model always says class 0, and the
# explainer scores an edge by the sum of its ends. There are three voters and no padding. Each
# votes for its one best edge. Orange marks the pairs in its bucket, dashed if they are not edges.


# %%
def always_zero(x, edge_index, batch):
    return torch.tensor([1.0, 0.0]).repeat(int(batch.max()) + 1, 1)


def sum_of_ends(x, edge_index, batch, target):
    return x[edge_index, 0].sum(0)


toy = cx.XGNNCert(always_zero, sum_of_ends, num_subgraphs=3, p=0, gamma=0.1)
path = Data(
    torch.tensor([[1.0], [2], [4], [8]]), to_undirected(torch.tensor([[0, 1, 2], [1, 2, 3]]))
)
pairs, bucket = torch.triu_indices(4, 4, 1), toy.partition.buckets(4)

# %% tags=["hide-input"] mystnb={"image": {"alt": "Three copies of a path on the corners of a square. Bucket 0 has the edges 1-2 and 2-3. Bucket 1 has the edge 0-1 and the absent pairs 0-2 and 1-3. Bucket 2 has the absent pair 0-3."}}
corners, names = [(0, 0), (0, 1), (1, 1), (1, 0)], {u: f"{u}\nx={2**u}" for u in range(4)}
figure, axes = plt.subplots(1, 3, figsize=(8, 2.7))
for t, ax in enumerate(axes):
    lines = nx.Graph(pairs[:, bucket == t].t().tolist())
    styles = ["-" if abs(u - v) == 1 else "--" for u, v in lines.edges]
    nx.draw(
        nx.path_graph(4),
        corners,
        ax,
        labels=names,
        node_color="0.9",
        node_size=1300,
        font_size=10,
        edge_color="0.7",
    )
    nx.draw_networkx_edges(lines, corners, edge_color=cx.plot.ORANGE, width=3, style=styles, ax=ax)
    ax.set_title(f"bucket {t}")
    ax.margins(0.2)

# %% [markdown]
# Voter 0 holds 1-2 and 2-3, and votes for 2-3. Voter 1 holds only 0-1. Voter 2 holds nothing. So
# the best two edges are 0-1 and 2-3, with one vote each. The theorem certifies neither of them.

# %%
toy.certify(path, k=2, threat="spare-explanation")[0].radius

# %% [markdown]
# The theorem assumes that an edit makes its voter do the worst thing imaginable. These voters
# cannot. If the explanation's edges are spared, there are just four edits.
#
# | Edit | Its voter now votes for | Explanation |
# | --- | --- | --- |
# | delete 1-2 | 2-3, as before | 0-1, 2-3 |
# | insert 0-2 | 0-2, not 0-1 | 0-2, 2-3 |
# | insert 1-3 | 1-3, not 0-1 | 1-3, 2-3 |
# | insert 0-3 | 0-3, which wins its tie with 2-3 | 0-1, 0-3 |
#
# One edge always stays. To remove both we must insert 0-2 and 0-3. So the true radius for
# $\lambda = 1$ is 1, and `bound="exact"` says so.

# %%
small = toy.certify(path, k=2, threat="spare-explanation", bound="exact")[0]
small.radius, small.counterexamples[1].t().tolist()

# %% [markdown]
# On four nodes we can also try every set of edits, cheapest first.

# %%
kept = set(map(tuple, small.edges.t().tolist()))
free = [pair for pair in itertools.combinations(range(4), 2) if pair not in kept]
attacks = [edits for size in range(1, 5) for edits in itertools.combinations(free, size)]
after = toy.certify([cx.attacks.apply_edits(path, torch.tensor(e).t()) for e in attacks], k=2)
overlaps = [len(kept & set(map(tuple, c.edges.t().tolist()))) for c in after]

for lam in (1, 2):
    cheapest = next(len(edits) for edits, left in zip(attacks, overlaps) if left < lam)
    assert small.radius[lam - 1] == cheapest - 1

# %% [markdown]
# ## The method
#
# A molecule of 21 atoms has 210 pairs, so $2^{210}$ sets of edits. But an edit reaches only the
# voter that owns its pair, and a bucket holds about three pairs. Call a set $s$ of flips in bucket
# $i$ a *state* of voter $i$. There are few states, and we run the model and the explainer on each.

# %%
sizes = range(15, 35, 5)
states = [int((2 ** cx.Partition(70).buckets(n).bincount(minlength=70)).sum()) for n in sizes]
pd.DataFrame(
    {"pairs": [math.comb(n, 2) for n in sizes], "states": states}, pd.Index(sizes, name="atoms")
)

# %% [markdown]
# Let $y$ be the clean label. Write $v_{is}(e) = 1$ if voter $i$ in state $s$ says $y$ and votes for
# the pair $e$, and 0 otherwise. An attack picks one state $s_i$ for each voter. It costs
# $\sum_i |s_i|$ edits and leaves $e$ with $\sum_i v_{is_i}(e)$ votes. Pairs *rank* by these votes,
# and ties go to the smaller pair.
#
# **Proposition.** Let the explanation have $m \le k$ edges. An attack breaks the overlap $\lambda$
# exactly when at least one of these holds:
#
# 1. It changes the label.
# 2. It deletes more than $m - \lambda$ explanation edges.
# 3. At least $k - \lambda + 1$ edges from outside the explanation, old or inserted, rank above the
#    *pivot*: the $\lambda$-th best explanation edge that remains.
#
# The radius is the cost of the cheapest such attack, less one. It is infinite if there is none.
#
# **Proof.** The buckets partition the pairs, so sets of edits and choices of states are the same
# thing. A voter sees its own bucket and fixed padding, so its ballot depends on its own state alone.
# Conditions 1 and 2 break the overlap by definition. Suppose that neither holds. The label is
# still $y$, so the sums above are the real votes, and the pivot exists. At least $\lambda$
# explanation edges are among the best $k$ exactly when the pivot is. Above the pivot stand
# $\lambda - 1$ explanation edges. So it drops out exactly when $k - \lambda + 1$ others stand above
# it too. $\square$
#
# The three conditions are priced separately, and the cheapest wins.
#
# - **The label** is a knapsack. A state narrows the race with a rival class by one vote or two.
#   Dynamic programming over the voters finds the cheapest way to close the gap.
# - **Deletions** cost $m - \lambda + 1$, or are forbidden.
# - **The pivot** takes more work. The race between one outsider and one explanation edge is again a
#   knapsack, which gives a lower bound. A short search for attacks gives an upper bound.
#
# Where those two differ, we ask whether $M$ edits can do it. Fix the pivot and its final votes.
# Each outsider must then gain, and each explanation edge lose, a known number $d_e$ of votes to
# pass it. Let $g_{is}(e)$ be a state's step in that direction, let $x_{is} = 1$ choose the state,
# and let $z_e = 1$ claim that $e$ gets there. We look for zeros and ones with
#
# $$\sum_s x_{is} \le 1, \qquad \sum_{i,s} |s|\, x_{is} \le M, \qquad
# z_e = 1 \;\Rightarrow\; \sum_{i,s} g_{is}(e)\, x_{is} \ge d_e,$$
#
# where $k - \lambda + 1$ outsiders are present and have $z_e = 1$, and $m - \lambda + 1$
# explanation edges are deleted or have $z_e = 1$.
#
# ### Why rounding cannot overstate a radius
#
# Write that programme as $Aw \ge b$ with cost $c^\top w$. HiGHS {cite:p}`huangfu2018highs` solves it
# over the real numbers, and we do not trust the answer. We take only its multipliers $u \ge 0$.
# Whatever they are, every solution has
#
# $$c^\top w \;\ge\; u^\top b + \sum_j \min\big(0,\, (c - A^\top u)_j\big),$$
#
# because $u^\top (Aw - b) \ge 0$ and each $w_j$ is 0 or 1. We round $u$ and evaluate the right side in
# integers. A case is dropped only if that exceeds $M$. Otherwise we fix a variable both ways and
# repeat. A poor solver could cost time, but could not change a radius. In the other direction,
# every attack is replayed through the whole voter before it is returned.
#
# ## Molecules
#
# We fit a small voter, and certify some test molecules in three ways. [An attack](attacks.ipynb)
# bounds the radius from above, so it is never a certificate.

# %%
data = cx.datasets.load("nci-benzene")
voter = cx.fit_voter(data, hidden=hidden, epochs=epochs, explainer_epochs=3, seed=seed)
graphs = [graph for graph in data.test if graph.num_nodes <= 25][:molecules]

theorem = voter.certify(graphs, k, threat)
exact = voter.certify(graphs, k, threat, bound="exact")
attack = cx.attacks.Greedy(beam=1).cheapest(voter, graphs, k, budget=cap, threat=threat)

# %% mystnb={"image": {"alt": "Mean radius against lambda. The exact curve lies well above the theorem's and just below the attack's. All three fall as lambda grows."}} tags=["nbval-ignore-output"]
radii = {"attack": attack.upper, "exact": exact.radius, "theorem": theorem.radius}
ax = cx.plot.radius_curve({name: replace(exact, radius=r) for name, r in radii.items()}, cap=cap)

# %% tags=["nbval-ignore-output"]
summed = {name: float(r.clamp(0, cap).sum(1).double().mean()) for name, r in radii.items()}
proved = (exact.radius == exact.upper)[exact.radius >= 0].double().mean()
print("Mean radius, summed over lambda:", {name: round(r, 1) for name, r in summed.items()})
print(f"Radii proved exact: {proved:.0%}")

# %% [markdown]
# The theorem is not tight: the same voter deserves much larger radii. The attack comes close to the
# truth, but only the exact bound can tell us so.
#
# Every finite radius comes with the edits that break it. Here the cheapest attack on half of an
# explanation is drawn beside its result. Insertions are dashed green, and deletions dotted red.

# %% mystnb={"image": {"alt": "A molecule twice. On the left its explanation is orange and a few edits are marked. On the right, after those edits, most of the orange edges are elsewhere."}} tags=["nbval-ignore-output"]
lam = (k + 1) // 2
c = next(c for c in exact if lam in c.counterexamples)
edits = c.counterexamples[lam]
broken = voter.certify(cx.attacks.apply_edits(c.graph, edits), k)[0]

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6))
c.draw(left, counterexample=lam)
ax = cx.plot.draw_graph(
    c.graph, broken.edges, edits=edits, title=f"afterwards: class {broken.label}", ax=right
)

# %% [markdown]
# ## A model that does not vote
#
# An ordinary GCN has no buckets, so an edit can change anything. We can still try every graph
# within a small budget. `cx.verify` does that, and needs no retraining. A radius below the budget
# is the true one. A radius equal to it means "at least this".

# %%
ordinary = cx.fit_ordinary(data, hidden=hidden, epochs=epochs, explainer_epochs=3, seed=seed)
model, explainer = ordinary.model, ordinary.explainer
verified = cx.verify(model, explainer, graphs, k, budget=2, threat=threat)

# %% mystnb={"image": {"alt": "Two panels, for one edit and for two. Bars show the share of molecules whose label and each overlap survive. The voter's bars are taller than the ordinary GCN's."}} tags=["hide-input", "nbval-ignore-output"]
rows = [
    {"model": name, "edits": budget, "kept": str(lam or "label"), "survives": radius >= budget}
    for name, certificates in {"voter": exact, "ordinary GCN": verified}.items()
    for c, budget in itertools.product(certificates, (1, 2))
    for lam, radius in enumerate([c.label_radius, *c.radius])
]
survival = pd.DataFrame(rows)
figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True)
for ax, (budget, part) in zip(axes, survival.groupby("edits")):
    sns.barplot(part, x="kept", y="survives", hue="model", errorbar=None, legend=budget == 2, ax=ax)
    ax.set(
        title=f"M = {budget}",
        xlabel=r"Label, or edges kept, $\lambda$",
        ylabel="Share that survives",
    )
sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1), title=None)

# %% tags=["nbval-ignore-output"]
labels = torch.cat([graph.y for graph in data.test])
victims = {"voter": voter, "ordinary GCN": ordinary}
accuracy = {name: cx.metrics.accuracy(v.predict(data.test), labels) for name, v in victims.items()}
accuracy["commonest class"] = labels.bincount().max() / len(labels)
immovable = (exact.label_radius == math.inf).double().mean()
fragile = (verified.radius == 0).any(1).double().mean()
wrecked = (verified.radius[:, lam - 1] == 0).double().mean()

print(f"Voter: no number of edits changes the label of {immovable:.0%} of these molecules.")
print(f"Ordinary GCN: one edit changes the label or the explanation of {fragile:.0%} of them,")
print(f"and for {wrecked:.0%} it changes the label or leaves fewer than {lam} of the edges.")
print("Test accuracy:", {name: round(float(a), 2) for name, a in accuracy.items()})

# %% [markdown]
# For most molecules, one edit is enough to change the ordinary GCN's answer, and for some it takes
# the label or most of the explanation. The voter also gives up its last edge easily, but holds the
# rest for longer. And for most molecules, no number of edits changes the voted label.
#
# That is not all good news. The class is whether the molecule has a benzene ring, and the attacker
# may add or remove almost any bond. A label that never moves is not reading the bonds. The voter
# counts atoms, as the [voting chapter](voting.ipynb) shows. The theorem hides
# this, since its label radius can never exceed $T/2$.
#
# ## At full size
#
# The grid `benchmarks/grids/exact.yaml` makes the same comparison on Benzene test molecules, with
# layers of 128. Each radius is capped at 12 before it is summed over $\lambda$.

# %% tags=["hide-input"]
full = cx.benchmark.results("exact")
captions = {
    ("summed_radius", "theorem"): "summed radius: theorem",
    ("summed_radius", "exact"): "summed radius: exact",
    ("summed_radius", "attack"): "summed radius: bound from an attack",
    ("ratio_to_theorem", "exact"): "exact over theorem",
    ("proved_exact", "exact"): "share of radii proved exact",
    ("label_never_changes", "exact"): "share of labels that no edits change",
}
print(f"{full.graphs.max()} molecules")
by_threat = full.pivot_table("value", ["metric", "method"], "threat").loc[list(captions)]
by_threat.set_axis(captions.values()).round(2)

# %% [markdown]
# ## Limits
#
# **Large graphs get bounds.** Buckets grow with $n^2$, and states exponentially with that. So states
# are evaluated in order of cost, up to a limit. If a voter's states of $d$ flips are not all known,
# we let $d$ flips buy a *wild* state that does the worst imaginable. Any real attack then has a
# counterpart that costs no more, so the result is a proved lower bound. It is never below the
# theorem's. `upper` comes from the best real attack found, and `exact` says where the two meet.
# Here we force this with a very small limit.

# %% tags=["nbval-ignore-output"]
widest = int((exact.radius.clamp(max=cap) - theorem.radius).sum(1).argmax())  # the theorem's worst
limited = voter.certify(graphs[widest], k, threat, bound="exact", max_states=50)[0]
table = limited.to_frame()[["lam", "radius", "upper", "exact"]]
table.assign(theorem=theorem[widest].radius, truth=exact[widest].radius)

# %% [markdown]
# | Limit | Bounds | Default |
# | --- | --- | --- |
# | `max_states` | States evaluated for one graph | All of them up to 30 nodes, with 70 voters |
# | `max_steps` | Linear programmes for one radius | 3,000 |
# | `time_limit` | Seconds for one graph | 30 |
#
# The first two give the same result in every run. The clock is a backstop.
#
# **Exhaustive search stops at a few edits.** `cx.verify` counts the graphs first, and refuses a
# budget that it cannot finish in minutes. Its `max_graphs` raises that limit.

# %%
try:
    cx.verify(model, explainer, "CCOC(=O)c1ccc(NC(=O)c2ccccc2)cc1C", k, budget=5, max_graphs=10**7)
except ValueError as error:
    print(error)

# %% [markdown]
# **The threat model is the same.** Nodes, their numbering and their features stay fixed. An attack
# may use bonds that no chemist could make, so the radius against valid molecules may be larger.

# %% tags=["remove-cell"]
assert (theorem.radius <= exact.radius).all() and (exact.radius <= attack.upper).all()
assert all(a <= b <= c for a, b, c in zip(limited.radius, exact[widest].radius, limited.upper))
if (molecules, k, threat, cap, hidden, epochs, seed) == (20, 6, "spare-explanation", 12, 32, 40, 0):
    assert summed["exact"] > 1.4 * summed["theorem"] and summed["attack"] < 1.4 * summed["exact"]
    assert proved > 0.9 and immovable > 0.5 and fragile > 0.5 and wrecked > 0
    share = survival.groupby("model").survives.mean()
    assert share["voter"] > share["ordinary GCN"]

# %% [markdown]
# ## A sweep to try
#
# Under `threat="any"`, no radius can exceed $k - \lambda$, since the attacker may simply delete the
# explanation. How close does the voter come to that ceiling?
#
# ```bash
# for k in 3 6 9; do papermill book/exact.ipynb exact-$k.ipynb -p threat any -p k $k; done
# ```
#
# ## Exercise
#
# Give the path's nodes the numbers 1, 8, 2 and 4. The explanation becomes 0-1 and 1-2. With those
# edges spared, what is the true radius for $\lambda = 1$? Work it out from the buckets, then check.

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
# Voter 0 always votes for 1-2, its best pair. Only a smaller pair with a vote can outrank 1-2, and
# two outsiders must. But 0-2 never gets one, since its voter prefers 0-1. That leaves 0-3 alone.
other = Data(torch.tensor([[1.0], [8], [2], [4]]), path.edge_index)
toy.certify(other, k=2, threat="spare-explanation", bound="exact")[0].radius

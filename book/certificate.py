# %% [markdown]
# # The certificate
#
# Given the [votes](voting.ipynb), how many edits can a graph take before its label changes, or its
# explanation keeps fewer than $\lambda$ of its k edges?
#
# Everything follows from one fact. An edit changes one voter, so **M edits move each count by at
# most M**. We derive the radius from it, and then check the result against every graph on five
# nodes.

# %%
from itertools import combinations, product

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"T": 9, "k": 2, "seed": 3}
T = 20  # voters
k = 3  # edges per explanation
seed = 0  # draws the padding

# %% [markdown]
# ## An example
#
# The graph is the house of the last two chapters. The model answers class 1 if it sees at least
# five edges, and the explainer prefers edges between nodes with large features.

# %% mystnb={"image": {"alt": "A five-node house with three edges in orange."}}
pairs = list(combinations(range(5), 2))


def graph_of(edges):
    edge_index = torch.tensor(list(edges), dtype=torch.long).view(-1, 2).t()
    return Data(x=torch.tensor([[16.0], [8], [1], [2], [4]]), edge_index=to_undirected(edge_index))


def model(x, edge_index, batch):
    return batch[edge_index[0]].bincount(minlength=int(batch.max()) + 1) / 2 - 4.5


def explainer(x, edge_index, batch, target):
    return x[edge_index, 0].sum(0)


house = graph_of([(0, 1), (0, 3), (0, 4), (1, 2), (1, 4), (2, 3)])
voter = cx.XGNNCert(model, explainer, num_subgraphs=T, p=0.7, gamma=0.4, seed=seed)
certificate = voter.certify(house, k)[0]
ax = certificate.draw()

# %%
count = voter.votes(house)
tally = pd.DataFrame(
    {"votes": count.pairs[0], "real": count.is_edge[0]}, index=[f"{u}-{v}" for u, v in pairs]
)
tally = tally.sort_values("votes", ascending=False, kind="stable")
print("Votes for each class:", count.classes[0].tolist())
tally.T

# %% [markdown]
# ## The label
#
# Let $y$ be the label and $b$ its closest rival. An edit can take a vote from $y$ and give it to
# $b$, which closes the gap by two. Writing $[y < b]$ for 1 if $y$ wins ties and 0 if not, the label
# survives M edits whenever $n_y - n_b + [y < b] > 2M$. So the **label radius** is
#
# $$\left\lfloor \frac{n_y - n_b + [y < b] - 1}{2} \right\rfloor .$$

# %%
y = certificate.label
n_y, n_b = count.classes[0, y], count.classes[0, 1 - y]
assert certificate.label_radius == (n_y - n_b + (y == 0) - 1) // 2
certificate.label_radius

# %% [markdown]
# ## The explanation
#
# Suppose that $d$ of the M edits delete explanation edges. Under the threat model `"any"`, $d$ runs
# from 0 to M. Under `"spare-explanation"` it is 0.
#
# ```{admonition} Theorem
# The label and $\lambda$ explanation edges survive M edits if M is within the label radius and, for
# every allowed $d$:
#
# 1. The explanation has at least $\lambda + d$ edges. Let $l$ be its $(\lambda + d)$-th best.
# 2. Let $h$ be the $(k - \lambda + 1)$-th best among the other real edges and the $M - d$ best
#    non-edges. Either there is no such $h$, or $n_l - n_h + [l < h] > 2M$.
# ```
#
# **Proof.** The label is unchanged, so the voters that no edit reached cast the same edge votes as
# before, and each pair's count moves by at most M. Of the explanation's best $\lambda + d$ edges, at
# least $\lambda$ are not deleted. Call these the survivors; each stood at least as high as $l$.
#
# Call an edge of the edited graph an outsider if it was not in the explanation. Outsiders are other
# real edges, or among at most $M - d$ insertions, so at most $k - \lambda$ of them stood above $h$.
# By condition 2, every other outsider is still below every survivor.
#
# If all the survivors are in the new top k, we are done. If one is not, then the top k is full, and
# holds only outsiders that are above that survivor: at most $k - \lambda$. Its other $\lambda$ or
# more places go to edges of the old explanation. $\square$
#
# With $d = 0$ this is Theorem 3 of {cite:t}`li2025xgnncert`. The terms with $d > 0$ are this book's.
# They show that under `"any"` no radius exceeds $k - \lambda$, since the attacker can simply delete
# the explanation.


# %%
def survives(lam, edits, threat):
    real, absent = list(tally.index[tally.real]), list(tally.index[~tally.real])
    for d in range(edits + 1 if threat == "any" else 1):
        if lam + d > min(k, len(real)):
            return False
        low = real[lam + d - 1]
        rivals = [pair for pair in tally.index if pair in real[k:] + absent[: edits - d]]
        for high in rivals[k - lam : k - lam + 1]:
            if tally.votes[low] - tally.votes[high] + (low < high) <= 2 * edits:
                return False
    return edits <= certificate.label_radius


for threat in ("any", "spare-explanation"):
    radius = [
        max(m for m in range(T) if survives(lam, m, threat)) for lam in range(1, min(k, 6) + 1)
    ]
    assert radius == voter.certify(house, k, threat)[0].radius
    print(threat, radius)

# %% [markdown]
# ## Brute force
#
# Five nodes have ten pairs, so there are 1,024 graphs. We explain them all. The **true radius** of a
# graph is then one less than its distance to the nearest graph that breaks the promise.

# %%
present = torch.tensor(list(product([0.0, 1.0], repeat=10)))
graphs = [graph_of(pair for pair, bit in zip(pairs, row) if bit) for row in present]
distance = torch.cdist(present, present, p=1)

rows = []
for threat in ("any", "spare-explanation"):
    results = voter.certify(graphs, k, threat)
    kept = torch.tensor(
        [[float([*pair] in c.edges.t().tolist()) for pair in pairs] for c in results]
    )
    allowed = (kept @ (1 - present).t() == 0) | (threat == "any")
    relabelled = results.label[:, None] != results.label
    for lam in range(1, k + 1):
        broken = allowed & (relabelled | (kept @ kept.t() < lam))
        true = distance.masked_fill(~broken, torch.inf).amin(1) - 1
        columns = {
            "threat": threat,
            "lam": lam,
            "certified": results.radius[:, lam - 1],
            "true": true,
        }
        rows.append(pd.DataFrame(columns).query("certified >= 0"))
rows = pd.concat(rows)
print(f"{len(rows):,} radii checked, {(rows.certified > 0).sum():,} of them above zero.")
print(f"Overstated: {(rows.certified > rows.true).sum()}")
assert (rows.certified <= rows.true).all()

# %% tags=["hide-input"] mystnb={"image": {"alt": "Counts of certified against true radii for both threat models. No count lies on the side where the certified radius is the larger."}}
_, axes = plt.subplots(1, 2, figsize=(9, 3.2))
for (threat, part), ax in zip(rows.groupby("threat"), axes):
    counts = pd.crosstab(part.certified, part.true.map(lambda radius: f"{radius:g}"))
    sns.heatmap(
        counts,
        mask=counts == 0,
        annot=True,
        fmt="d",
        cmap="Blues",
        vmin=-counts.max(axis=None) / 5,
        cbar=False,
        ax=ax,
    )
    ax.set(title=threat, xlabel="True radius", ylabel="Certified radius")
    ax.invert_yaxis()

# %% [markdown]
# ## Limits
#
# No radius is overstated, but many are understated. The proof lets each edit move every count in the
# worst direction at once, which a real voter seldom does. [Exact certificates](exact.ipynb) close
# that gap.
#
# The radius is about the voter, for fixed nodes, numbering and features. It says that the
# explanation is stable, not that it is right. [What a certificate promises](promises.md) has the
# full list.
#
# ## A sweep to try
#
# ```bash
# for T in 5 20 80; do papermill book/certificate.ipynb certificate-$T.ipynb -p T $T; done
# ```
#
# ## Exercise
#
# Is the second threat model really weaker? Count the radii certified with the explanation spared
# that an unrestricted attacker can break.

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
free, spared = (part for _, part in rows.groupby("threat"))
print((spared.certified.to_numpy() > free.true.to_numpy()).sum())

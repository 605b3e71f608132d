# %% [markdown]
# # Hybrid subgraphs
#
# How can one edit be kept from reaching the whole computation?
#
# Split the edges among T **voters**, so that each edge is seen by one of them. An edit then changes
# what one voter sees, and leaves the other T - 1 exactly as they were.

# %%
import hashlib
from itertools import combinations

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"T": 5, "p": 0.5, "hash": "sha256"}
T = 4  # voters in the small example
p = 0.3  # share of the buckets that pad each voter
hash = "md5"  # or "sha1", "sha256"
seed = 0  # draws the padding

# %% [markdown]
# Our example is a house: a square with a roof.

# %% mystnb={"image": {"alt": "A house of five nodes: a square with a triangle on top."}}
edges = [(0, 1), (0, 3), (0, 4), (1, 2), (1, 4), (2, 3)]
house = Data(x=torch.ones(5, 1), edge_index=to_undirected(torch.tensor(edges).t()))
ax = cx.plot.draw_graph(house)

# %% [markdown]
# ## Buckets
#
# The split must not depend on the graph, or one edit could move other edges between voters. So
# each **pair** of nodes $u < v$, joined or not, gets a **bucket** from a hash of its two numbers,
# written with four digits each:
#
# $$\operatorname{bucket}(u, v) = h(\texttt{uuuuvvvv}) \bmod T$$


# %%
def bucket(u, v):
    return int(hashlib.new(hash, f"{u:04d}{v:04d}".encode()).hexdigest(), 16) % T


pairs = list(combinations(range(5), 2))
partition = cx.Partition(T, p, hash, seed)
assert [bucket(u, v) for u, v in pairs] == partition.buckets(5).tolist()

for i in range(T):
    members = [pair for pair in pairs if bucket(*pair) == i]
    print(f"Bucket {i}: {members}, of which real: {[e for e in members if e in edges]}")

# %% [markdown]
# ## Padding
#
# Voting on buckets alone can certify a label {cite:p}`xia2024gnncert`. It cannot certify an
# explanation: an edge would be seen by one voter and could get one vote, so a single edit could
# undo its lead.
#
# XGNNCert {cite:p}`li2025xgnncert` therefore **pads** each voter with $\lfloor pT \rfloor$ other
# buckets of the *complete* graph. Padding holds every pair of those buckets, real or not, so no
# edit changes it. With $E$ the graph's edges, $B_j$ the pairs of bucket $j$ and $P_i$ the buckets
# drawn for voter $i$, that voter's **hybrid subgraph** has the edges
#
# $$E_i = (E \cap B_i) \cup \bigcup_{j \in P_i} B_j .$$


# %%
def hybrid(i, edges):
    own = {e for e in edges if bucket(*e) == i}
    return own | {pair for pair in pairs if partition.padding[i, bucket(*pair)]}


for i in range(T):
    print(
        f"Voter {i} is padded with {partition.padding[i].nonzero()[:, 0].tolist()}:",
        sorted(hybrid(i, edges)),
    )

# %% [markdown]
# The library builds the same subgraphs. They do not depend on the model, so any will do. In the
# picture, a voter's real edges are orange and its padding is grey.

# %% mystnb={"image": {"alt": "The hybrid subgraphs of the house, one per voter, with real edges in orange and padding in grey."}}
model = cx.controls.EdgeFree(1, 4, 2)
subgraphs = cx.XGNNCert(model, model.endpoint_scores, T, p, hash=hash, seed=seed).subgraphs(house)

_, axes = plt.subplots(1, T, figsize=(2.1 * T, 2.3), squeeze=False, gridspec_kw={"wspace": 0.2})
for i, (subgraph, ax) in enumerate(zip(subgraphs, axes[0])):
    assert {(u, v) for u, v in subgraph.edge_index.t().tolist() if u < v} == hybrid(i, edges)
    own = torch.tensor([e for e in edges if bucket(*e) == i]).view(-1, 2).t()
    cx.plot.draw_graph(subgraph, own, layout=house, title=f"voter {i}", ax=ax)

# %% [markdown]
# ## One edit, one voter
#
# A pair lies in one bucket, and only that bucket's own voter looks at whether it is real. So if two
# graphs differ in M pairs, at most M of their hybrid subgraphs differ. We check all ten edits.

# %%
for pair in pairs:
    edited = set(edges) ^ {pair}
    changed = [i for i in range(T) if hybrid(i, edited) != hybrid(i, edges)]
    assert changed == [bucket(*pair)]
print(f"Each of the {len(pairs)} edits changes one voter.")

# %% [markdown]
# ## Limits
#
# The split is what makes a certificate possible, and it has a price. A molecule has few bonds, so
# with many voters most of them hold no real bond at all.

# %% tags=["hide-input"] mystnb={"image": {"alt": "As T grows from 2 to 90, the share of voters with no real bond rises to about four fifths, and the share of a voter's edges that are real in its own bucket falls towards zero."}}
molecules = cx.datasets.load("nci-benzene").val


def shares(count):
    split = cx.Partition(count, p, hash, seed)
    empty = real = seen = 0
    for molecule in molecules:
        n = molecule.num_nodes
        table = torch.full((n, n), -1).index_put((*torch.triu_indices(n, n, 1),), split.buckets(n))
        own = table[*molecule.edge_index]
        empty += 1 - len(own[own >= 0].unique()) / count
        real += molecule.num_edges / 2
        seen += molecule.num_edges / 2 + int(split.padding[:, split.buckets(n)].sum())
    return {
        "voters with no real bond": empty / len(molecules),
        "edges that are not padding": real / seen,
    }


table = pd.DataFrame({count: shares(count) for count in (2, 5, 10, 30, 50, 70, 90)}).T
ax = sns.lineplot(table, markers=True)
ax.set(xlabel="Voters T", ylabel="Share")
table.rename_axis("T").round(3)

# %% [markdown]
# Three more things follow from the construction.
#
# - A hybrid subgraph looks nothing like a molecule, so the classifier must be trained on such
#   subgraphs. `cx.models.train` shows it a freshly drawn one beside each whole graph.
# - Buckets depend on node numbers. Renumbering the nodes gives other subgraphs, and a certificate
#   holds for one numbering.
# - Padding grows with $n^2$, so a graph may have 512 nodes at most. [NodeCert](nodecert.ipynb)
#   needs no padding.
#
# ## A sweep to try
#
# ```bash
# for p in 0.0 0.3 0.6; do papermill book/hybrid_subgraphs.ipynb hybrid-$p.ipynb -p p $p; done
# ```
#
# ## Exercise
#
# Suppose that padding showed the *real* edges of the other buckets, not all their pairs. How many
# voters could one edit reach, with the default 70 voters?

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
reach = 1 + cx.Partition(70, p).padding.sum(0)
print(f"Its own voter, and all that are padded with its bucket: up to {reach.max()}.")

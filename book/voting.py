# %% [markdown]
# # Voting
#
# Each voter has looked at its own [hybrid subgraph](hybrid_subgraphs.ipynb). How do T answers
# become one label and one explanation, in such a way that no single voter matters much?
#
# By counting. Whatever numbers a voter computes, it ends up with one vote for a class and at most
# one vote for each pair of nodes.

# %%
from collections import Counter

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"gamma": 0.5, "T": 10, "epochs": 2}
gamma = 0.3  # share of its edges for which a voter votes, on the molecules
T = 70  # voters, on the molecules
epochs = 15  # for the classifier
seed = 0  # fixes the training and the padding

# %% [markdown]
# ## Five voters, by hand
#
# The graph is a house whose node u has the feature u. The model answers class 1 if it sees at least
# five edges. The explainer scores an edge by the sum of its ends' features.

# %% mystnb={"image": {"alt": "Five hybrid subgraphs of a five-node house, each titled with the class for which it votes."}}
edges = [(0, 1), (0, 3), (0, 4), (1, 2), (1, 4), (2, 3)]
house = Data(x=torch.arange(5.0)[:, None], edge_index=to_undirected(torch.tensor(edges).t()))


def model(x, edge_index, batch):
    count = batch[edge_index[0]].bincount(minlength=int(batch.max()) + 1) / 2
    return count - 4.5


def explainer(x, edge_index, batch, target):
    return x[edge_index, 0].sum(0)


toy = cx.XGNNCert(model, explainer, num_subgraphs=5, p=0.4, gamma=0.5)
views = [[(u, v) for u, v in s.edge_index.t().tolist() if u < v] for s in toy.subgraphs(house)]
labels = [int(len(view) >= 5) for view in views]

_, axes = plt.subplots(1, 5, figsize=(10, 2), gridspec_kw={"wspace": 0.2})
for i, (subgraph, ax) in enumerate(zip(toy.subgraphs(house), axes)):
    cx.plot.draw_graph(subgraph, layout=house, title=f"voter {i}: class {labels[i]}", ax=ax)

# %% [markdown]
# The label is the majority, and a tie goes to the smaller class. With $f$ the model and $G_i$ the
# subgraph of voter $i$,
#
# $$n_c = \#\{i : f(G_i) = c\}, \qquad y = \arg\max_c n_c .$$
#
# Each voter that agrees with $y$ then votes for the best fraction $\gamma$ of its edges: rounded
# down, at least one, and with ties for the last place included. Padding can get votes too.
# Here $\gamma$ is one half.
#
# $$n_e = \#\{i : f(G_i) = y \text{ and } e \text{ is in the top } \gamma \text{ of } G_i\}$$

# %%
label = int(sum(labels) > len(labels) / 2)
votes = Counter()
for i, view in enumerate(views):
    if labels[i] == label and view:
        last = sorted(map(sum, view), reverse=True)[len(view) // 2 - 1]
        ballot = [edge for edge in view if sum(edge) >= last]
        votes.update(ballot)
        print(f"Voter {i} votes for {ballot}")

# %% [markdown]
# The explanation is the k *real* edges with most votes, and a tie goes to the smaller pair. The
# library agrees.

# %%
certificate = toy.certify(house, k=2)[0]
by_hand = sorted(edges, key=lambda edge: (-votes[edge], edge))[:2]
assert (certificate.label, certificate.edges.t().tolist()) == (label, [list(e) for e in by_hand])
certificate.to_frame()[["u", "v", "votes"]]

# %% [markdown]
# ## On a molecule
#
# `votes` gives the counts behind one certificate. Here are the best pairs of one test molecule.

# %% tags=["nbval-ignore-output"]
data = cx.datasets.load("nci-benzene")
voter = cx.fit_voter(data, num_subgraphs=T, gamma=gamma, epochs=epochs, seed=seed)
molecule = next(graph for graph in data.test if graph.y == 1)
count = voter.votes(molecule)
print("Votes for each class:", count.classes[0].tolist())

# %% tags=["hide-input", "nbval-ignore-output"] mystnb={"image": {"alt": "A molecule with its explanation, beside the votes of its best pairs. Many of the best-voted pairs are not bonds."}}
names = [f"{u}-{v}" for u, v in count.ends.tolist()]
tally = pd.DataFrame({"pair": names, "votes": count.pairs[0], "is": count.is_edge[0]})
tally["is"] = tally["is"].map({True: "a bond", False: "not a bond"})

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), width_ratios=[2, 3])
voter.certify(molecule, data.k)[0].draw(left)
colours = {"a bond": cx.plot.ORANGE, "not a bond": cx.plot.GREY}
sns.barplot(tally.nlargest(24, "votes"), x="pair", y="votes", hue="is", palette=colours, ax=right)
right.tick_params(axis="x", rotation=90)
legend = right.legend(title=None, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)

# %% [markdown]
# Many well-voted pairs are not bonds. They are kept out of the explanation only because they are
# absent, so inserting one is an attacker's cheapest move. The [certificate](certificate.ipynb) has
# to allow for that.
#
# ## What the voters read
#
# If the label depended on the bonds, deleting them all would change it. If it depended only on
# which atoms are present, shuffling their numbers would not.

# %% tags=["nbval-ignore-output"]
truth, voted = torch.cat([graph.y for graph in data.test]), voter.predict(data.test)
trials = {
    "as given": voted,
    "all bonds deleted": voter.predict(cx.controls.without_edges(data.test)),
    "atoms renumbered": voter.predict(cx.controls.shuffled(data.test)),
}
table = pd.DataFrame(
    {
        name: {
            "accuracy": float((p == truth).float().mean()),
            "same label": float((p == voted).float().mean()),
        }
        for name, p in trials.items()
    }
).T
print(f"Always guessing the commoner class: {truth.bincount().max() / len(truth):.2f}")
table.round(3)

# %% [markdown]
# Neither change matters much. What is left is how many atoms there are of each element: padding
# grows with the number of nodes, so even a network that averages over them can count. That is a real
# signal in this data, but it is not the bond graph. Run `cx.audit` on any voter before you trust
# what its explanation seems to say.

# %% tags=["remove-cell"]
if (gamma, T, epochs, seed) == (0.3, 70, 15, 0):
    assert (table["same label"] > 0.9).all()
    assert (tally.nlargest(24, "votes")["is"] == "not a bond").sum() >= 8

# %% [markdown]
# ## Limits
#
# A voter's answer must depend on its own subgraph alone. Dropout, sampling and batch statistics all
# break that, and so does rounding that varies with the rest of a batch.
# [What a certificate promises](promises.md#rounding) says how the library deals with each.
#
# ## A sweep to try
#
# With fewer voters, each holds more real bonds. When do they start to read them?
#
# ```bash
# for T in 2 5 20 70; do papermill book/voting.ipynb voting-$T.ipynb -p T $T; done
# ```
#
# ## Exercise
#
# What is the toy's explanation when $\gamma = 1$? Does the explainer still matter?

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
for scorer in (explainer, lambda *arguments: -explainer(*arguments)):
    everything = cx.XGNNCert(model, scorer, num_subgraphs=5, p=0.4, gamma=1)
    print(everything.certify(house, k=2)[0].edges.t().tolist())
print("Every voter votes for all that it sees, so the padding alone decides.")

# %% [markdown]
# # NodeCert: distil, then certify
#
# Can we certify the explanation of one node in a graph of a million? XGNNCert
# {cite:p}`li2025xgnncert` cannot. It explains whole graphs, and it pads each voter with a share of
# all $n^2$ pairs. The linear surrogate of {cite:t}`pereira2023dnx` explains nodes at almost no
# cost, but promises nothing. NodeCert joins the two.
#
# The construction is this book's own. Voting on a label over hashed subgraphs comes from GNNCert
# {cite:p}`xia2024gnncert`, and AGNNCert {cite:p}`li2025agnncert` extends it to the
# labels of nodes. What we add is the distilled voter and the certified explanation.

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"num_nodes": 300, "num_subgraphs": 5, "hops": 2, "k": 3, "epochs": 5}
num_nodes = 3000  # nodes in the informants graph
degree = 24  # links that each ordinary node draws
num_subgraphs = 11  # T, the number of voters
hops = 1  # L, from 1 to 3
k = 5  # edges in an explanation
epochs = 60  # training epochs of the teacher
seed = 0  # draws the graph, the weights and the hash

# %% [markdown]
# ## Three voters and a star
#
# Node 0 has six neighbours. Each carries one number: positive for class 1, negative for class 0.
# A hash of its two ends sends each edge to one of $T = 3$ voters. Every voter keeps all the nodes,
# and there is no padding.

# %% mystnb={"image": {"alt": "Three copies of a star with six leaves. Each marks the two edges that one voter holds."}}
values = [0, 5, -1, 4, -2, 3, 1]
spokes = torch.tensor([[0, 0, 0, 0, 0, 0], [1, 2, 3, 4, 5, 6]])
star = Data(x=torch.tensor(values).float()[:, None], edge_index=to_undirected(spokes))
bucket = cx.nodecert.bucket_of(spokes, num_subgraphs=3, seed=2)

figure, axes = plt.subplots(1, 3, figsize=(8, 2.7))
for t, ax in enumerate(axes):
    cx.plot.draw_graph(star, spokes[:, bucket == t], nodes=[0], title=f"voter {t}", ax=ax)

# %% [markdown]
# Each voter adds up its neighbours' numbers, weighted by the normalised adjacency $S_t$ of its own
# subgraph. With self-loops, the centre has degree 3 there and a leaf has degree 2, so every weight
# is $1 / \sqrt{6}$. The sign of the sum is the vote. The edge that adds most is the voter's
# *nomination*.

# %%
terms = pd.DataFrame({"voter": bucket, "neighbour": spokes[1], "x": values[1:]})
terms["term"] = terms.x / 6**0.5
terms.set_index(["voter", "neighbour"]).sort_index().round(2)

# %% [markdown]
# Here is the same student in the library, with its weights set by hand.

# %%
student = cx.nodecert.Student(in_channels=1, num_classes=2, hops=1)
student.weight.data[0, 1] = torch.tensor([-1.0, 1.0])  # feature 0, over one hop
toy = cx.NodeCert(student, num_subgraphs=3, seed=2)

ballots, by_voter = toy.ballots(star, 0), terms.groupby("voter").term
assert ballots.vote[0].tolist() == (by_voter.sum() > 0).tolist()
assert ballots.neighbour[0].tolist() == terms.neighbour[by_voter.idxmax()].tolist()
toy.certify(star, 0, k=3)[0]

# %% [markdown]
# All three voters say class 1, so one edit cannot overturn them. The same edit can replace only
# one of the three nominations.
#
# ## The construction
#
# Voter $t$ computes the logits of all nodes as
#
# $$Z_t = \sum_{l=0}^{L} S_t^l \, h_l(X),$$
#
# where each $h_l$ is a small network that reads one node's features and no edges. All voters share
# it. This *student* may be non-linear in the features, but it is linear in what the nodes send. So
# a logit of node $u$ is a sum over the walks that start at $u$. We credit each walk to the first
# edge that it takes, which gives the edge $(u, j)$ the contribution
#
# $$c_t(u, j) = S_t[u, j] \sum_{l=1}^{L} \sum_{i=0}^{l-1} S_t[u, u]^i \, \big(S_t^{l-1-i} h_l(X)\big)[j].$$
#
# With one hop this is $S_t[u, j] \, h_1(x_j)$, the term that [FastDnX](dnx.ipynb) ranks. As there,
# logits are centred across classes. Then:
#
# 1. The label $y$ of $u$ is the majority of the voters. Ties go to the smaller class.
# 2. Each voter that holds an edge at $u$ nominates the one with the largest $c_t(u, j)[y]$, even
#    if it voted for another class.
# 3. The explanation is the $k$ nominations with the largest contributions, or all of them if
#    there are fewer. Ties go to the smaller pair.
#
# **Theorem.** Let the explanation have $m \le k$ edges, and let $R$ be the
# [label radius](certificate.ipynb) of the vote. After any $M \le \min(R,\, m - \lambda)$ edits,
# anywhere in the graph, $u$ keeps its label, and its new explanation of up to $k$ edges holds at
# least $\lambda$ of the old ones.
#
# **Proof.** The hash reads only the pair, so an edit changes one subgraph. Degrees are counted
# within a subgraph, so at most $M$ voters compute anything new. Each vote count moves by $M$ at
# most, and $M \le R$ keeps the label. A nomination and its score depend only on the voter's
# subgraph and on that label. So the other voters nominate the same edges, in the same order as
# before. Buckets are disjoint, so no two voters nominate one edge.
#
# At least $m - M$ explanation edges are thus still nominated, and they lead all the other
# unchanged nominations. Only the changed voters' nominations, $M$ at most, can come before them.
# So the best $m - M$ of them stand in the first $m \le k$ places, and $m - M \ge \lambda$. $\square$
#
# No method can beat $m - \lambda$, because $m - \lambda + 1$ edits can simply delete that many
# explanation edges. A certificate gives this limit as `upper`. Where the label radius does not
# bind, the radius is therefore exact.
#
# The proof needs unchanged voters to repeat themselves to the last bit. Floating-point sums do not,
# since their order varies with the rest of the work, most of all on a GPU. So NodeCert rounds every
# term to a whole number of small units, and adds those exactly.
#
# ## A graph where the edges matter
#
# In the *informants* graph, a fifth of the nodes show their class in their features. The others
# show only noise, but most of the informants that they link to are of their own class. Those links
# are the ground truth. We train a GCN as the teacher, and distil it.

# %% tags=["nbval-ignore-output"]
graph = cx.datasets.load_nodes("informants", seed, num_nodes=num_nodes, degree=degree)
teacher = cx.nodes.black_box("gcn", graph, num_layers=2, epochs=epochs, seed=seed)
voter = cx.NodeCert.distill(teacher, graph, num_subgraphs, hops, seed=seed)
voter

# %% [markdown]
# `distill` reads no labels. It first fits each voter to the teacher's predictions on the whole
# graph, which is a convex problem. Then it takes gradient steps on a smoothed form of the vote.
# The `agreement` is the share of validation nodes on which the vote and the teacher agree.

# %% tags=["nbval-ignore-output"]
certificates = voter.certify(graph, graph.test_mask, k=k)
certificates.to_frame().drop(columns=["k", "bound", "collapsed"]).filter(regex="^(?!upper)").head()

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "Left: one node and its neighbours, with its explanation edges in orange. Right: the mean radius falls with the overlap, at or below the limit k minus lambda."}}
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8))
certificates[0].draw(left)
right.plot([1, k], [k - 1, 0], ":", color=cx.plot.GREY, label=r"the limit, $k - \lambda$")
ax = cx.plot.radius_curve({"NodeCert": certificates}, ax=right)

# %% [markdown]
# The radius meets its limit for large overlaps. For small ones, the label gives way first.
#
# A certificate says that an answer is stable, not that it is right or that it reads the graph. So
# we score the test nodes beside the controls. "Certified at $M$" counts labels that are right and
# survive $M$ edits. Each control of precision picks as many neighbours as NodeCert does.

# %% tags=["nbval-ignore-output"]
scores = cx.nodecert.score(voter, graph, k=k)
print(f"Teacher's accuracy: {cx.nodes.accuracy(teacher, graph):.3f}")
scores.round(3)

# %% [markdown]
# The student is about as accurate as its teacher. Without edges it is at chance, so this vote
# does read the graph. Its explanations are nearly all true links, far above random neighbours.
#
# The degree control does nearly as well, because informants have more links than other nodes. High
# precision here is therefore weak evidence. The *plurality* graph, in the tables below, has no
# such shortcut.

# %% tags=["remove-cell"]
defaults = (num_nodes, degree, num_subgraphs, hops, k, epochs, seed) == (3000, 24, 11, 1, 5, 60, 0)
if defaults:
    value = scores.value
    assert value["accuracy"] > cx.nodes.accuracy(teacher, graph) - 0.03 > 0.9
    assert value["accuracy, without edges"] < 0.6
    assert value["certified at 2"] > 0.8
    assert value["precision"] > 0.95 > 0.5 > value["precision, random"]
    assert value["precision, degree"] > 0.9
    assert certificates.mean_radius()[3] > 0.9
    assert certificates.mean_radius()[0] < 3.8

# %% [markdown]
# ## Choosing T and the hops
#
# More voters allow a larger radius, up to $\lfloor (T - 1) / 2 \rfloor$, but each sees fewer
# edges. `select` tries each setting on the validation nodes. It keeps those whose agreement is
# within two points of the best, and of these takes the one that certifies most nodes at two edits.

# %% tags=["nbval-ignore-output"]
chosen = cx.NodeCert.select(teacher, graph, num_subgraphs=(3, 11, 31), hops=(1, 2), seed=seed)
chosen.candidates.round(3)

# %% [markdown]
# ## Where it stops being useful
#
# The rest of this chapter draws on the rows of `benchmarks/nodecert.ipynb`: test nodes, and three
# seeds for each setting. First we vary the links that each node draws. Bands span the seeds.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Accuracy, the share certified at two edits, and precision against mean degree, for 5 and 11 voters. All three rise with degree. The teacher is accurate at far lower degrees than either student."}}
rows = cx.benchmark.results("nodecert")
sweep = rows[rows.degree.notna()]
mean_degree = sweep[sweep.metric == "mean degree"].groupby("degree").value.mean()
sweep = sweep.assign(x=sweep.degree.map(mean_degree), voters="T = " + sweep.num_subgraphs)
panels = {  # each metric, and the rows that it is compared with
    "accuracy": ("teacher", "teacher", "accuracy"),
    "certified at 2": ("one class", "network", "accuracy, commonest class"),
    "precision": ("random", "network", "precision, random"),
}
runs, spread = sweep.groupby(["method", "metric"]), dict(x="x", y="value", errorbar=("pi", 100))

figure, axes = plt.subplots(1, 3, figsize=(9.5, 3.2), sharey=True)
for ax, (metric, (name, *control)) in zip(axes, panels.items()):
    sns.lineplot(runs.get_group(("network", metric)), hue="voters", marker="o", ax=ax, **spread)
    sns.lineplot(runs.get_group(tuple(control)), label=name, color="grey", ax=ax, **spread)
    ax.set(xscale="log", xlabel="Mean degree", ylabel="Share", title=metric.capitalize())
    ax.set_xticks(mean_degree, [f"{d:.0f}" for d in mean_degree])
    ax.minorticks_off()
    ax.legend()

# %% [markdown]
# The teacher needs only a few informants. A vote needs one in most buckets. So the student matches
# its teacher, and nearly all nodes are certified at two edits, only once the degree is about three times
# $T$. Near a degree of $T$ and below, it certifies hardly more than naming the commonest class,
# which no edit can change. Five voters stay accurate at lower degrees, but must be unanimous, or
# nearly so, to survive two edits.
#
# The features matter too. Here the informants show their class less and less clearly. `signal` is
# in standard deviations of the feature noise, and 6 is the default.

# %% tags=["hide-input"]
informants = rows[(rows.dataset == "informants") & rows.degree.isna()].fillna({"signal": 6.0})
shown = informants[informants.metric.isin(["accuracy", "certified at 2", "precision"])]
shown.pivot_table("value", ["metric", "method"], "signal").round(2)

# %% [markdown]
# The `linear` student has `hidden_channels=0`. The default, `network`, does better at every
# signal, since it can learn to silence the neighbours that show only noise. Both lose ground
# sooner than the teacher, which pools all of a node's links.
#
# ## Other graphs
#
# On Bitcoin {cite:p}`kumar2016bitcoin` and the six synthetic graphs, `select` chose $T$ from 3, 5
# and 11, and one to three hops. Our own two graphs use $T = 11$ and one hop. Each cell is the mean
# and standard deviation over the seeds.

# %% tags=["hide-input"]
plain = rows[rows.degree.isna() & rows.signal.isna()]
order = ["informants", "plurality", "bitcoin-alpha", "bitcoin-otc", "ba-house", "ba-community"]
order += ["ba-grids", "ba-bottle", "tree-cycles", "tree-grids"]


def table(columns):
    runs = plain.groupby(["method", "metric", "dataset"])
    cells = runs.value.agg(lambda values: f"{values.mean():.2f} ± {values.std():.2f}")
    frame = pd.DataFrame({name: cells[key] for name, key in columns.items()})
    counts = runs.n.mean()[next(iter(columns.values()))].round().astype(int)
    return frame.assign(nodes=counts).loc[order]


table(
    {
        "teacher": ("teacher", "accuracy"),
        "linear": ("linear", "accuracy"),
        "student": ("network", "accuracy"),
        "no edges": ("network", "accuracy, without edges"),
        "features only": ("features only", "accuracy"),
        "one class": ("network", "accuracy, commonest class"),
    }
)

# %% [markdown]
# Those are accuracies: `no edges` is the student with every edge removed, and `one class` names the
# commonest. Next are the default student's explanations, and its certificates at two
# edits: of the label, and of the label with at least one edge.

# %% tags=["hide-input"]
table(
    {
        "precision": ("network", "precision"),
        "random": ("network", "precision, random"),
        "degree": ("network", "precision, degree"),
        "S³": ("network", "precision, S^3"),
        "label certified": ("network", "certified at 2"),
        "edge certified": ("network", "edge certified at 2"),
    }
)

# %% [markdown]
# **Plurality.** NodeCert's precision is far above every control. But each voter sees about three
# neighbours and must choose among eight classes, so the vote is close. It trails the teacher, and
# its radii are small.
#
# **Bitcoin.** The student is as accurate as its teacher, and most labels are certified. This is no
# success for explanation. The student is nearly as accurate with no edges, since the features were
# computed from the ratings and already give the label away. Its edges are no better than random
# neighbours.
#
# **The six synthetic graphs.** NodeCert fails. A node's class is its place in a small motif, and
# hashing scatters the motif's few edges among the voters. The student stays far below its teacher,
# and on most of these graphs it is no better than the commonest class; `distill` warns when that
# happens. Precision looks high only because most neighbours of a motif's node are in the motif.

# %% tags=["remove-cell"]
means = plain.pivot_table("value", "dataset", ["method", "metric"])
ours, teachers = means["network"], means["teacher", "accuracy"]
controls = ours[["precision, random", "precision, degree", "precision, S^3"]].max(axis=1)
bitcoin, motifs = order[2:4], order[4:]
assert ours.precision["plurality"] > controls["plurality"] + 0.3
assert ours.accuracy["plurality"] < teachers["plurality"] - 0.05
assert ours["certified at 2"]["plurality"] < 0.3
assert (ours.accuracy - teachers)[bitcoin].min() > -0.03
assert ours["certified at 2"][bitcoin].min() > 0.5
assert (ours.accuracy - ours["accuracy, without edges"])[bitcoin].max() < 0.03
assert (ours.precision - ours["precision, random"])[bitcoin].max() < 0.04
assert (teachers - ours.accuracy)[motifs].min() > 0.15
assert ((ours.accuracy - ours["accuracy, commonest class"])[motifs] < 0.03).sum() > 3
assert (ours.precision - controls)[motifs].max() < 0.02
by_signal = shown.pivot_table("value", ["metric", "signal"], "method")
assert (by_signal.network > by_signal.linear).all()
assert by_signal.teacher["accuracy", 1.5] > by_signal.network["accuracy", 1.5] + 0.05
eleven = sweep[(sweep.method == "network") & (sweep["T"] == 11)].pivot_table("value", "x", "metric")
assert eleven["certified at 2"].loc[33:].min() > 0.8 > eleven["certified at 2"].loc[:22].max()
assert (eleven["certified at 2"] - eleven["accuracy, commonest class"]).loc[:14].max() < 0.08

# %% [markdown]
# ## Beside XGNNCert
#
# | | XGNNCert | NodeCert |
# | --- | --- | --- |
# | Explains | a whole graph | each node of one graph |
# | A voter sees | its bucket, and padding | its bucket |
# | A voter runs | your model and your explainer | a distilled student |
# | A voter backs | a share $\gamma$ of its pairs | one edge |
# | One edit moves | any pair's count, by one | one nomination |
# | Cost | grows as $T n^2$ | grows as $L \, (\text{edges} + T n)$ |
# | The label depends on the edges | [barely](controls.ipynb), on molecules | where degree is well above $T$ |
#
# Both return the same `Certificate`, and share the vote and the label radius. The chapter on
# [speed](speed.ipynb) times NodeCert on a million nodes.
#
# ## Limits
#
# - The certificate is about the voting student. It says nothing of the teacher, even where the two
#   agree. To rely on it, deploy `voter.predict`.
# - Edits come after distillation. The student, the nodes, their numbers and their features stay
#   fixed. Features that were computed from the edges keep their clean values.
# - The hash reads node numbers, so renumbering the nodes may change an explanation.
# - An explanation holds only edges at the node. With more hops it names the link by which the
#   evidence arrives, not its distant source. A path of $l$ edges also falls in one bucket with a
#   chance of only $T^{1-l}$, so further hops add little unless degrees are very high.
# - Each bucket gives one edge, so the second best edge of a bucket is never returned. If few edges
#   support the label, the last nominations may speak against it. `voter.ballots` has their scores.
# - A node with $d$ edges gets at most $\min(d, T, k)$ of them. With one edge, none is certified.
#
# ## A sweep to try
#
# ```bash
# for d in 6 12 48; do papermill book/nodecert.ipynb degree-$d.ipynb -p degree $d; done
# ```
#
# ## Exercise
#
# Take a test node whose radius for $\lambda = k - 2$ is 2. Delete its two best edges, and then its
# three best. How many of its explanation edges remain each time?

# %% tags=["hide-cell", "nbval-ignore-output"] mystnb={"code_prompt_show": "Show the solution"}
before = certificates[int(certificates.radius[:, k - 3].argmax())]
for deleted in (2, 3):
    edited = cx.attacks.apply_edits(graph, before.edges[:, :deleted])
    after = voter.certify(edited, before.node, k=k)[0]
    kept = sum(edge in after.edges.T.tolist() for edge in before.edges.T.tolist())
    print(f"{deleted} deletions: {kept} edges remain; same label: {after.label == before.label}")
    if deleted <= before.radius[k - 3]:
        assert (kept, after.label) == (k - 2, before.label)

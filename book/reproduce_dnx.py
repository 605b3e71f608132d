# %% [markdown]
# # Reproducing Distill n' Explain
#
# Do DnX and FastDnX {cite:p}`pereira2023dnx` explain as well as the slower methods, and how much
# faster are they?
#
# This page trains nothing. It sets the figures of the authors' poster beside the rows that ship with
# the package, which came from the grids `dnx_synthetic`, `dnx_generated` and `dnx_bitcoin` in
# `benchmarks/grids`.
#
# | The poster's claim | Verdict | Why |
# | --- | --- | --- |
# | FastDnX and DnX find the planted motifs | Reproduced | FastDnX is within three points of the poster's GCN row on all six graphs. A ranking with no model does as well. |
# | They beat the slower explainers | Partly | They mostly lead on the BA graphs, by less than published, because our baselines score higher. PGM-Explainer leads on the trees, as in the poster. |
# | They lead on Bitcoin | Not reproduced | At our default penalty they do no better than random neighbours. |
# | They are orders of magnitude faster | Reproduced | With distillation counted. |
# | The synthetic benchmarks are too simple | Reproduced | An untrained model gets the same explanations. |

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"model": "arma"}
model = "gcn"  # the black box of the detailed tables: gcn, arma, gated or gin

# %% [markdown]
# ## Method
#
# Each black box has three layers of width 20. The poster does not give the settings of ARMA, GATED and
# GIN, so those are ours. On the synthetic graphs the surrogate reads one-hot degrees, as the authors'
# does. DnX returns its last iterate; the authors' notebook keeps the one that best matches the ground
# truth, which we do not. GNNExplainer and PGExplainer are scored on a seeded sample of 100 nodes, and
# all others on every explained node. A ± is the standard deviation over three seeds; a figure without one
# is a single seed.

# %% tags=["hide-input"]
rows = cx.benchmark.results("dnx")
poster = cx.benchmark.published("dnx")
graphs = ["ba-house", "ba-community", "ba-grids", "ba-bottle", "tree-cycles", "tree-grids"]
methods = ["fastdnx", "dnx", "pgmexplainer", "pgexplainer", "gnnexplainer"]

released = rows[rows.dataset.str.endswith("-released")]
released = released.assign(dataset=released.dataset.str.removesuffix("-released"))
generated = rows[rows.dataset.isin(graphs)]


def widest(frame):
    """Each explainer's rows on all the nodes or, if it is too slow for that, on the sample."""
    return frame[(frame.scope == "all") | frame.explainer.isin(["pgexplainer", "gnnexplainer"])]


def spread(values):
    return f"{values.mean():.2f}" + (f" ± {values.std():.2f}" if len(values) > 1 else "")


def table(frame, metric, index="explainer"):
    return (
        frame[frame.metric == metric]
        .groupby([index, "dataset"])
        .value.agg(spread)
        .unstack()
        .reindex(columns=graphs)
    )


def beside(ours, theirs, index, columns):
    """Each cell holds the measured mean and, in brackets, the published figure."""
    ours, theirs = (frame.pivot_table("value", index, columns) for frame in (ours, theirs))
    return ours.map("{:.3f}".format).replace("nan", "") + theirs.reindex_like(ours).map(
        " ({:.3f})".format
    ).replace(" (nan)", "")


# %% [markdown]
# ## The synthetic graphs (Table 2)
#
# The share of the best k nodes that lie in the node's motif, on the authors' released graphs. The
# published figure is in brackets.

# %% tags=["hide-input"]
accuracy = widest(released).query("metric == 'accuracy'")
theirs = poster[poster.source == "Table 2"]
beside(accuracy[accuracy.explainer.isin(methods)], theirs, ["model", "explainer"], "dataset")[
    graphs
]

# %% tags=["hide-input"]
cells = ["explainer", "model", "dataset"]
gap = (accuracy.groupby(cells).value.mean() - theirs.groupby(cells).value.mean()).dropna()
misses = pd.DataFrame(
    {"cells": gap.notna(), "over 0.05 below": gap < -0.05, "over 0.05 above": gap > 0.05}
)
misses = misses.groupby("explainer").sum().loc[methods]
misses

# %% [markdown]
# DnX and FastDnX are never far below the poster. Two baselines sometimes are, and sometimes as far above.
# PGExplainer is PyG's own, and PGM-Explainer's test of dependence equals SciPy's. Both depend on the black
# box, whose settings are ours: between three seeds of one GCN they move by about as much.
#
# Here is one black box again, with the spread, the number of nodes and the controls. `model-free`
# ranks nodes by their entry in $S^3$, and `random-weights` is FastDnX on an untrained model.

# %% tags=["hide-input"]
own = widest(released[released.model == model])
controls = ["model-free", "random-weights", "lowest-numbered", "random"]
detail = table(own, "accuracy").reindex(methods + controls).dropna(how="all")
detail.loc["nodes"] = own.query("explainer == 'fastdnx'").groupby("dataset").n.max().astype(str)
detail

# %% [markdown]
# Neither control knows anything about the model, and both match FastDnX. A motif is a node's nearest
# surroundings, and $S^3$ already ranks those first. [Two harder tasks](controls.ipynb) do separate the
# methods from the controls.
#
# Our own generators draw new graphs by the same recipes.

# %% tags=["hide-input"]
table(widest(generated[generated.model == model]), "accuracy").reindex(methods + controls).dropna(
    how="all"
)

# %% [markdown]
# ## Why they are easy (Figure 2)
#
# The authors point out that a node's degree nearly gives away whether it is in a motif.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Degree distributions of motif and base nodes in six graphs. On the four BA graphs they barely overlap; on the two trees they do."}}
degrees = released.query("metric == 'degree_count' and model == 'gcn' and seed == 0")
_, axes = plt.subplots(2, 3, figsize=(9, 4.6), sharey=True)
for name, ax in zip(graphs, axes.flat):
    part = degrees[degrees.dataset == name].assign(degree=lambda frame: frame.degree.clip(upper=12))
    sns.histplot(
        part,
        x="degree",
        weights="value",
        hue="group",
        discrete=True,
        stat="probability",
        common_norm=False,
        multiple="dodge",
        legend=name == graphs[-1],
        ax=ax,
    )
    ax.set(
        title=name,
        xlabel="Degree, up to 12 or more" if name in graphs[3:] else "",
        ylabel="Share of the group",
        xticks=range(2, 13, 2),
    )

# %% [markdown]
# ## Bitcoin (Table 1)
#
# Precision among the best 3, 4 and 5 nodes. The three baselines choose among direct neighbours, so
# `random-neighbours` is their control.

# %% tags=["hide-input"]
bitcoin = (
    widest(rows[rows.dataset.str.startswith("bitcoin")])
    .query("metric == 'precision'")
    .astype({"k": int})
)
default = bitcoin[bitcoin.ridge.isna()]
trust = beside(default, poster[poster.source == "Table 1"], "explainer", ["dataset", "k"])
by_seed = default.groupby(["explainer", "dataset", "k"]).value.std()
print("Explained nodes:", default.groupby("dataset").n.max().to_dict())
print(f"Largest standard deviation of FastDnX over the seeds: {by_seed['fastdnx'].max():.3f}")
trust.loc[[*methods, "model-free", "random-neighbours", "random"]]

# %% [markdown]
# We fall well short of the poster here, and looked for a fault of ours. The graphs, labels and features
# equal the released ones, and FastDnX equals its dense formula. Two things do matter, shown below at the
# best 3 nodes.
#
# - *The node itself* is in its own ground truth, so ranking it first wins a free hit. One of the
#   authors' two versions of FastDnX gives it the sum of all scores. We follow the poster's formula,
#   which often leaves it out.
# - *The surrogate's penalty.* These features are nearly collinear, so fits that agree about equally with
#   the model can credit different neighbours. We keep the default, since only the ground truth favours
#   a stronger one.
#
# Together they bring FastDnX within 0.05 of the poster. But the free hit lifts random neighbours nearly as
# far. With two classes our DnX ranks as FastDnX does; the published one may have gained from choosing its
# iterate by the ground truth.

# %% tags=["hide-input"]
trusting = widest(rows[rows.dataset.str.startswith("bitcoin")]).query("k == 3 and seed == 0")
trusting = trusting.replace({"precision": "as ranked", "precision_itself_first": "itself first"})
penalty = trusting.ridge.fillna(1e-7).map("fastdnx, penalty {:.0e}".format)
trusting = trusting.assign(
    explainer=trusting.explainer.mask(trusting.explainer == "fastdnx", penalty)
)
causes = trusting.query(
    "metric in ('as ranked', 'itself first') and explainer.str.match('fastdnx|random-neighbours')"
).pivot_table("value", "explainer", ["dataset", "metric"])
causes.round(3)

# %% [markdown]
# ## Time (Figure 1)
#
# Seconds for each node on one core, with distillation or training shared among all the nodes. PGExplainer
# trains on the sample alone, and PGM-Explainer draws one set of samples for all nodes. These are single
# timings, so read only their orders of magnitude; [Speed and scale](speed.ipynb) has a careful one.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Seconds per node on a logarithmic axis. FastDnX and DnX are orders of magnitude quicker than GNNExplainer and PGExplainer."}}
times = released.query(
    "metric == 'seconds_per_node' and model == @model and explainer in @methods and seed == 0"
)
_, ax = plt.subplots(figsize=(8.5, 3.4))
sns.barplot(
    times,
    x="dataset",
    y="value",
    hue="explainer",
    order=graphs,
    hue_order=methods,
    errorbar=None,
    ax=ax,
)
ax.set(yscale="log", xlabel="", ylabel="Seconds for each node")
sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1), title=None)
seconds = times.pivot_table("value", "explainer", "dataset")
(seconds / seconds.loc["fastdnx"]).round().astype(int).rename_axis("times FastDnX")

# %% [markdown]
# ## Distillation
#
# How often the surrogate gives its model's label, by what it reads. The control always names the
# model's commonest label.

# %% tags=["hide-input"]
mine = released[released.model == model]
pd.concat(
    {
        "test accuracy": table(mine.query("classifier == 'model'"), "label_accuracy", "classifier"),
        "agreement": table(mine, "agreement", "reads"),
        "control": table(mine.query("reads == 'degree'"), "majority", "metric"),
    }
)

# %% [markdown]
# On graphs whose features are constant, a linear surrogate of the model's own features has almost
# nothing to read. The one-hot degrees do the work.
#
# ## Edges and fidelity
#
# The poster mentions these but prints no figures. Both are on the sample of 100 nodes. Edge AUC ranks
# the edges of each neighbourhood against the motif's. Fidelity⁻ is the accuracy lost when only the
# edges among the best k nodes are kept, so lower is better.

# %% tags=["hide-input"]
shown = [*methods, "model-free", "random"]
pd.concat(
    {
        name: table(mine, name).reindex(shown).dropna(how="all")
        for name in ("edge_auc", "fidelity_minus")
    }
)

# %% tags=["remove-cell"]
ours = accuracy.query("model == 'gcn'").pivot_table("value", "dataset", "explainer")
stated = theirs.query("model == 'gcn' and explainer == 'fastdnx'").set_index("dataset").value
assert ((ours.fastdnx - stated).abs() < 0.03).all()
assert (ours[["model-free", "random-weights"]].min(axis=1) > ours.fastdnx - 0.01).all()
top = default.pivot_table("value", ["dataset", "k"], "explainer")
assert (top.fastdnx < top["random-neighbours"]).all()
assert not misses.loc[["fastdnx", "dnx", "gnnexplainer"], "over 0.05 below"].any()
hit = causes.xs("itself first", axis=1, level="metric")
printed = poster.query("source == 'Table 1' and explainer == 'fastdnx' and k == 3")
assert (hit.loc["fastdnx, penalty 1e-04"] > printed.set_index("dataset").value - 0.05).all()
assert (hit.loc["random-neighbours"] > hit.loc["fastdnx, penalty 1e-04"] - 0.02).all()
assert (seconds.loc["gnnexplainer"] > 1000 * seconds.loc["fastdnx"]).all()

# %% [markdown]
# ## A sweep to try
#
# ```bash
# papermill benchmarks/dnx.ipynb out.ipynb -p dataset tree-grids -p explainers fastdnx,dnx -p hops 4
# ```
#
# ## Exercise
#
# On how many of the six released graphs does FastDnX beat the model-free control by a point?

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
means = own.query("metric == 'accuracy'").pivot_table("value", "dataset", "explainer")
print(int((means.fastdnx > means["model-free"] + 0.01).sum()))

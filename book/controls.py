# %% [markdown]
# # What the benchmarks measure
#
# An explainer finds most of a planted motif. Has it learned anything about the model?
#
# Only if something that ignores the model does worse. A **control** is such a something. This page
# shows which benchmarks the controls solve, and then ranks the explainers on two that they cannot.

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import GCNConv

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"dataset": "sg-wheel", "signal": 0.0, "epochs": 2}
dataset = "sg-house"  # or "sg-diamond", "sg-wheel"
signal = 1.0  # how far the features of the motif's nodes are shifted
epochs = 10  # for the classifier

# %% [markdown]
# ## A suspiciously good score
#
# In this dataset the motif's nodes have unusual features. The voter does well, until we look at the
# rest of the table.

# %% tags=["nbval-ignore-output"]
data = cx.datasets.load(dataset, signal=signal)
audit = cx.audit(cx.fit_voter(data, epochs=epochs, explainer_epochs=5), data)
audit.drop(columns="balanced_accuracy").round(2).astype(object).fillna("")

# %% [markdown]
# | If this row matches the system's | Then |
# | --- | --- |
# | all edges removed | The system does not read the edges. |
# | edge-free model | The task does not need edges. This control has a radius of $k - \lambda$ with no voting. |
# | random weights | The explanation does not depend on what the model learned. |
# | lowest-numbered edges, or a gap to "node order shuffled" | The node numbers give the answer away. |
# | model-free S^3 | The graph's shape gives the answer away. |
# | duplicates across splits (above 0) | Test graphs were seen in training. |
#
# ## The usual benchmarks
#
# The rest of the page draws on the rows that ship with the package: means over three seeds, on
# whole test splits. First the graph-level datasets, with an ordinary GCN and PGExplainer.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Label and explanation accuracy of an ordinary GCN with PGExplainer beside its controls, for each dataset. Only on decoy is the GCN far ahead of every control in both panels."}}
rows = cx.benchmark.results("xgnncert").query("not voting and model == 'gcn'")
audited = rows[rows.control.notna()].replace({"model and explainer": "GCN and PGExplainer"})
order = [
    "sg-house",
    "sg-diamond",
    "sg-wheel",
    "sg-house-released",
    "sg-diamond-released",
    "sg-wheel-released",
]
order += ["benzene", "fc-published", "fluoride-carbonyl", "mutagenicity", "decoy"]
panels = {
    "audit_balanced_accuracy": (
        "Balanced label accuracy",
        ["edge-free model", "all edges removed"],
    ),
    "audit_explanation_accuracy": (
        "Explanation accuracy",
        [
            "edge-free model",
            "random weights",
            "lowest-numbered edges",
            "model-free S^3",
            "random edges",
        ],
    ),
}

_, axes = plt.subplots(1, 2, figsize=(10, 5.2), sharey=True)
series = dict.fromkeys(
    ["GCN and PGExplainer", *(name for _, names in panels.values() for name in names)]
)
scores = {}
for (metric, (title, names)), ax in zip(panels.items(), axes):
    part = audited[audited.metric == metric].pivot_table("value", "dataset", "control")
    scores[metric] = part = part.reindex(order)[["GCN and PGExplainer", *names]].dropna(how="all")
    sns.scatterplot(
        part.stack().rename("value").reset_index(),
        x="value",
        y="dataset",
        hue="control",
        style="control",
        palette=dict(zip(series, cx.plot.PALETTE)),
        markers=dict(zip(series, "oXs^DPv")),
        s=70,
        ax=ax,
    )
    ax.set(xlabel=title, ylabel="")
    ax.grid(axis="y")
    sns.move_legend(ax, "lower center", bbox_to_anchor=(0.5, 1), ncols=2, title=None)

# %% [markdown]
# On our `sg-` generators the edge-free model does as well as the GCN, because the features mark the
# motif; `signal=0` removes that. On the released SG files, the lowest-numbered edges beat PGExplainer. On
# the molecules the GCN does use the edges. But on all except Benzene, ranking bonds by $S^3$, with no
# model, beats PGExplainer. And on Benzene, PGExplainer keeps over half of its lead on chance when the
# model has random weights.
#
# The node-level benchmarks are easier still. On all six of the DnX graphs,
# [ranking nodes by $S^3$](reproduce_dnx.ipynb) does about as well as FastDnX, with no model at all.
#
# ## A graph task that needs the edges
#
# In `decoy`, every graph has the same features and the same degrees. Eight hubs each have four
# coloured neighbours, and class 1 has one hub whose neighbours all differ. The other seven are decoys.

# %% tags=["hide-input"] mystnb={"image": {"alt": "A decoy graph. Hubs are marked H and other nodes by a letter for their colour. The four edges of the one hub that sees A, B, C and D are orange."}}
graph = next(graph for graph in cx.datasets.load("decoy", size=20).train if graph.y == 1)
letters = ["ABCDH"[kind] for kind in graph.x.argmax(1)]
ax = cx.plot.draw_graph(
    graph, cx.metrics.true_edges(graph), labels=letters, ax=plt.subplots(figsize=(5.5, 4))[1]
)

# %% tags=["hide-input"]
decoy = rows[rows.dataset == "decoy"]
decoy = decoy.assign(
    explainer=decoy.explainer.mask(decoy.explainer_epochs == 40, decoy.explainer + ", 40 epochs")
)
voted = (
    cx.benchmark.results("xgnncert")
    .query("dataset == 'decoy' and voting")
    .assign(explainer="XGNNCert with pgexplainer")
)
explainers = pd.concat([decoy, voted]).query("metric == 'explanation_accuracy'")
checks = decoy.query(
    "metric == 'audit_explanation_accuracy' and control not in ('model and explainer', 'node order shuffled')"
)
checks = checks.assign(explainer="control: " + checks.control)
ranking = (
    pd.concat([explainers, checks])
    .groupby("explainer")
    .agg(
        accuracy=("value", "mean"),
        sd=("value", "std"),
        seeds=("value", "size"),
        graphs=("n", "max"),
    )
)
print("Label accuracy:", scores["audit_balanced_accuracy"].loc["decoy"].round(2).to_dict())
ranking.sort_values("accuracy", ascending=False).round(2)

# %% [markdown]
# The ordinary GCN solves the task, and the controls that ignore the model stay at one eighth. Occlusion
# and PGExplainer find the hub. XGNNCert's voter cannot, since no voter sees a hub's four edges together,
# and neither can FastDnX, since "all four differ" is not linear. With random weights, the trained
# PGExplainer keeps some of its lead, so that control is not quite at chance.
#
# How can a method score *below* chance? A hub that sees every colour once is exactly the average hub.
# So a score that is nearly linear in the neighbours' colours puts it in the middle, whichever way up it
# is, and never first. That fits GSAT, ReFine and V-InfoR, which on most seeds almost never pick the hub.
# Training them four times as long, for 40 epochs, helps on one seed of the three at best.
#
# ## A node task that needs the model
#
# In `plurality`, each node shows one of eight colours, and its class is the commonest colour among its
# neighbours. All nodes have one degree, and each is evidence for some neighbours and not for others.

# %% tags=["hide-input"]
nodes = cx.benchmark.results("dnx").query("dataset == 'plurality'")
print(
    "Label accuracy:",
    nodes.query("metric == 'label_accuracy'").groupby("classifier").value.mean().round(2).to_dict(),
)
found = nodes.query("metric == 'precision' and scope == 'sample'").groupby("explainer")
node_ranking = found.agg(
    precision=("value", "mean"), sd=("value", "std"), seeds=("value", "size"), nodes=("n", "max")
)
node_ranking.sort_values("precision", ascending=False).round(2)

# %% [markdown]
# Here the linear surrogate is the right tool, and DnX and FastDnX are far ahead of every control.
# [NodeCert](nodecert.ipynb) is also measured on this graph.
#
# The three baselines are no better than the controls. For GNNExplainer, the cause lies in its soft mask.
# That starts near one half, and so halves every message. A GCN with batch normalisation has never seen
# such input, and the mask learns to repair the damage rather than to find the evidence. Compare a model
# that simply counts colours.

# %% tags=["nbval-ignore-output"]
plurality = cx.datasets.load_nodes("plurality")
counter = GCNConv(8, 8, bias=False)
counter.lin.weight.data = 40 * torch.eye(8)
models = {
    "batch normalisation": cx.nodes.black_box("gcn", plurality, num_layers=1),
    "counts colours": counter,
}


def diagnose(model):
    before = cx.nodes.predict(model, plurality).argmax(1)
    found = cx.nodes.GNNExplainer(model, plurality, hops=1).explain(range(8))
    half = torch.full((plurality.num_edges,), 0.5)
    set_masks(model, half, plurality.edge_index, apply_sigmoid=False)
    after = cx.nodes.predict(model, plurality).argmax(1)
    clear_masks(model)
    return {
        "label accuracy": cx.nodes.accuracy(model, plurality),
        "same label with halved messages": float((before == after).float().mean()),
        "GNNExplainer's precision": cx.nodes.precision(found, plurality),
    }


diagnosis = pd.DataFrame({name: diagnose(model) for name, model in models.items()})
diagnosis.round(2)

# %% tags=["remove-cell"]
assert (diagnosis.iloc[0] > 0.9).all() and (diagnosis["counts colours"] > 0.7).all()
assert (diagnosis["batch normalisation"].iloc[1:] < 0.55).all()
labels, edges = scores.values()
generated, released = order[:3], order[3:6]
assert (labels.loc[generated].diff(axis=1)["edge-free model"] > -0.03).all()
assert (
    edges.loc[released, "lowest-numbered edges"] > edges.loc[released, "GCN and PGExplainer"]
).all()
assert (edges["model-free S^3"] > edges["GCN and PGExplainer"])[order[7:10]].all()
lead = edges.loc["benzene"] - edges.loc["benzene", "random edges"]
assert lead["random weights"] > lead["GCN and PGExplainer"] / 2
assert labels.loc["decoy"].iloc[0] > 0.9 and (labels.loc["decoy"].iloc[1:] < 0.55).all()
assert (ranking.accuracy[["occlusion", "pgexplainer"]] > 0.8).all()
assert (ranking.accuracy[["XGNNCert with pgexplainer", "fastdnx", "refine", "vinfor"]] < 0.2).all()
assert set(node_ranking.index[node_ranking.precision > 0.45]) == {"dnx", "fastdnx"}
if (dataset, signal, epochs) == ("sg-house", 1.0, 10):
    assert audit.accuracy["edge-free model"] > audit.accuracy["voter"] - 0.05 > 0.78
    assert (
        audit.explanation_accuracy["edge-free model"] > audit.explanation_accuracy["voter"] - 0.05
    )

# %% [markdown]
# ## Limits
#
# A ground truth says what decides the label, not what a model uses. A faithful explanation of a model
# that found a shortcut scores badly here, and should. Our two tasks remove the shortcuts that we
# thought of; they are small and synthetic, and others may remain.
#
# ## A sweep to try
#
# What is left of the voter when the features reveal nothing?
#
# ```bash
# for s in 0.0 0.5 1.0; do papermill book/controls.ipynb controls-$s.ipynb -p signal $s; done
# ```
#
# ## Exercise
#
# On which datasets are test graphs copies of training graphs?

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
copies = audited.query("control == 'duplicates across splits'").groupby("dataset").value.mean()
copies[copies > 0].round(2).to_dict()

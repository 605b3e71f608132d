# %% [markdown]
# # Distill n' Explain: one cell of the grid
#
# Train one black box on one graph, distil it, and score each explainer beside the controls.
#
# Every explainer is scored on one seeded sample of nodes (`scope="sample"`). All but GNNExplainer
# and PGExplainer are also scored on every explained node (`scope="all"`). Times are per node of
# the whole task: set-up, such as distillation or training, is shared among all explained nodes.

# %%
import pkgutil
import time
import warnings
from dataclasses import replace

import torch

import certexplain as cx

# %% tags=["parameters"]
dataset = "ba-house"  # a name in cx.datasets.nodes.NODE_DATASETS
model = "gcn"  # gcn, arma, gated or gin
explainers = "fastdnx,dnx,gnnexplainer,pgexplainer,pgmexplainer"  # or your own "module:name"
features = "degree"  # what the surrogate reads: degree or model
ridge = None  # the surrogate's penalty; None is the default of cx.distill
hops = 3  # the model's layers, and the surrogate's
epochs = 400  # of the model's training
sample = 100  # nodes for the slow explainers, edge AUC and fidelity
seed = 0  # draws the graph, the model, the sample and the explainers

# %%
run = cx.benchmark.Run(
    globals(),
    dataset=list(cx.datasets.nodes.NODE_DATASETS),
    model=list(cx.nodes.models.ARCHITECTURES),
    explainers=lambda names: all(
        name in ("fastdnx", "dnx", "gnnexplainer", "pgexplainer", "pgmexplainer")
        or (":" in name and callable(pkgutil.resolve_name(name)))
        for name in str(names).split(",")
    ),
    features=["degree", "model"],
    ridge=lambda ridge: ridge is None or ridge >= 0,
    hops=range(1, 6),
    epochs=range(1, 100_001),
    sample=range(1, 1_000_001),
    seed=range(2**31),
)

# %% [markdown]
# ## The graph and the black box

# %%
graph = cx.datasets.load_nodes(dataset, seed).to(run.device)
order = torch.randperm(len(graph.explained), generator=torch.Generator().manual_seed(seed))
scopes = {"sample": graph.explained[order[:sample]], "all": graph.explained}
bitcoin = dataset.startswith("bitcoin")

degree = graph.edge_index[0].bincount(minlength=graph.num_nodes)
explained = torch.isin(torch.arange(graph.num_nodes, device=run.device), graph.explained)
if dataset.startswith(("ba-", "tree-")):
    for group, mask in (("motif", explained), ("base", ~explained)):
        for value, count in zip(*degree[mask].unique(return_counts=True)):
            run.record("degree_count", count, n=mask.sum(), group=group, degree=value)

# %%
classes = int(graph.y.max()) + 1
teacher = cx.nodes.NodeClassifier(model, graph.num_features, 20, classes, hops, seed).to(run.device)
cx.benchmark.cached(teacher, cx.nodes.train, teacher, graph, epochs=epochs, seed=seed)
teacher = teacher.eval()

# %% [markdown]
# ## Distillation, and the controls on the labels


# %%
def timed(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    if run.device.type == "cuda":
        torch.cuda.synchronize()
    return result, time.perf_counter() - start


def distill(network, kind=features):
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # recorded instead
        return cx.distill(network, graph, hops, features=kind, ridge=ridge)


for kind in ("degree", "model"):
    report = distill(teacher, kind).report
    for metric in ("agreement", "majority", "kl", "error", "max_error", "informative", "converged"):
        run.record(metric, getattr(report, metric), n=report.count, reads=kind)

table = cx.nodes.audit(cx.FastDnX(distill(teacher)), graph, nodes=scopes["sample"], seed=seed)
for control, value in table["accuracy"].dropna().items():
    name = "model" if control == "model and explainer" else control
    run.record("label_accuracy", value, n=graph.test_mask.sum(), classifier=name)

# %% [markdown]
# ## The explainers
#
# Your own is called with the model, the graph and the hops, and returns a
# `cx.nodes.NodeExplainer`. On Bitcoin the three baselines choose among a node's neighbours only, as
# PGM-Explainer's own code does. That favours them: `random-neighbours` is their control.

# %%
untrained = cx.nodes.NodeClassifier(model, graph.num_features, 20, classes, hops, seed)
reach = 1 if bitcoin else hops
methods = {
    "fastdnx": lambda: cx.FastDnX(distill(teacher)),
    "dnx": lambda: cx.DnX(distill(teacher)),
    "gnnexplainer": lambda: cx.nodes.GNNExplainer(teacher, graph, reach, seed=seed),
    "pgexplainer": lambda: cx.nodes.PGExplainer(teacher, graph, reach, seed=seed).fit(
        scopes["sample"]
    ),
    "pgmexplainer": lambda: cx.nodes.PGMExplainer(
        teacher,
        graph,
        reach,
        threshold=0.05 if "grids" in dataset else 0.1,
        seed=seed,
    ),
}
controls = {
    "model-free": lambda: cx.nodes.Proximity(graph, hops),
    "random": lambda: cx.nodes.Random(graph, hops, seed),
    "random-neighbours": lambda: cx.nodes.Random(graph, 1, seed),
    "lowest-numbered": lambda: cx.nodes.LowestNumbered(graph, hops),
    "random-weights": lambda: cx.FastDnX(distill(untrained.to(run.device))),
}


def build(name):
    if ":" in name:
        return pkgutil.resolve_name(name)(teacher, graph, hops)
    return (methods | controls)[name]()


def itself_first(result):
    """On Bitcoin a node is in its own ground truth, so ranking it first wins a free hit."""
    rows = result.scores
    values = rows.values.masked_fill(rows.ids == result.nodes[rows.owner], torch.inf)
    return replace(result, scores=rows.with_values(values))


# %%
for name in [*explainers.split(","), *controls]:
    explainer, set_up = timed(build, name)
    slow = isinstance(explainer, cx.nodes.EdgeExplainer)
    for scope in ["sample"] if slow else scopes:
        result, seconds = timed(explainer.explain, scopes[scope])
        labels = {"n": len(result), "explainer": name, "scope": scope}
        for k in (3, 4, 5) if bitcoin else (graph.k,):
            run.record("accuracy", cx.nodes.top_k_accuracy(result, graph, k), k=k, **labels)
            run.record("precision", cx.nodes.precision(result, graph, k), k=k, **labels)
            if bitcoin:
                score = cx.nodes.precision(itself_first(result), graph, k)
                run.record("precision_itself_first", score, k=k, **labels)
        run.record("collapsed", result.collapsed.float().mean(), **labels)
        if scope == "sample":
            if dataset.startswith(("ba-", "tree-")) and explainer.hops > 1:
                run.record("edge_auc", cx.nodes.edge_auc(result, graph), **labels)
            loss = cx.nodes.fidelity(result, teacher, graph, graph.k, labels=graph.y)
            run.record("fidelity_minus", loss.minus, k=graph.k, **labels)
            run.record("fidelity_plus", loss.plus, k=graph.k, **labels)
    run.record("set_up_seconds", set_up, **labels)
    run.record("seconds_per_node", set_up / len(graph.explained) + seconds / len(result), **labels)

# %%
run.table()

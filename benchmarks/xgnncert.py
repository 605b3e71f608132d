# %% [markdown]
# # XGNNCert: accuracy and radii
#
# One run trains a classifier and an explainer, and scores them on a dataset's whole test split.
# With `voting` it certifies under both threat models. Without, it scores the ordinary model and
# explainer, which are the paper's "Orig." columns.

# %%
import torch

import certexplain as cx
from certexplain.graphs import class_labels


class OriginalPGExplainer(cx.explainers.PGExplainer):
    def __init__(self, model):
        super().__init__(model, per_class=False)


# %% tags=["parameters"]
dataset = "nci-benzene"  # a name, a file or "module:function"
model = "gcn"  # "gin", "sage", or "module:Class"
explainer = "pgexplainer"  # a name in cx.EXPLAINERS, "pgexplainer-original", or "module:Class"
voting = True  # False for the ordinary model and explainer
T = 70  # voters
p = 0.3  # share of the buckets that pad each voter
gamma = 0.3  # share of its edges for which a voter votes
hash = "md5"  # "sha1" or "sha256"
audit = False  # whether to score the controls too
exact = 0  # test graphs on which to find the true radii too
hidden = 128  # width of the classifier
epochs = 30  # for the classifier
explainer_epochs = 10  # for each restart of the explainer
seed = 0  # fixes the split, the training and the padding

# %%
run = cx.benchmark.Run(
    globals(),
    dataset=cx.datasets.find_loader,
    model=cx.models.ARCHITECTURES,
    explainer=cx.EXPLAINERS | {"pgexplainer-original": OriginalPGExplainer},
    voting=bool,
    T=range(1, 1001),
    p=lambda p: 0 <= p < 1,
    gamma=lambda gamma: 0 < gamma <= 1,
    hash=["md5", "sha1", "sha256"],
    audit=bool,
    exact=range(10**6),
    hidden=range(1, 4097),
    epochs=range(1, 10**4),
    explainer_epochs=range(1, 10**4),
    seed=range(2**32),
)

# %%
data = cx.datasets.load(dataset, seed=seed)
parts = data, run["model"], run["explainer"]
options = dict(epochs=epochs, explainer_epochs=explainer_epochs, hidden=hidden, seed=seed)
options |= dict(device=run.device, cache=cx.benchmark.cached)
if voting:
    system = cx.fit_voter(*parts, num_subgraphs=T, p=p, gamma=gamma, hash=hash, **options)
    results = system.certify(data.test, data.k, "spare-explanation")
else:
    system = cx.fit_ordinary(*parts, **options)
    results = system.explain(data.test, data.k)

# %% [markdown]
# Explanation accuracy is averaged over the graphs that have a ground truth. An explanation is of
# the predicted label, so it is also given for those of them that were labelled correctly.

# %%
labels, count = class_labels(data.test), len(data.test)
shares = cx.metrics.explanation_accuracy(results, mean=False)
known = ~shares.isnan()
right = known & (results.label == labels)
majority = class_labels(data.train).mode().values
run.record("accuracy", cx.metrics.accuracy(results.label, labels), n=count)
run.record("balanced_accuracy", cx.metrics.balanced_accuracy(results.label, labels), n=count)
run.record("majority_accuracy", cx.metrics.accuracy(majority, labels), n=count)
if known.any():
    run.record("explanation_accuracy", shares[known].mean(), n=known.sum())
    run.record("chance_accuracy", cx.metrics.chance_accuracy(data.test), n=known.sum())
if right.any():
    run.record("explanation_accuracy_if_right", shares[right].mean(), n=right.sum())

graphs = data.train + data.val + data.test
sizes = torch.tensor([[graph.num_nodes, graph.num_edges / 2] for graph in graphs])
run.record("mean_nodes", sizes[:, 0].mean(), n=len(graphs))
run.record("mean_edges", sizes[:, 1].mean(), n=len(graphs))


# %% [markdown]
# `lam` is 0 for the label. Exact radii can be infinite, so `capped_radius` counts each as 12 at
# most, and gives the theorem's radii on the same graphs.


# %%
def record_radii(metric, certificates, cap=torch.inf):
    radii = torch.cat([certificates.label_radius[:, None], certificates.radius], 1).double()
    for lam, column in enumerate(radii.T):
        if len(column := column[column >= 0].clamp(max=cap)):
            labels = dict(threat=certificates.threat, bound=certificates.bound, lam=lam)
            run.record(metric, column.mean(), n=len(column), **labels)


if voting:
    record_radii("radius", results)
    record_radii("radius", system.certify(data.test, data.k, "any"))
    bare = system.predict(cx.controls.without_edges(data.test))
    run.record("same_without_edges", cx.metrics.accuracy(bare, results.label), n=count)
if voting and exact:
    for threat in ("spare-explanation", "any"):
        for bound in ("theorem", "exact"):
            record_radii(
                "capped_radius", system.certify(data.test[:exact], data.k, threat, bound), 12
            )
if audit:
    for (control, metric), value in cx.audit(system, data, seed=seed).stack().dropna().items():
        n = known.sum() if metric == "explanation_accuracy" else count
        run.record(f"audit_{metric}", value, n=n, control=control)

# %%
run.table()

# %% [markdown]
# # Comparing base explainers
#
# XGNNCert certifies the vote of any edge scorer. Does it matter which one votes? This chapter fits
# four learned explainers to the same models. It compares what they find alone, what they find
# under voting, and the radii that they earn.

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from torch.distributions import Bernoulli, kl_divergence

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"dataset": "sg-wheel", "model": "sage", "epochs": 2, "explainer_epochs": 1, "num_subgraphs": 20}
dataset = "sg-house"  # any dataset with ground-truth explanations
model = "gcn"  # or "gin" or "sage"
epochs = 20  # for each classifier
explainer_epochs = 8  # for each explainer
num_subgraphs = 70  # T, the number of voters
seed = 0  # fixes the weights, the batches and the padding

# %% [markdown]
# ## What there is to find
#
# Each graph of class 1 in the default dataset holds a house: a square with a roof. Those edges
# are the ground truth. No explainer sees them while it trains.

# %% mystnb={"image": {"alt": "A small graph whose ground-truth motif is marked in orange."}}
data = cx.datasets.load(dataset)
graphs = [graph for graph in data.test if cx.metrics.true_edges(graph).numel()][:100]
ax = cx.plot.draw_graph(graphs[0], cx.metrics.true_edges(graphs[0]), title="ground truth")

# %% [markdown]
# ## One idea, four losses
#
# All four methods give each edge a logit $\omega$. In training they draw a soft mask
#
# $$m = \sigma\left(\frac{\omega + \ln u - \ln(1 - u)}{\tau}\right), \qquad u \sim U(0, 1),$$
#
# and scale the model's messages by it. The loss asks the frozen model $f$ to keep its answer under
# that mask. A mask of ones would do so and explain nothing, so each method adds a term against it.
#
# | Method | Scores an edge from | Its own term |
# | --- | --- | --- |
# | PGExplainer {cite:p}`luo2020pgexplainer` | the model's embeddings of its two ends | the mask's size and entropy |
# | GSAT {cite:p}`miao2022gsat` | the same, normalised over the graph's edges | $\mathrm{KL}(m \,\Vert\, r)$, with $r$ falling from 0.9 to 0.7 |
# | ReFine {cite:p}`wang2021refine` | raw features, through one small GNN per class | a contrast between the classes' best subgraphs |
# | V-InfoR {cite:p}`wang2023vinfor` | the codes of a variational graph autoencoder | the autoencoder's loss, and $\mathrm{KL}(m \,\Vert\, 0.5)$ |
#
# The divergence compares a mask entry with a coin of bias $r$:
#
# $$\mathrm{KL}(m \,\Vert\, r) = m \ln\frac{m}{r} + (1 - m) \ln\frac{1 - m}{1 - r}.$$
#
# It is zero at $m = r$, and $\ln(1 / r)$ for an edge that is always kept. The picture shows how
# this differs from a size penalty.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Three penalties against the mask value. Size rises in a line from zero. The two divergences are bowls with their lowest points at 0.5 and 0.7."}}
m = torch.linspace(0, 1, 101)
penalties = {"size (PGExplainer)": m}
for name, r in {"V-InfoR": 0.5, "GSAT": 0.7}.items():
    penalties[f"KL from {r} ({name})"] = kl_divergence(Bernoulli(m), Bernoulli(torch.tensor(r)))
ax = sns.lineplot(pd.DataFrame(penalties, index=m.numpy()))
ax = ax.set(xlabel="Mask entry $m$", ylabel="Penalty, before its weight")

# %% [markdown]
# A size penalty pushes an idle edge to 0. A divergence leaves it to chance, and only the edges
# that the model needs are worth raising above the coin. Either way, an explanation uses just the
# *order* of the logits. Once trained, none of the four samples anything, because a certificate
# needs the same answer every time.
#
# ## Fit all four
#
# We train two classifiers: an ordinary one, and one that also sees hybrid subgraphs and so can
# vote.

# %%
partition = cx.Partition(num_subgraphs, seed=seed)
classifiers = {}
for use, voters in {"alone": None, "voting": partition}.items():
    torch.manual_seed(seed)
    classifiers[use] = cx.models.ARCHITECTURES[model](data.num_features, 32, data.num_classes)
    cx.models.train(
        classifiers[use],
        data.train,
        data.val,
        partition=voters,
        epochs=epochs,
        batch_size=64,
        seed=seed,
    )

# %% [markdown]
# Every explainer has the same `fit`. It keeps the epoch with the best *fidelity* on validation
# graphs: the model's confidence on the best $k$ edges alone, less its confidence with those edges
# deleted.

# %%
methods = {
    "PGExplainer": cx.explainers.PGExplainer,
    "GSAT": cx.explainers.GSAT,
    "ReFine": cx.explainers.ReFine,
    "V-InfoR": cx.explainers.VInfoR,
}
options = dict(val=data.val, k=data.k, restarts=1, batch_size=64, seed=seed)
explainers = {
    (use, name): method(classifier).fit(data.train, explainer_epochs, **options)
    for use, classifier in classifiers.items()
    for name, method in methods.items()
}

# %% [markdown]
# An explainer is any callable that scores edges, so a control can join in. This one ignores the
# model and prefers the edges between low-numbered nodes.

# %%
explainers |= {(use, "lowest-numbered"): cx.controls.lowest_numbered for use in classifiers}
found = {}
for (use, name), explainer in explainers.items():
    if use == "alone":
        found[use, name] = cx.Ordinary(classifiers[use], explainer).explain(graphs, data.k)
    else:
        voter = cx.XGNNCert(classifiers[use], explainer, num_subgraphs, seed=seed)
        found[use, name] = voter.certify(graphs, data.k, threat="spare-explanation")

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "The same graph four times, each with one method's explanation in orange. The explanations share some edges and differ in others."}}
figure, axes = plt.subplots(1, 4, figsize=(10, 2.8))
for name, ax in zip(methods, axes):
    cx.plot.draw_graph(graphs[0], found["alone", name][0].edges, title=name, ax=ax)

# %% [markdown]
# ## What they find
#
# One graph is an anecdote. *Explanation accuracy* is the share of the $k$ chosen edges that lie in
# the ground truth, over many test graphs. The dashed line is what random edges would score.

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "Bars of explanation accuracy for each method, alone and under voting. The four learned methods are above the chance line when alone, and the control is near it."}}
accuracy = pd.concat(
    {key: pd.Series(cx.metrics.explanation_accuracy(c, mean=False)) for key, c in found.items()},
    names=["use", "explainer", "graph"],
).reset_index(name="accuracy")
chance = float(cx.metrics.chance_accuracy(graphs))
ax = sns.barplot(accuracy, x="explainer", y="accuracy", hue="use", errorbar="se")
ax.axhline(chance, color="black", linestyle="--", linewidth=1)
sns.move_legend(ax, "upper right", title=None, ncols=2)
ax = ax.set(xlabel=None, ylabel="Explanation accuracy", ylim=(0, 1))

# %% tags=["nbval-ignore-output"]
means = accuracy.pivot_table("accuracy", "explainer", "use", sort=False)
print(f"{len(graphs)} test graphs; random edges score {chance:.2f}")
means.round(2)

# %% [markdown]
# Alone, each learned method beats both chance and the control. Under voting a scorer meets hybrid
# subgraphs, which are mostly padding and look nothing like the graphs that it trained on. So its
# accuracy alone is no promise of its accuracy as a voter. Compare explainers in the setting in
# which you will use them.
#
# ## What they can certify
#
# The radius depends on how much the voters agree, and not on whether they are right.

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "Mean radius against overlap for five explainers. Every curve falls as more edges must be kept, and the control's curve is among the highest."}}
ax = cx.plot.radius_curve({name: c for (use, name), c in found.items() if use == "voting"})

# %% [markdown]
# The control earns as large a radius as any, since its voters also agree. A certificate says
# that an explanation will not move. It does not say that the explanation is good, so read it
# beside an accuracy or a fidelity.

# %% tags=["remove-cell"]
if (dataset, model, epochs, explainer_epochs, num_subgraphs, seed) == (
    "sg-house",
    "gcn",
    20,
    8,
    70,
    0,
):
    assert (means.alone[list(methods)] > max(chance, means.alone["lowest-numbered"]) + 0.05).all()
    assert (means.alone - means.voting).abs().max() > 0.05
    radii = {name: c.mean_radius().mean() for (use, name), c in found.items() if use == "voting"}
    assert radii["lowest-numbered"] > 0.85 * max(radii.values())

# %% [markdown]
# ## Limits
#
# - This is one seed, with small models and short training. The order of the methods can change
#   with any of these. The [reproduction](reproduce_xgnncert.ipynb) has the full grids.
# - The motif's nodes have shifted features, so a scorer can find it without reading an edge. See
#   [what the benchmarks measure](controls.ipynb).
# - GSAT's authors train the model together with the mask. Here the model is frozen. The scorer is
#   also narrower than theirs, to keep voting quick; `GSAT(model, hidden=...)` widens it.
# - ReFine's contrastive loss has a gradient through both its numerator and its denominator. Its
#   authors' code detaches the numerator.
# - V-InfoR's encoder has linear heads, and its KL term has a weight of 0.01. With ReLU heads the
#   codes collapse to zero, and with a weight of 1 the mask hardly leaves the coin.
# - GSAT and V-InfoR are not told the class. They mark what the model reacts to, whether that is
#   evidence for the label or against it.
# - All four learn through masks on PyG's message passing. For any other model, use
#   `cx.explainers.Occlusion`.
#
# ## A sweep to try
#
# Does the order of the methods survive another architecture?
#
# ```bash
# for model in gcn gin sage; do
#   papermill book/explainers.ipynb explainers-$model.ipynb -p model $model
# done
# ```
#
# ## Exercise
#
# ReFine can fine-tune a copy of its scorer on each graph that it explains. Turn that on with
# `fine_tune_steps=20`, at `fine_tune_lr=0.001` (ten times the default), and explain ten graphs.
# How many edges change? Why is such an explainer
# still fit to certify, and why is it slow to?

# %% tags=["hide-cell", "nbval-ignore-output"] mystnb={"code_prompt_show": "Show the solution"}
classifier = classifiers["alone"]
tuning = cx.explainers.ReFine(classifier, fine_tune_steps=20, fine_tune_lr=0.001)
tuning.fit(data.train, explainer_epochs, **options)
pair = [explainers["alone", "ReFine"], tuning]
table = cx.stability.across_runs(
    lambda run: cx.Ordinary(classifier, pair[run]), graphs[:10], data.k, runs=2
)
print(f"Fine-tuning changes {table.change_rate.mean():.0%} of the edges.")
# The steps have no noise and start from the same weights, so the scores depend on the graph alone.
# Under voting, each of the T hybrid subgraphs takes its own 20 steps.

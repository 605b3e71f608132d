# %% [markdown]
# # Reproducing XGNNCert
#
# Do the figures of {cite:t}`li2025xgnncert` hold when the method is built again from the paper?
#
# This page trains nothing. It sets the published figures beside the rows that ship with the package,
# which came from the grids `xgnncert`, `xgnncert_more`, `stability`, `stability_seeds` and `attacks` in
# `benchmarks/grids`. [Running sweeps](sweeps.ipynb) says how to run them.
#
# | The paper's claim | Verdict | Why |
# | --- | --- | --- |
# | The certificate is sound | Reproduced | Brute force and every attack agree with it. |
# | Voting keeps the label's accuracy | Partly | It is within about 0.05 of the published level, except on FC. But an ordinary GCN is far better on molecules, and a model without edges does as well as the voter. |
# | Voting keeps the explanation's accuracy | Partly | With ReFine it reaches the published level. With PGExplainer on Benzene the voter barely beats chance, and with GSAT it is far below. |
# | Radii of several edits, growing with T | Reproduced | They grow for every explainer and dataset. The one published value is reached on the released file, but not on our larger graphs. |
# | Without padding nothing is certified | Reproduced | Except on graphs with too few other edges to displace an explanation. |
# | $\gamma$ and the hash matter little | Reproduced | They vary about as much as seeds do, but for one run on `sg-house`. |
# | The voter withstands attack far better than V-InfoR | Partly | It loses fewer edges to a strong attack, but by much less than published. |
# | GNNExplainer is unstable | Partly | Its edges change from run to run, but its accuracy hardly does. |
# | Node order matters little | Partly | The mean accuracy is stable. The explanations themselves are not. |

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"threat": "any"}
threat = "spare-explanation"  # for the radii: the paper's threat model, or "any"

# %% [markdown]
# ## Method
#
# The defaults are the paper's: a GCN of three layers of 128, PGExplainer, T = 70, p = $\gamma$ = 0.3
# and MD5. Each run scores a whole test split. A figure with a ± is the mean and standard deviation of three
# seeds; one without is a single seed. A seed fixes the split, the weights and the padding.
#
# We differ from the paper in four known ways. Classifiers train for 30 epochs rather than 1,000, and
# weigh their classes equally. PGExplainer has an output for each class. The `sg-`
# graphs come from [our own generators](datasets.md). And an explanation is always of the predicted
# label.

# %% tags=["hide-input"]
rows = cx.benchmark.results("xgnncert")
paper = cx.benchmark.published("xgnncert")
datasets = ["sg-house", "sg-diamond", "sg-wheel", "benzene", "fc-published"]
defaults = dict(
    model="gcn", explainer="pgexplainer", voting=True, T=70, p=0.3, gamma=0.3, hash="md5", epochs=30
)


def select(metric, *free, **settings):
    """The rows of a metric at the default settings, apart from those named."""
    fixed = {name: value for name, value in (defaults | settings).items() if name not in free}
    return rows[(rows.metric == metric) & (rows[list(fixed)] == pd.Series(fixed)).all(axis=1)]


def spread(values):
    return f"{values.mean():.2f}" + (f" ± {values.std():.2f}" if len(values) > 1 else "")


def by_dataset(frame, names=datasets):
    return frame.groupby("dataset").value.agg(spread).reindex(names)


def published(source, metric, **settings):
    chosen = paper[(paper.source == source) & (paper.metric == metric)]
    return chosen[(chosen[list(settings)] == pd.Series(settings)).all(axis=1)]


def beside(ours, theirs, axis):
    """Each cell holds the measured figure and, in brackets, the published one."""
    ours, theirs = (
        f.pivot_table("value", axis, "dataset").reindex(columns=datasets) for f in (ours, theirs)
    )
    return ours.map("{:.2f}".format) + theirs.reindex(ours.index).map(" ({:.2f})".format).replace(
        " (nan)", ""
    )


# %% [markdown]
# ## The datasets (Table 5)
#
# The paper counts a molecule's bonds in both directions; we count each once.

# %% tags=["hide-input"]
pd.DataFrame(
    {
        "test graphs": select("accuracy", seed=0).set_index("dataset").n,
        "with a ground truth": select("chance_accuracy", seed=0).set_index("dataset").n,
        "nodes": select("mean_nodes", seed=0).set_index("dataset").value.round(1),
        "nodes, paper": published("Table 5", "mean_nodes").set_index("dataset").value,
        "edges": select("mean_edges", seed=0).set_index("dataset").value.round(1),
        "edges, paper": published("Table 5", "mean_edges").set_index("dataset").value,
    }
).loc[datasets]

# %% [markdown]
# ## Accuracy at the defaults
#
# First, the share of test graphs that get the right label.

# %% tags=["hide-input"]
standard = dict(method="xgnncert", model="gcn", T=70)
pd.DataFrame(
    {
        "voter, paper": by_dataset(published("Table 2", "accuracy", **standard)),
        "voter": by_dataset(select("accuracy")),
        "voter, balanced": by_dataset(select("balanced_accuracy")),
        "control: edge-free model": by_dataset(select("audit_accuracy", control="edge-free model")),
        "control: majority class": by_dataset(select("majority_accuracy")),
        "same label with no edges": by_dataset(select("same_without_edges")),
        "ordinary, paper": by_dataset(
            published("Table 2", "accuracy", method="ordinary", model="gcn")
        ),
        "ordinary": by_dataset(select("accuracy", voting=False)),
    }
).T

# %% [markdown]
# The voter keeps its label when every edge is removed, and the edge-free model matches it. So these
# accuracies measure what the node features reveal. On `fc-published` we weigh the classes equally, which
# costs plain accuracy: always naming the majority class would beat both our figure and the paper's. The
# paper's FC has about twice as many positives as the public files, so it may not be the same task.
#
# Next, the share of explanation edges that lie in the ground truth.

# %% tags=["hide-input"]
metric, theirs = (
    "explanation_accuracy",
    published("Table 1", "explanation_accuracy", explainer="pgexplainer"),
)
pd.DataFrame(
    {
        "voter, paper": by_dataset(theirs[theirs["T"] == 70]),
        "voter": by_dataset(select(metric)),
        "voter, where its label is right": by_dataset(select(f"{metric}_if_right")),
        "control: random edges": by_dataset(select("chance_accuracy")),
        "control: edge-free model": by_dataset(
            select(f"audit_{metric}", control="edge-free model")
        ),
        "control: random weights": by_dataset(select(f"audit_{metric}", control="random weights")),
        "ordinary, paper": by_dataset(theirs[theirs.method == "ordinary"]),
        "ordinary": by_dataset(select(metric, voting=False)),
    }
).T

# %% [markdown]
# The voter falls more than 0.05 short of the paper on four datasets. We looked for a fault of ours.
#
# - *The vote?* No. The fast path gives the same certificates as a literal version of the algorithm.
# - *An inverted explainer?* No. Without voting, PGExplainer reaches the paper's level on all but FC.
# - *What is explained?* Largely. When the voter wrongly says "no motif", our explainer argues for that
#   label, and so avoids the motif. Where the label is right, the gap all but closes, except on FC.
# - *Our changes to PGExplainer, or our short training?* No, as the next table shows. On molecules the
#   original scorer does worse, and longer training does not help. The longer run on Benzene is far
#   below chance, so these accuracies are erratic.

# %% tags=["hide-input"]
departures = {
    "as above": select(metric),
    "PGExplainer with one output": select(metric, explainer="pgexplainer-original"),
    "150 epochs, and 20 for the explainer": select(metric, epochs=150),
    "label accuracy, as above": select("accuracy"),
    "label accuracy, 150 epochs": select("accuracy", epochs=150),
}
pd.DataFrame({name: by_dataset(frame) for name, frame in departures.items()}).T

# %% [markdown]
# What we cannot rule out is the data. Our `sg-` graphs are not the paper's, and its FC may differ from
# the public one. A voter that reads only features depends on how those were drawn.
#
# ## Other settings
#
# From here on, a cell holds the measured figure and, in brackets, the published one. The controls
# are those above. T = 0 stands for the ordinary model, without voting.
#
# ### Explainers and T (Table 1)
#
# FastDnX is our addition. It needs no training.


# %% tags=["hide-input"]
def with_ordinary(frame):
    voting = frame.voting if "voting" in frame else frame.method == "xgnncert"
    return frame.assign(T=frame["T"].where(voting, 0).astype(int))


ours = select("explanation_accuracy", "explainer", "T", "voting", seed=0)
ours = ours.query("dataset in @datasets and explainer != 'pgexplainer-original'")
beside(
    with_ordinary(ours),
    with_ordinary(published("Table 1", "explanation_accuracy")),
    ["explainer", "T"],
)

# %% [markdown]
# With voting, ReFine does about as well as published, or better, on all but FC. GSAT is the best explainer of Benzene
# without voting, and far below chance with it. The vote is not at fault, since the literal algorithm
# returns the same bonds. GSAT is not told the class, and marks whatever the model reacts to. A voter's
# model reacts to the atoms that are not carbon, so GSAT marks mostly their bonds, which are never in a
# benzene ring. The GSAT in the paper's released code does not add its KL term to the loss, so the two
# may not be comparable.
#
# ### Classifiers and T (Table 2)

# %% tags=["hide-input"]
ours = select("accuracy", "model", "explainer", "T", "voting", seed=0)
beside(with_ordinary(ours), with_ordinary(published("Table 2", "accuracy")), ["model", "T"])

# %% [markdown]
# The classifier matters little to the vote. The shortfalls are those of the defaults: FC, where we weigh
# the classes equally, and `sg-diamond`, where our ordinary GCN is also below the paper's.
#
# ### Padding, votes and hash (Tables 3, 6 and 7)

# %% tags=["hide-input"]
pd.concat(
    {
        (title, name): beside(
            select(metric, name, seed=0), published(source, metric, varied=name), name
        )
        for title, metric, source, name in [
            ("explanation", "explanation_accuracy", "Table 3", "p"),
            ("explanation", "explanation_accuracy", "Table 3", "gamma"),
            ("explanation", "explanation_accuracy", "Table 3", "hash"),
            ("label", "accuracy", "Table 6", "p"),
            ("label", "accuracy", "Table 7", "hash"),
        ]
    }
).rename_axis([None] * 3)

# %% [markdown]
# At p = 0 the paper's explanations are below chance, while ours are at it or above. An edge then has one
# vote at most, and we always return k real edges, breaking ties by their numbers.
#
# ## Radii (Figures 3 to 11)
#
# The paper gives these as plots, so there are few published numbers to set beside them. Each row of
# panels varies one setting.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Mean radius against overlap for five datasets. Radii grow with T, vanish at p = 0, and change little with the hash."}}
panels = [
    ("T", "pgexplainer"),
    ("T", "refine"),
    ("T", "gsat"),
    *((name, "pgexplainer") for name in ("p", "gamma", "hash")),
]
_, axes = plt.subplots(len(panels), len(datasets), figsize=(11, 11.5), sharex="col", sharey=True)
for (name, explainer), line in zip(panels, axes):
    frame = select("radius", name, explainer=explainer, threat=threat, seed=0).query("lam > 0")
    frame = frame.sort_values(name).astype({name: str})
    for dataset, ax in zip(datasets, line):
        part = frame[frame.dataset == dataset]
        levels = dict(hue_order=frame[name].unique(), style_order=frame[name].unique())
        sns.lineplot(
            part, x="lam", y="value", hue=name, style=name, legend=ax is line[0], ax=ax, **levels
        )
        ax.set(
            xlabel=r"$\lambda$",
            ylabel=f"Radius, {explainer}",
            title=dataset * (line[0] is axes[0, 0]),
        )
    sns.move_legend(line[0], "upper right", fontsize=8, title_fontsize=8, labelspacing=0.2)

# %% [markdown]
# The paper's text states one value, for SG+House at $\lambda = 2$ with the explanation spared. Its
# released graphs have about 8 edges, so few can displace an explanation of 6. Ours have about 15.

# %% tags=["hide-input"]
houses = by_dataset(
    select("radius", threat="spare-explanation", lam=2), ["sg-house-released", "sg-house"]
)
houses["paper"] = f"{published('Figure 3', 'radius').value.item():.2f}"
houses.to_frame("mean radius")

# %% [markdown]
# The theorem's radii understate the truth, under both threat models. Here both are summed over
# $\lambda$, each capped at 12, on 50 test graphs.

# %% tags=["hide-input"]
capped = select("capped_radius", seed=0).query("lam > 0")
sums = capped.pivot_table("value", ["threat", "bound"], "dataset", aggfunc="sum").reindex(
    columns=datasets
)
sums.round(1)

# %% [markdown]
# ## Under attack (Table 4)
#
# The share of explanation edges that two edits change, on 100 graphs with the explanation spared.
# The loss-based attack of {cite:t}`li2024fragile` runs with and without its limit on the shift in
# degrees. Random edits are the control.

# %% tags=["hide-input"]
studies = cx.benchmark.results("stability")
attacked = studies.query("study == 'attack' and metric == 'changed_fraction'")
changed = attacked.pivot_table("value", ["attack", "method"], "dataset")
both = pd.concat([published("Table 4", "changed_fraction").assign(attack="paper"), attacked])
shown = ["paper", "loss", "loss, no degree limit", "deduction, no degree limit", "greedy", "random"]
both.pivot_table("value", ["attack", "method"], "dataset", spread).loc[shown, datasets]

# %% [markdown]
# With the limit, few edits to graphs this small are allowed, and every method looks safe. Without it,
# or against the greedy attack, the voter loses far more than the paper reports: an attacker can insert
# a well-voted pair and take the last place. The accuracies before the attack are these.

# %% tags=["hide-input"]
before = studies.query("study == 'attack' and metric == 'explanation_accuracy'")
beside(before, published("Table 4", "explanation_accuracy"), "method")

# %% [markdown]
# No attack may succeed within a certified radius, and on 500 molecules each of Benzene and `nci-benzene`
# none did. On Benzene, the cheapest greedy attack, less one edit and capped at 12, bounds the true radius from above.

# %% tags=["hide-input"]
gaps = cx.benchmark.results("attacks").query(
    "dataset == 'benzene' and method == 'xgnncert' and lam > 0"
)
gaps = gaps[gaps.threat == threat].pivot_table("value", "metric", "lam")
gaps.loc[["radius", "attack_bound", "violations"]].round(2)

# %% [markdown]
# ## Fooling the label (Figure 13)
#
# The paper's arXiv text has no caption for a Figure 12. Figure 13 shows by example that an explanation of a wrong label is meaningless. This table averages
# over the graphs on which two greedy edits change a correct label. [Attacks](attacks.ipynb) draws one.

# %% tags=["hide-input"]
fooled = studies.query("study == 'label' and method != 'chance'").pivot_table(
    "value", ["method", "metric"], "dataset"
)
fooled.loc[
    [
        ("xgnncert", "label_changed"),
        *(
            ("ordinary", m)
            for m in ("label_changed", "explanation_accuracy", "accuracy_after_attack")
        ),
    ],
    datasets,
].round(2)

# %% [markdown]
# ## GNNExplainer from run to run (Table 8)
#
# Five seeds of the explainer, on one model and 100 graphs. The published figure is in brackets.

# %% tags=["hide-input"]
runs = studies.query("study == 'runs' and method == 'gnnexplainer'").replace(
    {"change_rate": "changed_fraction"}
)
beside(runs[runs.metric != "change_rate_std"], paper[paper.source == "Table 8"], "metric")

# %% [markdown]
# ## Node order (Table 9)
#
# Five renumberings of 1,000 test molecules, without training again.

# %% tags=["hide-input"]
orders = studies.query("study == 'orders' and method == 'xgnncert'").replace(
    {"label_accuracy": "accuracy", "label_accuracy_std": "accuracy_std"}
)
order_table = pd.concat(
    {
        name: frame.pivot_table("value", "metric", "dataset")
        for name, frame in {"measured": orders, "paper": paper[paper.source == "Table 9"]}.items()
    },
    axis=1,
)
order_table.round(3).astype(object).fillna("")

# %% [markdown]
# The accuracies barely move, as the paper says. But `change_rate`, the share of a molecule's explanation
# that differs between two numberings, is large. No certificate covers renumbering.
#
# ## The released files, and other datasets
#
# The authors' released SG files repeat nine or ten graphs, so every test graph is also a training
# graph. They are the `sg-` columns below, and may differ from the files behind the paper's tables.
# `fluoride-carbonyl` follows the rule
# that the paper describes, which `fc-published` does not.

# %% tags=["hide-input"]
others = [*(f"{name}-released" for name in datasets[:3]), "fluoride-carbonyl", "mutagenicity"]
pd.DataFrame(
    {
        name: by_dataset(frame, others)
        for name, frame in {
            "label: voter": select("accuracy"),
            "label: ordinary": select("accuracy", voting=False),
            "label: edge-free model": select("audit_accuracy", control="edge-free model"),
            "label: majority class": select("majority_accuracy"),
            "test graphs seen in training": select(
                "audit_accuracy", control="duplicates across splits"
            ),
            "explanation: voter": select("explanation_accuracy"),
            "explanation: ordinary": select("explanation_accuracy", voting=False),
            "explanation: random edges": select("chance_accuracy"),
            "explanation: lowest-numbered": select(
                "audit_explanation_accuracy", control="lowest-numbered edges"
            ),
            "radius at lam = 1": select("radius", threat=threat, lam=1),
        }.items()
    }
).rename(index=lambda name: name.removesuffix("-released")).T

# %% tags=["remove-cell"]
means = rows[rows.control.isna() & rows.lam.isna()].pipe(
    lambda f: f[(f[list(defaults)] == pd.Series(defaults)).all(axis=1)]
)
means = means.pivot_table("value", "dataset", "metric").loc[datasets]
stated = (
    published("Table 1", "explanation_accuracy", explainer="pgexplainer", T=70)
    .set_index("dataset")
    .value
)
assert (means.same_without_edges > 0.98).all()
assert (means.explanation_accuracy < stated[datasets] - 0.05).sum() == 4
assert (means.explanation_accuracy_if_right > stated[datasets] - 0.05)[datasets[:4]].all()
tried = {name: frame.groupby("dataset").value.mean() for name, frame in departures.items()}
usual, original, longer = (scores[datasets[3:]] for scores in list(tried.values())[:3])
assert (original < usual).all() and (longer < usual + 0.05).all() and longer["benzene"] < 0.25
growth = select("radius", "T", "explainer", seed=0).query("lam > 0 and dataset in @datasets")
growth = growth.pivot_table("value", ["dataset", "explainer", "threat"], "T").dropna()
assert (growth[90] > growth[30]).all()
assert select(metric, explainer="gsat", dataset="benzene").value.item() < 0.2
assert (
    select("radius", p=0.0).query("lam > 0").groupby(["dataset", "threat"]).value.mean() < 0.5
).all()
assert (changed.loc["greedy", "xgnncert"] < changed.loc["greedy", "vinfor"]).all()
assert (order_table.measured.loc["change_rate"] > 0.3).all()
violations = cx.benchmark.results("attacks").query("metric == 'violations'")
assert violations.dataset.nunique() == 2 and not violations.value.any()

# %% [markdown]
# ## A sweep to try
#
# ```bash
# papermill benchmarks/xgnncert.ipynb out.ipynb -p dataset benzene -p T 5 -p audit True
# ```
#
# ## Exercise
#
# How much radius does the default threat model, `"any"`, cost against the paper's, at $\lambda = 1$?

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
select("radius", lam=1).pivot_table("value", "threat", "dataset").reindex(columns=datasets).round(2)

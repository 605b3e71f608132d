# %% [markdown]
# # Speed and scale
#
# A certificate needs 70 runs of a network for each molecule. How close to the cost of the bare
# arithmetic can that get, and how does each feature grow with its input?
#
# This page times nothing. It draws on the rows of the speed benchmark, which runs with or without
# Jupyter:
#
# ```bash
# python -m benchmarks.speed                  # on the CPU
# python -m benchmarks.speed --device cuda    # on a GPU
# ```

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import certexplain as cx

cx.plot.use_style()
pd.set_option("display.max_rows", 200, "display.max_colwidth", 90)

# %% tags=["parameters"] other={"model": "gin"}
model = "gcn"  # the classifier of the first table: gcn, gin or sage

# %% [markdown]
# ## Method
#
# Each feature is timed as a user calls it: once from cold, with its peak memory, and then warm. The
# **baseline** does the same job in stock PyG. The **floor** is the job's operations divided by the rate
# of a large float32 `torch.mm` in the same run. Ratios within one run carry over to other machines far
# better than seconds do.

# %% tags=["hide-input"]
rows, targets = cx.benchmark.results("speed"), cx.benchmark.results("speed_targets")
rows.groupby("device").agg(
    {"hardware": "first", "threads": "max", "mm_gflops": "median", "best_gflops": "median"}
).round()

# %% [markdown]
# The GPU targets are **not measured**: no row above is from a GPU. They are 50,000 molecules a second,
# a voter trained in 10 s, three edits verified in 5 s, and a million nodes explained in 2 s. The second
# command above measures them.
#
# On this CPU, oneDNN multiplies matrices faster than `torch.mm` does, and the library uses it. So
# the next table also gives the distance to that stricter floor.
#
# ## Certifying molecules
#
# Benzene, with three layers of 128, PGExplainer and T = 70, from `Data` objects to certificates. The
# baseline is the paper's algorithm, one subgraph at a time. Its cost per molecule is constant, so it is
# timed on a sample.

# %% tags=["hide-input"]
certify = rows[rows.feature.isin(["certify", "certify one at a time"]) & (rows.model == model)]
pd.DataFrame(
    {
        "ms each": 1000 * certify.seconds / certify["size"],
        "first call": 1000 * certify.first_seconds / certify["size"],
        "over floor": certify.seconds / certify.floor_seconds,
        "over strict": certify.seconds / certify.best_floor_seconds,
        "peak MB": certify.gpu_mb.fillna(certify.cpu_mb),
    }
).set_index([certify.device, certify.feature, certify.variant, certify["size"]]).map(
    lambda v: "" if pd.isna(v) else f"{v:.3g}"
)

# %% [markdown]
# ## Where the time goes
#
# The floor counts 163 million operations for a molecule of 20.6 atoms.

# %% tags=["hide-input"]
nodes, width = 70 * 20.6, 128
operations = {
    "weights of the three layers": 2 * nodes * (14 + 2 * width) * width,
    "first layer of the edge scorer": 2 * nodes * width * width,
    "mixing of neighbours": 2 * nodes * 20.6 * (14 + 2 * width),
}
pd.Series(operations, name="millions of operations").div(1e6).round().to_frame()

# %% [markdown]
# The baseline spends nearly all of its time elsewhere: in Python, between tiny kernels. The tuned path
# removes that, and some of the arithmetic too.
#
# - **Dense rows.** Graphs of like size share one layout, so thousands of subgraphs go through each
#   matrix product. On a CPU the chunks are sized for the cache.
# - **One pass.** A voter's edge votes count only if its label wins, so each explains its own label,
#   and the label and the scores come from one run.
# - **Folded layers.** The last convolution has no ReLU, so its weights are multiplied into the
#   scorer's and the head's. That saves a whole layer.
# - **Work per node, not per edge.** The scorer's first layer is applied to each node once. An edge
#   then needs one addition.
# - **Float32 as a filter.** Only the few decisions [near a tie](promises.md#rounding) are made again
#   in float64.
#
# What remains beside the products is the scoring of edges, which waits on memory. On a GPU, a Triton
# kernel fuses it for jobs of some 1,500 molecules or more. Its compilation is part of the first call,
# and without a compiler the plain operations run instead. If the GPU runs out of memory, the chunks
# shrink. A model of your own runs through its own PyG layers, in large batches.
#
# ## Every feature
#
# Time for each unit of work, against the baseline's, on the largest input that both ran.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Speed-up over stock PyG for each feature, on a logarithmic axis. Certifying, attacks and distilled explanations gain the most; reading and drawing gain little."}}
labels = [
    name for name in ("model", "explainer", "attack", "graph", "hops", "threat") if name in rows
]
named = (
    rows[labels]
    .astype(object)
    .map(lambda v: "" if pd.isna(v) else f"{v:g} hop" if isinstance(v, float) else v)
)
rows = rows.assign(
    task=(rows.feature + " " + named.agg(" ".join, axis=1)).str.split().str.join(" "),
    each=rows.seconds / rows["size"],
)

ours, baseline = (rows[rows.variant == name].sort_values("size") for name in ("ours", "baseline"))
pairs = pd.merge_asof(
    baseline,
    ours,
    on="size",
    by=["device", "task"],
    direction="nearest",
    suffixes=("_baseline", ""),
)
pairs = (
    pairs.groupby(["device", "task"])
    .last()
    .eval("gain = each_baseline / each")
    .dropna(subset="gain")
    .reset_index()
)

_, ax = plt.subplots(figsize=(8, 7.5))
sns.scatterplot(
    pairs.sort_values("gain", ascending=False),
    x="gain",
    y="task",
    hue="device",
    style="device",
    s=70,
    ax=ax,
)
ax.axvline(1, color=cx.plot.GREY)
ax.grid(axis="y")
ax.set(xscale="log", xlabel="Times as fast as the baseline", ylabel="")
ax.tick_params(axis="y", labelsize=9)

# %% [markdown]
# ## Ten times the input
#
# Seconds and peak memory on the smallest and the largest input of each feature. `growth` is the cost of
# one unit on the largest over that on the smallest, so 1 is linear.

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the table"}
sized = ours.assign(MB=ours.gpu_mb.fillna(ours.cpu_mb)).groupby(["device", "task", "unit"])[
    ["size", "seconds", "MB", "each"]
]
scale = pd.concat({"small": sized.first(), "large": sized.last()}, axis=1)
scale["growth", ""] = scale.large.each / scale.small.each
scale.drop(columns="each", level=1).map(
    lambda v: "" if pd.isna(v) else f"{v:,.0f}" if v >= 100 else f"{v:.2g}"
)

# %% [markdown]
# Distilling grows faster than the graph does, as arrays outgrow the cache. Over half of its time, and
# nearly all of its memory, go to the one run of the model itself in stock PyG.

# %% tags=["hide-input"]
million = rows.query("feature == 'distill' and size == 1_000_000")
parts = million.pivot_table(["seconds", "cpu_mb"], ["device", "graph"], "variant")
parts.round(1)

# %% [markdown]
# ## Targets
#
# Each suite records its goals beside what it measured. These were missed:

# %% tags=["hide-input"]
shown = targets.assign(
    goal=targets.bound + " " + targets.goal.map("{:,g}".format),
    measured=targets.measured.map("{:,.5g}".format),
)
shown = shown.set_index(["device", "target"])[["measured", "goal", "met"]]
print(f"{shown.met.sum()} of {len(shown)} targets are met.")
shown[~shown.met].drop(columns="met")

# %% [markdown]
# Both are jobs of a few milliseconds, most of which is the fixed cost of Python calls. The targets that
# are met are folded below.

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the table"}
shown[shown.met].drop(columns="met")

# %% tags=["remove-cell"]
assert set(rows.device) == {"cpu"}, "There are GPU rows now: rewrite the section on method."
assert (~shown.met).sum() == 2 and shown[~shown.met].index.to_frame().target.str.contains(
    "one molecule|dense loop"
).all()
assert (parts.xs("the model alone", axis=1, level=1) > parts.xs("ours", axis=1, level=1) / 2).all(
    axis=None
)

# %% [markdown]
# ## A sweep to try
#
# Time one suite on your own machine, and keep its rows apart from these:
#
# ```bash
# OMP_NUM_THREADS=1 python -m benchmarks.speed certify --out my-results
# ```
#
# ## Exercise
#
# How long would two cores take to certify a library of a million molecules, read from a file?

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
stream = ours.query("feature == 'certify a file' and device == 'cpu'").iloc[-1]
print(f"About {stream.each * 1e6 / 60:.0f} minutes.")

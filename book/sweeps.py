# %% [markdown]
# # Running sweeps
#
# How do you run one experiment under many settings, stop halfway, and still trust the table?
#
# A sweep has three parts. A **notebook** measures one setting. A **grid** lists the settings.
# The **rows** hold what each run measured. We build all three in a scratch folder, to ask how the
# label radius depends on the number T of voters. Sweeps need the `benchmarks` extra.

# %%
import os
import tempfile
from pathlib import Path

import nbformat
import seaborn as sns

import certexplain as cx

# %% tags=["parameters"] other={"voters": [5, 10], "seeds": 1, "epochs": 1}
voters = [10, 30, 70]  # the values of T to try
seeds = 2  # runs for each value
epochs = 10  # for each classifier
engine = "plain"  # or "papermill", which starts a Jupyter kernel for each run

# %%
cx.plot.use_style()
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
os.environ["CERTEXPLAIN_MODELS"] = str(folder / "models")

# %% [markdown]
# ## The notebook
#
# You would write the notebook in Jupyter. Here its cells are strings, so that this page runs alone.
#
# It opens with imports, a cell tagged `parameters`, and a `Run` that has one rule for each
# parameter. A rule is a type, a list, a range, a function, or a dictionary of named objects.

# %%
imports = "import torch\nimport certexplain as cx"
parameters = 'dataset = "sg-house"\nmodel = "gcn"\nT = 70\nepochs = 10\nseed = 0'
rules = """
run = cx.benchmark.Run(
    globals(), dataset=cx.datasets.find_loader, model=cx.models.ARCHITECTURES,
    T=range(1, 1001), epochs=range(1, 1001), seed=int,
)
"""

# %% [markdown]
# The work comes next. `cached` trains a model in place, or loads it if the same call has been made
# before. `run.record` keeps a figure with its sample size, and extra keywords become columns. The
# label radius does not depend on the explainer, so a simple scorer will do.

# %%
work = """
data = cx.datasets.load(dataset, seed, size=200)
with cx.runtime.seeded(seed):
    net = run["model"](data.num_features, 32, data.num_classes).to(run.device)
partition = cx.Partition(T, seed=seed)
cx.benchmark.cached(
    net, cx.models.train, net, data.train, data.val,
    partition=partition, epochs=epochs, batch_size=32, seed=seed,
)

def scorer(x, edge_index, batch, target):
    return x[edge_index, 0].sum(0)

found = cx.XGNNCert(net, scorer, T, seed=seed).certify(data.test, k=data.k)
truth, n = torch.cat([graph.y.view(1) for graph in data.test]), len(data.test)
run.record("label radius", found.label_radius.float().mean(), n=n, method="voter")
run.record("accuracy", cx.metrics.accuracy(found.label, truth), n=n, method="voter")
run.record("accuracy", truth.bincount().max() / n, n=n, method="commonest class")
run.table()
"""

# %%
cells = [nbformat.v4.new_code_cell(code) for code in (imports, parameters, rules, work)]
cells[1].metadata.tags = ["parameters"]
kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
nbformat.write(notebook, folder / "radius.ipynb")

# %% [markdown]
# ## The grid
#
# Each list is an axis, and every combination is one run. Other parameters keep the notebook's
# defaults. The notebook's path is relative to the grid.

# %%
text = f"""\
notebook: radius.ipynb
parameters:
  T: {voters}
  seed: {list(range(seeds))}
  epochs: {epochs}
"""
grid = folder / "radius.yaml"
_ = grid.write_text(text)
print(text)

# %% [markdown]
# Every run is checked against the notebook's rules before any work starts. The same rules stop a
# notebook that is run alone, where papermill would only warn about a misspelt name.

# %%
for mistake in ["{sead: 1}", "{T: [30, 0]}"]:
    (folder / "bad.yaml").write_text(f"notebook: radius.ipynb\nparameters: {mistake}")
    try:
        cx.benchmark.sweep(folder / "bad.yaml")
    except ValueError as error:
        print(error.__cause__)

# %% [markdown]
# ## Run it, then run it again

# %%
out = folder / "results"
cx.benchmark.sweep(grid, out=out, engine=engine)

# %% [markdown]
# Each run is saved as it finishes. To resume a sweep that was killed, repeat the call: it skips
# what is done. A run that fails is recorded and does not stop the rest.
# `cx.benchmark.failures("radius", out)` lists the errors, and the next call retries those runs.

# %%
again = cx.benchmark.sweep(grid, out=out, engine=engine)
print(again.status.value_counts().to_dict())

# %% [markdown]
# ## The rows
#
# There is one row for each figure, with the parameters, the hardware and the versions beside it.

# %%
rows = cx.benchmark.results("radius", out)
print(*rows.columns, sep=", ")

# %% tags=["nbval-ignore-output"]
summary = rows.pivot_table("value", "T", ["metric", "method"])
summary.round(2)

# %% mystnb={"image": {"alt": "Mean label radius against the number of voters. The line rises."}}
radii = rows.query("metric == 'label radius'")
ax = sns.lineplot(radii, x="T", y="value", marker="o", errorbar=("pi", 100))
_ = ax.set(xlabel="Voters T", ylabel="Mean label radius (edits)", xticks=voters, ylim=(0, None))

# %% [markdown]
# The band spans the seeds. More voters allow a wider margin of votes, and so a larger radius. A
# voter that always gave one answer would have the largest radius of all, so read the radius beside
# the accuracy and its control.

# %% tags=["remove-cell"]
assert set(again.status) == {"skipped"} and len(rows) == 3 * len(voters) * seeds
if (voters, seeds, epochs) == ([10, 30, 70], 2, 10):
    assert summary["label radius", "voter"].is_monotonic_increasing
    assert (summary["accuracy", "voter"] > summary["accuracy", "commonest class"]).all()

# %% [markdown]
# Without a folder, `cx.benchmark.results("xgnncert")` reads the rows that ship with the package.
# The papers' own figures are kept apart, in `cx.benchmark.published("xgnncert")` and `("dnx")`.
#
# ## More workers
#
# One command runs any number of grids, with a progress bar:
#
# ```bash
# python -m certexplain.benchmark run radius.yaml --out results
# ```
#
# | Option | Effect |
# | --- | --- |
# | none | Runs one after another, each under papermill in a fresh kernel |
# | `--workers 4` | Starts a dask cluster on this machine (the `cluster` extra), with one GPU for each worker if there are any |
# | `--share-gpus` | Allows more workers than GPUs |
# | `--scheduler tcp://HOST:8786` | Uses your own dask cluster |
# | `--engine plain` | Executes the same code cells in long-lived Python processes. It needs no Jupyter and, with `--workers`, no dask |
# | `--skip FOLDER` | Also counts the runs in another folder as done |
# | `--dry-run` | Checks the grids, and counts the runs that are left |
#
# On your own cluster, install the same version of the package on each machine. Start one worker
# for each GPU: `CUDA_VISIBLE_DEVICES=0 dask worker tcp://HOST:8786 --nthreads 1`. No shared disk is
# needed. If a worker dies, another takes its run. Dask runs any code that it is sent, so keep it on
# a network that you trust.
#
# `python -m certexplain.benchmark merge FOLDER results` adds rows that were made elsewhere.
#
# ## Your own dataset, model or explainer
#
# A parameter whose rule is a dictionary also takes `module:name`, and so does a dataset. The module
# can be a file in the working folder. Neither the runner nor the notebook changes.
#
# ```yaml
# notebook: radius.ipynb
# parameters:
#   dataset: [sg-house, "my_lab:load_assay"]
#   model: [gcn, "my_lab:WideGIN"]
# ```
#
# ## Limits
#
# - A run counts as done by its notebook's name and its parameters. After changing the code, use a
#   new `--out` folder. The `versions` column tells rows from different library sources apart.
# - The model cache is keyed by the initial weights, the data, the settings, the training code and
#   the library's source. It sees your own code by the file that defines it, and not by the files
#   that this one imports. After changing those, delete `~/.cache/certexplain/models`, or the folder
#   that `CERTEXPLAIN_MODELS` names.
# - The plain engine knows no IPython magics. Without `--workers` it runs in the sweep's own
#   process, so a hard crash stops the sweep until you resume it.
# - Workers that share cores or a GPU slow each other down. Take timings from serial runs.
#
# ## A sweep to try
#
# ```bash
# papermill book/sweeps.ipynb out.ipynb -y "{voters: [30, 50, 90], seeds: 3}" -p engine papermill
# ```
#
# ## Exercise
#
# A full product of axes grows fast. A grid's `vary` key lists changes to `parameters`, and each is
# expanded in turn. Add a GIN at the smallest T, with one seed. How many runs are new?

# %% tags=["hide-cell"] mystnb={"code_prompt_show": "Show the solution"}
changes = f"vary:\n  - {{}}\n  - {{model: gin, T: {min(voters)}, seed: 0}}\n"
_ = grid.write_text(text + changes)
report = cx.benchmark.sweep(grid, out=out, engine=engine)
report.query("status == 'done'")

# %% [markdown]
# # Certify a file
#
# This notebook certifies the molecules of a CSV, TSV or SDF file from the command line:
#
# ```bash
# papermill book/certify_file.ipynb report.ipynb -p path my.csv -p label active
# ```
#
# It trains a voter on the labelled rows, and writes these files to the folder `my-certified`,
# replacing those of an earlier run.
#
# | File | Content |
# | --- | --- |
# | `certificates.csv` | One row per molecule: identifier, label, bonds and radii |
# | `gallery.png` | Drawings of the first molecules |
# | `skipped.csv` | The rows that could not be used, and why |
# | `audit.csv` | Accuracy on the held-out fifth of the rows, beside the controls |
# | `voter.safetensors` | The voter. Pass it as `-p voter` to certify new, unlabelled molecules. |
#
# Without a `path`, it runs on an example.

# %%
import tempfile
from pathlib import Path

import pandas as pd

import certexplain as cx

# %% tags=["parameters"] other={"k": 3, "epochs": 1, "T": 5, "drawings": 2}
path = ""  # the file of molecules
smiles = ""  # its SMILES column; found by name if empty
label = ""  # its label column; found by name if empty
classes = ""  # label words in class order, such as "acid,base", if their order is not plain
truth = ""  # SMARTS of the true explanation, if known
voter = ""  # a saved voter to use, in place of training one
out = ""  # the folder to write; by default the file's name with "-certified"
k = 6  # bonds per explanation
threat = "any"  # or "spare-explanation"
T = 70  # voters
epochs = 30  # for the classifier
drawings = 6  # molecules in the gallery
seed = 0  # fixes the split and the training

# %%
run = cx.benchmark.Run(
    globals(),
    path=lambda path: not path or Path(path).is_file(),
    smiles=str,
    label=str,
    classes=str,
    truth=str,
    voter=lambda voter: not voter or Path(voter).is_file(),
    out=str,
    k=range(1, 513),
    threat=["any", "spare-explanation"],
    T=range(1, 1001),
    epochs=range(1, 10**4),
    drawings=range(1, 61),
    seed=range(2**32),
)
cx.plot.use_style()

# %%
scratch = tempfile.TemporaryDirectory()
source = Path(path or Path(scratch.name, "example.csv"))
if not path:
    example = cx.datasets.load("nci-benzene").val
    rows = [(graph.name, graph.smiles, int(graph.y)) for graph in example]
    pd.DataFrame(rows, columns=["id", "smiles", "active"]).to_csv(source, index=False)

folder = Path(out) if out else source.with_name(f"{source.name.partition('.')[0]}-certified")
if source.resolve().parent == folder.resolve():
    raise ValueError("Choose another folder for `out`: results could replace the input file.")
folder.mkdir(parents=True, exist_ok=True)

# %% [markdown]
# ## The voter
#
# Compare its accuracies with the controls before you read any explanation.

# %% tags=["nbval-ignore-output"]
table = None
if voter:
    system = cx.XGNNCert.load(voter)
else:
    labelled = cx.datasets.read_molecules(
        source,
        smiles or None,
        label or None,
        classes=classes.split(",") if classes else None,
        truth=truth or None,
        bad_rows="skip",
    )
    data = cx.datasets.split(labelled, k=k, seed=seed)
    print(data, f"{len(labelled.skipped)} rows are left out of training.", sep="\n")
    system = cx.fit_voter(data, num_subgraphs=T, epochs=epochs, seed=seed, device=run.device)
    system.save(folder / "voter.safetensors")
    table = cx.audit(system, data, seed=seed).dropna(axis=1, how="all").dropna(how="all").round(2)
    table.to_csv(folder / "audit.csv")
    table = table.astype(object).fillna("")
table

# %% [markdown]
# ## The certificates
#
# Every molecule that can be read is certified, labelled or not.

# %% tags=["nbval-ignore-output"]
molecules = cx.datasets.read_molecules(source, smiles or None, label=False, bad_rows="skip")
skipped = molecules.skipped if voter else labelled.skipped
cx.write_csv([skipped], folder / "skipped.csv")
certificates = system.certify(molecules, k, threat)
certificates.to_csv(folder / "certificates.csv")
print(f"{len(certificates)} molecules certified; {len(molecules.skipped)} rows could not be read.")
certificates[:5].to_frame().filter(regex="name|label|edges|radius_[12]$")

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "The file's first molecules, with their explanations in orange."}}
figure = cx.plot.gallery(certificates[:drawings])
figure.savefig(folder / "gallery.png", dpi=150)

# %%
print(*sorted(file.name for file in folder.iterdir()), sep="\n")
scratch.cleanup()

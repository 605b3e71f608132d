# %% [markdown]
# # Quickstart
#
# A network says that a molecule contains a benzene ring, and points at six bonds as its reason.
# How much would the molecule have to change before it pointed somewhere else?
#
# This page trains a classifier and an explainer, proves an answer for every test molecule, and
# draws the result. It then checks the accuracies against some controls, because a proof of
# stability says nothing about being right.

# %%
import torch

import certexplain as cx

cx.plot.use_style()

# %% tags=["parameters"] other={"dataset": "sg-diamond", "T": 10, "epochs": 2}
dataset = "nci-benzene"  # any name in cx.datasets.names()
T = 70  # voters
epochs = 30  # for the classifier
seed = 0  # fixes the split, the training and the voters

# %% [markdown]
# ## Train
#
# The molecules come with RDKit, so nothing is downloaded. Each is a PyG `Data` object: atoms are
# nodes, and bonds are edges.

# %%
data = cx.datasets.load(dataset, seed=seed)
data

# %% [markdown]
# One call trains a graph convolutional network (GCN), fits PGExplainer to it, and wraps the two in
# a **voter**: XGNNCert {cite:p}`li2025xgnncert`. The voter runs them on T different views of a
# graph and counts their answers.

# %%
voter = cx.fit_voter(data, num_subgraphs=T, epochs=epochs, seed=seed)
voter

# %% [markdown]
# ## Certify
#
# We ask for an explanation of k edges for each test molecule, and read the first of class 1.

# %% tags=["nbval-ignore-output"]
certificates = voter.certify(data.test, k=data.k)
positives = certificates[certificates.label == 1]
certificate = (positives or certificates)[0]
print(certificate)

# %% [markdown]
# An **edit** inserts or deletes one edge. The **radius** for an overlap $\lambda$ is a number of
# edits under which the label stays, and so do at least $\lambda$ of the k edges. That holds for
# every possible choice of edits, with no sampling and no probability of failure.
#
# Each row below gives one bond with its votes, and the radius for keeping that many bonds. It does
# not promise which of the bonds stay.

# %% tags=["nbval-ignore-output"]
certificate.to_frame()

# %% [markdown]
# ## Draw

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "Six molecules, each with the bonds of its explanation in orange and its radii in the title."}}
figure = cx.plot.gallery((positives or certificates)[:6])

# %% [markdown]
# By default a certificate holds against **any** edits. The paper assumes an attacker who spares the
# explanation's own edges, which gives larger radii. Under either threat model, keeping more edges
# is harder to promise.

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "Mean radius falls as the overlap lambda grows, and is higher when explanation edges are spared."}}
spared = voter.certify(data.test, k=data.k, threat="spare-explanation")
ax = cx.plot.radius_curve({"any edits": certificates, "explanation spared": spared})

# %% tags=["nbval-ignore-output"]
for group in (certificates, spared):
    print(f"Mean radius for each overlap, {group.threat}:", group.mean_radius().numpy().round(2))

# %% [markdown]
# ## Check it against the controls
#
# `explanation_accuracy` is the share of explanation edges that lie in the true benzene rings.
# `same_label` is the share of molecules that get the voter's label.

# %% tags=["nbval-ignore-output"]
table = cx.audit(voter, data, seed=seed)
table[["accuracy", "same_label", "explanation_accuracy"]].round(2).astype(object).fillna("")

# %% [markdown]
# Read the row **all edges removed** first. With every bond deleted, the voter gives nearly all the
# molecules the same label as before. Each of its T views holds about one T-th of the real bonds,
# so it decides by counting atoms, as the **edge-free model** does. The certificate is valid, but it certifies a model
# that barely reads the edges. The [voting chapter](voting.ipynb) shows why.
#
# The same goes for the explanations. On these molecules the voter's are about as accurate as
# **random edges**: stable, but not right. An explanation is of the voted label, so a molecule that is
# wrongly called class 0 gets one that avoids its rings. On a dataset this small, these accuracies also vary widely with the seed and the processor.

# %% tags=["remove-cell"]
if (dataset, T, epochs, seed) == ("nci-benzene", 70, 30, 0):
    assert table.accuracy["voter"] > table.accuracy["majority class"] + 0.15
    assert table.same_label["all edges removed"] > 0.95
    assert (
        abs(table.explanation_accuracy["voter"] - table.explanation_accuracy["random edges"]) < 0.15
    )
    assert 2 < spared.mean_radius()[0] < 6
    assert (certificates.radius <= spared.radius).all()

# %% [markdown]
# ## Where next
#
# - [Why explanations are fragile](fragility.ipynb) shows what happens without a certificate.
# - [Your own model and data](own_data.ipynb) starts from a CSV file.
# - [Choosing a method](choosing.md) compares XGNNCert with the alternatives that do read the edges.
#
# ## A sweep to try
#
# Do more voters buy larger radii, and what do they cost in accuracy?
#
# ```bash
# for T in 10 30 70; do papermill book/quickstart.ipynb quickstart-$T.ipynb -p T $T; done
# ```
#
# ## Exercise
#
# What share of the test molecules keep at least half of their explanation under one edit of any
# kind?

# %% tags=["hide-cell", "nbval-ignore-output"] mystnb={"code_prompt_show": "Show the solution"}
half = -(-data.k // 2)
print(f"{torch.mean((certificates.radius[:, half - 1] >= 1).float()):.0%}")

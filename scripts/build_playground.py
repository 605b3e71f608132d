"""Precompute the book's interactive figure: every outcome of up to two edits to one molecule.

Usage: python scripts/build_playground.py
"""

import json
from itertools import combinations
from pathlib import Path
from typing import Any

import torch
from rdkit.Chem import rdDepictor
from torch_geometric.data import Data

import certexplain as cx
from certexplain.datasets.molecules import molecule_of
from certexplain.graphs import pairs_of

TARGET = Path(__file__).parents[1] / "book" / "_static" / "playground-data.js"
BUDGET = 2
ATOMS = range(14, 17)  # few enough to tap on a phone, and to store every outcome


def choose(data: cx.datasets.GraphDataset, ordinary: cx.Ordinary, voter: cx.XGNNCert) -> Data:
    """The rule that the page states. It looks at no explanation, radius or edit."""
    return next(
        graph
        for graph in data.test
        if graph.num_nodes in ATOMS
        and int(graph.y) == int(ordinary.predict(graph)) == int(voter.predict(graph)) == 1
    )


def promises(certificate: cx.Certificate) -> list[dict[str, Any]]:
    """What is certain to survive 0, 1, ... edits."""
    return [
        {
            "label": certificate.label_radius >= edits,
            "edges": sum(radius >= edits for radius in certificate.radius),
        }
        for edits in range(BUDGET + 1)
    ]


def tabulate(results: cx.Certificates, pairs: list[tuple[int, int]]) -> dict[str, Any]:
    """Each distinct `[label, *edges]` once, and which of them each set of edits gives."""
    number = {pair: i for i, pair in enumerate(pairs)}
    distinct: dict[tuple[int, ...], int] = {}
    rows = [(c.label, *sorted(number[pair] for pair in pairs_of(c.edges))) for c in results]
    index = [distinct.setdefault(row, len(distinct)) for row in rows]
    return {"outcomes": list(distinct), "index": index}


def describe(
    data: cx.datasets.GraphDataset, ordinary: cx.Ordinary, voter: cx.XGNNCert
) -> dict[str, Any]:
    graph, k = choose(data, ordinary, voter), data.k
    pairs = list(combinations(range(graph.num_nodes), 2))
    # playground.js lists the sets of edits in this same order.
    edit_sets = [edits for m in range(BUDGET + 1) for edits in combinations(pairs, m)]
    edited = [
        cx.attacks.apply_edits(graph, torch.tensor(edits, dtype=torch.long).view(-1, 2).t())
        for edits in edit_sets
    ]
    voted = voter.certify(edited, k)

    promised = {}
    for bound in ("theorem", "exact"):
        [certificate] = voter.certify(graph, k, bound=bound)
        promised[bound] = promises(certificate)
        for edits, after in zip(edit_sets, voted):
            promise = promised[bound][len(edits)]
            kept = len(pairs_of(certificate.edges) & pairs_of(after.edges))
            assert kept >= promise["edges"], f"{edits} breaks the {bound} certificate"
            assert after.label == certificate.label or not promise["label"], edits

    molecule = molecule_of(graph)
    rdDepictor.Compute2DCoords(molecule)
    positions = molecule.GetConformer().GetPositions()[:, :2].round(2).tolist()
    labels = torch.cat([g.y.view(1) for g in data.test])
    bare = [Data(x=g.x, edge_index=g.edge_index[:, :0]) for g in data.test]
    votes = voter.predict(data.test)
    return {
        "smiles": graph.smiles,
        "classes": data.class_names,
        "budget": BUDGET,
        "atoms": [[atom.GetSymbol(), *xy] for atom, xy in zip(molecule.GetAtoms(), positions)],
        "bonds": sorted(map(pairs.index, pairs_of(graph.edge_index))),
        "promises": promised,
        "shares": {
            "ordinary": share(ordinary.predict(data.test) == labels),
            "certified": share(votes == labels),
            "majority": share(labels == labels.mode().values),
            "unmoved": share(votes == voter.predict(bare)),
            "ordinary-ring": share(cx.metrics.explanation_accuracy(ordinary.explain(graph, k))),
            "certified-ring": share(cx.metrics.explanation_accuracy(voter.certify(graph, k))),
            "chance-ring": share(cx.metrics.chance_accuracy([graph])),
        },
        "ordinary": tabulate(ordinary.explain(edited, k), pairs),
        "certified": tabulate(voted, pairs),
    }


def share(values: torch.Tensor) -> str:
    return f"{values.float().mean():.0%}"


def write(figure: dict[str, Any]) -> None:
    # A script rather than JSON, since a page opened from a file may not fetch.
    text = json.dumps(figure, separators=(",", ":"))
    TARGET.write_text(f"// Made by scripts/build_playground.py.\nconst PLAYGROUND = {text};\n")


if __name__ == "__main__":
    dataset = cx.datasets.load("nci-benzene")
    write(describe(dataset, cx.fit_ordinary(dataset), cx.fit_voter(dataset)))

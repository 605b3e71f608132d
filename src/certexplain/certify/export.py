"""Certificates as a sentence, a table or a file."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from certexplain.datasets.molecules import molecule_of
from certexplain.files import replacing

if TYPE_CHECKING:
    from certexplain.certify.certificate import Certificate, Certificates, Radius

_FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])"


def sentence(c: "Certificate") -> str:
    subject = f"Node {c.node}" if c.node is not None else c.name or "The graph"
    edges = ", ".join(f"{u}-{v}" for u, v in c.edges.t().tolist())
    size = len(c.radius)
    text = f"{subject} is class {c.label}, explained by "
    text += f"the edge{'s' * (size > 1)} {edges}" if size else "no edges"
    text += f" (k = {c.k} is clipped to the {size} available)." if size < c.k else "."
    if c.collapsed:
        text += " The explainer's scores collapsed to one value, so these edges are arbitrary."
    if c.bound == "none":
        return text + " Nothing is certified."

    which = "any edges" if c.threat == "any" else "any edges but the explanation's"
    text += f" Against edits to {which} (threat {c.threat!r}), the label "
    unproved = "falls to 1 edit" if c.label_upper == 0 else "is not certified"
    text += f"survives {_edits(c.label_radius)}" if c.label_radius else unproved
    # Of the overlaps that share a radius, the largest says the most.
    largest = {radius: lam for lam, radius in enumerate(c.radius, 1) if radius > 0}
    for radius, lam in largest.items():
        kept = f"{lam} of the {size} edges" if lam < size else "the whole explanation"
        text += f"; {kept} survive{'s' * (lam in (1, size))} {_edits(radius)}"
    text += "; no edge is certified." if size and not largest else "."
    if c.bound in ("exact", "exhaustive") and c.upper is not None:
        inexact = [f"lam = {lam}" for lam, exact in enumerate(c.exact, 1) if not exact]
        inexact = ["the label"] * (c.label_radius != c.label_upper) + inexact
        text += (
            f" Lower bounds only: {', '.join(inexact)}." if inexact else " These radii are exact."
        )
    return text


def _edits(radius: "Radius") -> str:
    return "any number of edits" if radius == math.inf else f"{radius} edit{'s' * (radius != 1)}"


def edge_table(certificates: Iterable["Certificate"]) -> pd.DataFrame:
    """One row per certificate and lam."""
    rows = []
    for index, c in enumerate(certificates):
        bonds = _bond_names(c)
        for i, (u, v) in enumerate(c.edges.t().tolist()):
            row: dict[str, Any] = {"index": index, "lam": i + 1, "u": u, "v": v}
            row |= {"bond": bonds[i]} if bonds else {}
            row |= {} if c.votes is None else {"votes": c.votes[i]}
            row["radius"] = c.radius[i]
            row |= {} if c.upper is None else {"upper": c.upper[i], "exact": c.exact[i]}
            rows.append(row | {"threat": c.threat})
    return pd.DataFrame(rows, columns=None if rows else ["index", "lam", "u", "v", "radius"])


def _bond_names(c: "Certificate") -> list[str]:
    """Such as `C1-C2`, if the graph is a molecule."""
    if (molecule := molecule_of(c.graph)) is None:
        return []
    atoms = [f"{atom.GetSymbol()}{atom.GetIdx()}" for atom in molecule.GetAtoms()]
    return [f"{atoms[u]}-{atoms[v]}" for u, v in c.edges.t().tolist()]


def table(certificates: "Certificates") -> pd.DataFrame:
    columns: dict[str, Any] = {}
    if certificates.node is not None:
        columns["node"] = certificates.node.numpy()
    else:
        for field in ("name", "smiles"):
            values = [getattr(graph, field, None) for graph in certificates.graphs]
            if any(value is not None for value in values):
                columns[field] = pd.array(values, dtype="string")
    columns["label"] = certificates.label.numpy()
    columns["label_radius"] = certificates.label_radius.numpy()
    # Brackets keep a spreadsheet from reading one edge, such as 1-2, as a date.
    columns["edges"] = [
        " ".join(f"({u},{v})" for u, v in edges if u >= 0)
        for edges in certificates.edges.mT.tolist()
    ]
    for name, radii in (("radius", certificates.radius), ("upper", certificates.upper)):
        for lam, column in enumerate([] if radii is None else radii.t().numpy(), 1):
            values = pd.Series(column).convert_dtypes()
            columns[f"{name}_{lam}"] = values.mask(certificates.radius[:, lam - 1].numpy() < 0)
    columns |= {"k": certificates.k, "threat": certificates.threat, "bound": certificates.bound}
    if certificates.collapsed is not None:
        columns["collapsed"] = certificates.collapsed.numpy()
    return pd.DataFrame(columns)


def write_csv(blocks: Iterable["Certificates | pd.DataFrame"], path: str | Path) -> None:
    """Write blocks of certificates, or tables, to one CSV file, a block at a time.

    The file appears only when it is whole. Text that a spreadsheet would run as a formula gets a
    leading apostrophe.
    """
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        header = None
        for block in blocks:
            frame = block if isinstance(block, pd.DataFrame) else table(block)
            frame = frame.replace(_FORMULA_START, "'", regex=True)
            if header is not None and (extra := set(frame.columns) - set(header)):
                raise ValueError(f"A later block has columns that the first lacks: {sorted(extra)}")
            frame.reindex(columns=header).to_csv(file, header=header is None, index=False)
            header = header or list(frame.columns)


def write_json(certificates: Iterable["Certificate"], path: str | Path) -> None:
    def number(radius: "Radius") -> int | str:
        return "inf" if radius == math.inf else int(radius)

    def record(c: "Certificate") -> dict[str, Any]:
        attacks = {lam: e.t().tolist() for lam, e in (c.counterexamples or {}).items()}
        values = {
            "name": c.name,
            "smiles": getattr(c.graph, "smiles", None),
            "node": c.node,
            "label": c.label,
            "label_radius": number(c.label_radius),
            "edges": c.edges.t().tolist(),
            "votes": c.votes,
            "radius": [number(r) for r in c.radius],
            "upper": None if c.upper is None else [number(r) for r in c.upper],
            "counterexamples": attacks or None,
            "k": c.k,
            "threat": c.threat,
            "bound": c.bound,
            "collapsed": c.collapsed,
        }
        return {name: value for name, value in values.items() if value is not None}

    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        json.dump([record(c) for c in certificates], file, ensure_ascii=False)

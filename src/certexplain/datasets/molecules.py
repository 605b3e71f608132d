"""Molecules as graphs, with ground truth from SMARTS patterns."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from certexplain.graphs import pairs_of

ELEMENTS = ("C", "N", "O", "S", "F", "P", "Cl", "Br", "Na", "Ca", "I", "B", "H", "*")
BOND_TYPES = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC", "UNSPECIFIED")
MAX_SMILES = 5_000  # characters; RDKit's ring perception grows much faster than the molecule


def _one_hot_rows(codes: list[int]) -> np.ndarray:
    """Row c is the one-hot of c among `codes`, with a last column for anything else."""
    columns = np.full(256, len(codes))
    columns[codes] = range(len(codes))
    return np.eye(len(codes) + 1, dtype=np.float32)[columns]


_ATOM_FEATURES = _one_hot_rows([6, 7, 8, 16, 9, 15, 17, 35, 11, 20, 53, 5, 1])  # atomic numbers
_BOND_FEATURES = _one_hot_rows([1, 2, 3, 12])  # values of Chem.BondType


class Substructure:
    """Ground truth as SMARTS: the bonds of every match, in molecules that match every pattern."""

    def __init__(self, smarts: str | Sequence[str]) -> None:
        from rdkit import Chem, rdBase

        self.patterns = []
        for text in [smarts] if isinstance(smarts, str) else smarts:
            with rdBase.BlockLogs():
                pattern = Chem.MolFromSmarts(text)
            if pattern is None:
                raise ValueError(f"{text!r} is not valid SMARTS.")
            if pattern.GetNumBonds() == 0:
                raise ValueError(
                    f"The SMARTS {text!r} holds no bond, and explanations are made of bonds. "
                    "Add a neighbour, as in '[F]~*'."
                )
            pairs = [(b.GetBeginAtomIdx(), b.GetEndAtomIdx()) for b in pattern.GetBonds()]
            self.patterns.append((pattern, pairs))

    def bonds(self, molecule: Any) -> list[int]:
        """The numbers of the matched bonds; none unless every pattern matches."""
        found = set()
        for pattern, pairs in self.patterns:
            # Matches on the same atoms can use different bonds, so none may be merged.
            matches = molecule.GetSubstructMatches(pattern, uniquify=False, maxMatches=1_000_000)
            if not matches:
                return []
            found |= {(atoms[u], atoms[v]) for atoms in matches for u, v in pairs}
        return [molecule.GetBondBetweenAtoms(u, v).GetIdx() for u, v in found]


def molecule_graph(molecule: Any, truth: Substructure | None = None, **fields: Any) -> Data:
    """The graph of an RDKit molecule. Bond i gives columns 2i and 2i + 1."""
    from rdkit.Chem import Atom, Bond

    # Indexing is several times faster than RDKit's GetAtoms and GetBonds iterators.
    atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    elements = np.fromiter(map(Atom.GetAtomicNum, atoms), np.int64)
    kinds = np.fromiter(map(Bond.GetBondType, bonds), np.int64)
    edge_index = np.empty((2, 2 * len(bonds)), dtype=np.int64)
    edge_index[0, 0::2] = edge_index[1, 1::2] = np.fromiter(map(Bond.GetBeginAtomIdx, bonds), int)
    edge_index[1, 0::2] = edge_index[0, 1::2] = np.fromiter(map(Bond.GetEndAtomIdx, bonds), int)
    if truth is not None:
        marked = np.zeros(len(bonds), dtype=bool)
        marked[truth.bonds(molecule)] = True
        fields["edge_truth"] = torch.from_numpy(marked.repeat(2))
    return Data(
        x=torch.from_numpy(_ATOM_FEATURES.take(elements, axis=0)),
        edge_index=torch.from_numpy(edge_index),
        edge_attr=torch.from_numpy(_BOND_FEATURES.take(kinds.repeat(2), axis=0)),
        **fields,
    )


def parse_smiles(text: object) -> Any | None:
    """The molecule, or None. RDKit alone would read 'CC O' as ethane, and '' as no atoms."""
    from rdkit import Chem

    text = text.strip() if isinstance(text, str) else ""
    if len(text) > MAX_SMILES or not text.isascii() or not text.isprintable():
        return None
    molecule = Chem.MolFromSmiles(text)
    if molecule is None or molecule.GetNumAtoms() == 0 or molecule.HasProp("_Name"):
        return None
    return molecule


def smiles_fault(text: object) -> str:
    """Why `parse_smiles` refused `text`."""
    if isinstance(text, str) and len(text) > MAX_SMILES:
        return f"SMILES longer than {MAX_SMILES:,} characters"
    return "invalid SMILES" if isinstance(text, str) and text.strip() else "no SMILES"


def first_few(faults: Sequence[str], total: int) -> str:
    return "; ".join(faults[:10]) + (f"; and {total - 10:,} more" if total > 10 else "")


def from_rdkit(molecule: Any) -> Data:
    """The molecule's graph in its own atom order, with `smiles` if one can follow that order."""
    from rdkit import Chem

    molecule = Chem.Mol(molecule)  # writing SMILES sets properties
    smiles, graph = Chem.MolToSmiles(molecule, canonical=False), molecule_graph(molecule)
    order = molecule.GetPropsAsDict(True, True).get("_smilesAtomOutputOrder", ())
    if list(order) == list(range(molecule.GetNumHeavyAtoms())):
        graph.smiles = smiles
    return graph


def molecule_of(graph: Data) -> Any:
    """The graph's molecule, if its SMILES numbers the atoms and bonds as the graph does."""
    if not isinstance(getattr(graph, "smiles", None), str):
        return None
    from rdkit import Chem

    molecule = Chem.MolFromSmiles(graph.smiles)
    if molecule is None or molecule.GetNumAtoms() != graph.num_nodes:
        return None
    bonds = {tuple(sorted((b.GetBeginAtomIdx(), b.GetEndAtomIdx()))) for b in molecule.GetBonds()}
    return molecule if bonds == pairs_of(graph.edge_index) else None


def from_smiles(smiles: Iterable[str], *, truth: str | Sequence[str] | None = None) -> list[Data]:
    """Turn SMILES strings into graphs, with RDKit's atom order and no added hydrogens.

    Args:
        smiles: The molecules.
        truth: SMARTS whose matched bonds become `edge_truth`. Of several patterns, all must match.

    Returns:
        One graph per string, with `x` (a one-hot of the 14 `ELEMENTS`), `edge_index`,
        `edge_attr` (a one-hot of the 5 `BOND_TYPES`) and `smiles`.

    Raises:
        ValueError: A string is not valid SMILES. The message gives its position and text.
    """
    from rdkit import rdBase

    substructure = None if truth is None else Substructure(truth)
    graphs, faults = [], []
    with rdBase.BlockLogs():
        for number, text in enumerate([smiles] if isinstance(smiles, str) else smiles):
            if (molecule := parse_smiles(text)) is None:
                faults.append(f"item {number}, {text!r:.80}: {smiles_fault(text)}")
            else:
                graphs.append(molecule_graph(molecule, substructure, smiles=text.strip()))
    if faults:
        raise ValueError(f"Cannot read {first_few(faults, len(faults))}.")
    return graphs

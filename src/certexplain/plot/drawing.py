"""Drawing one graph with some of its edges marked."""

import io
from collections.abc import Collection
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from torch import Tensor
from torch_geometric.data import Data

from certexplain.datasets.molecules import molecule_of
from certexplain.graphs import canonical_edges, pairs_of
from certexplain.plot.style import BLUE, GREEN, GREY, ORANGE, RED

Pair = tuple[int, int]

_MOST_LABELS = 60


def draw_graph(
    graph: Data,
    highlight: Tensor | None = None,
    *,
    edits: Tensor | None = None,
    nodes: Collection[int] = (),
    labels: Collection[object] | None = None,
    layout: Data | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a molecule as a chemist would, if `graph` has `smiles`, and any other graph as a layout.

    Args:
        graph: The unedited graph. It fixes the layout, so drawings of one graph line up.
        highlight: `[2, m]` edges to mark in orange.
        edits: `[2, m]` pairs to flip. Insertions are dashed green; deletions are dotted red.
        nodes: Nodes to mark in blue.
        labels: One label per node of a layout, in place of its number.
        layout: Another graph on the same nodes, whose layout to use.
        title: Plain text to put above the drawing.
        ax: Where to draw; a new figure by default.
    """
    ax = ax or plt.subplots(figsize=(4, 3))[1]
    edges = pairs_of(canonical_edges(graph.edge_index, graph.num_nodes)[0])
    marked, flipped = (set() if part is None else pairs_of(part) for part in (highlight, edits))
    if molecule := molecule_of(graph):
        position = _draw_molecule(ax, molecule, marked & edges, nodes)
    else:
        names = list(range(graph.num_nodes) if labels is None else labels)
        position = _positions(graph if layout is None else layout)
        _draw_layout(ax, position, names, edges, marked & edges, nodes)

    def clearance(curve: np.ndarray) -> float:
        return np.linalg.norm(curve[4:-4, None] - position, axis=2).min()

    def stroke(pairs: set[Pair], bend: float = 0, **style: Any) -> None:
        t = np.linspace(0, 1, 20)[:, None]
        for start, end in (position[list(pair)] for pair in sorted(pairs)):
            line, sideways = start + t * (end - start), bend * (end - start)[::-1] * [1, -1]
            curve = max((line + side * t * (1 - t) * sideways for side in (1, -1)), key=clearance)
            ax.plot(*curve.T, scalex=False, scaley=False, clip_on=False, **style)

    # New edges are bent, or they could hide behind a straight run of old ones.
    stroke(marked - edges, 0.5, color=ORANGE, linewidth=7, alpha=0.6, zorder=1)
    stroke(flipped - edges, 0.5, color=GREEN, linewidth=2, linestyle="--", zorder=1.5)
    stroke(flipped & edges, color="white", linewidth=8, solid_capstyle="butt", zorder=1.4)
    stroke(flipped & edges, color=RED, linewidth=2.5, linestyle=":", zorder=1.5)
    ax.set_axis_off()
    if title:
        ax.set_title(title, fontsize="medium", parse_math=False)
    return ax


def _draw_molecule(
    ax: Axes, molecule: Any, marked: set[Pair], nodes: Collection[int]
) -> np.ndarray:
    from rdkit.Chem.Draw import rdMolDraw2D

    canvas = rdMolDraw2D.MolDraw2DCairo(640, 480)
    options = canvas.drawOptions()
    options.addAtomIndices = True
    options.bondLineWidth = 3
    options.annotationFontScale = 0.65
    options.useBWAtomPalette()
    bonds = [molecule.GetBondBetweenAtoms(*pair).GetIdx() for pair in sorted(marked)]
    rdMolDraw2D.PrepareAndDrawMolecule(
        canvas,
        molecule,
        highlightAtoms=list(nodes),
        highlightBonds=bonds,
        highlightAtomColors=dict.fromkeys(nodes, (*to_rgb(BLUE), 0.4)),
        highlightBondColors=dict.fromkeys(bonds, to_rgb(ORANGE)),
    )
    canvas.FinishDrawing()
    ax.imshow(plt.imread(io.BytesIO(canvas.GetDrawingText())))
    points = map(canvas.GetDrawCoords, range(molecule.GetNumAtoms()))
    return np.array([(point.x, point.y) for point in points])


def _positions(graph: Data) -> np.ndarray:
    network = nx.empty_graph(graph.num_nodes)
    network.add_edges_from(sorted(pairs_of(graph.edge_index)))
    if 2 < len(network) <= _MOST_LABELS and nx.is_connected(network):
        position = nx.kamada_kawai_layout(network)
    else:
        position = nx.spring_layout(network, seed=0)
    return np.array([position[node] for node in network])


def _draw_layout(
    ax: Axes,
    position: np.ndarray,
    names: list[object],
    edges: set[Pair],
    marked: set[Pair],
    nodes: Collection[int],
) -> None:
    network, small = nx.empty_graph(len(names)), len(names) <= _MOST_LABELS
    nx.draw_networkx_edges(network, position, sorted(edges - marked), edge_color=GREY, ax=ax)
    nx.draw_networkx_edges(network, position, sorted(marked), edge_color=ORANGE, width=4, ax=ax)
    colours = ["#A6D3EE" if node in nodes else "white" for node in network]
    size = 260 if small else 25
    nx.draw_networkx_nodes(
        network, position, node_size=size, node_color=colours, edgecolors="#444444", ax=ax
    )
    if small:
        for node, name in enumerate(names):
            (x, y), text = position[node], str(name)
            font = max(5.5, 22 / max(len(text), 2.75))  # so that four digits fit in the circle
            ax.text(x, y, text, size=font, ha="center", va="center", parse_math=False)
    ax.margins(0.08)

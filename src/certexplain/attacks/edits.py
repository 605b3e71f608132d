"""Making edits to a graph."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from certexplain.graphs import both_directions, pairs_of


def apply_edits(graph: Data, edits: Tensor) -> Data:
    """A copy of `graph` in which each pair of `edits` is deleted if present, or else inserted.

    The copy keeps `x`, `y` and `name`. Inserted edges get zeros for `edge_attr` and `edge_truth`.
    It has no `smiles`, since it is no longer that molecule.

    Args:
        graph: An undirected graph.
        edits: `[2, m]` distinct pairs of nodes.
    """
    n, columns = graph.num_nodes, graph.edge_index.long()
    if edits.dim() != 2 or len(edits) != 2 or edits.is_floating_point():
        raise ValueError(f"edits must be integers of shape [2, m], not {list(edits.shape)}.")
    pairs = pairs_of(edits)
    if len(pairs) < edits.size(1) or not all(0 <= u < v < n for u, v in pairs):
        raise ValueError(
            f"edits must be distinct pairs of two different nodes from 0 to {n - 1}, "
            f"not {edits.t().tolist()}."
        )
    edits = edits.to(columns).sort(0).values
    keys, flipped = columns.amin(0) * n + columns.amax(0), edits[0] * n + edits[1]
    kept = ~torch.isin(keys, flipped)
    inserted = both_directions(edits[:, ~torch.isin(flipped, keys)])
    edited = Data(x=graph.x, edge_index=torch.cat([columns[:, kept], inserted], 1), y=graph.y)
    for key in ("edge_attr", "edge_truth"):
        if (values := getattr(graph, key, None)) is not None:
            zeros = values.new_zeros(inserted.size(1), *values.shape[1:])
            edited[key] = torch.cat([values[kept.to(values.device)], zeros])
    if "name" in graph:
        edited.name = graph.name
    return edited

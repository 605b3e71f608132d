"""The one interface of DnX, FastDnX, the baselines and the controls."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from certexplain.calling import Model
from certexplain.checks import whole_number
from certexplain.graphs import check_graph
from certexplain.nodes.adjacency import Adjacency
from certexplain.nodes.explanation import NodeExplanation, edges_to_nodes
from certexplain.nodes.rows import Rows
from certexplain.runtime import progress, shrinking

Nodes = int | Sequence[int] | np.ndarray | Tensor

_KEPT_SCORES = 2**24  # 200 MB
_LEAST_KEPT = 16


class NodeExplainer:
    """Scores the nodes within `hops` of each explained node. Subclass it and write `score`."""

    adjacency: Adjacency
    hops: int
    model: Model | None = None  #: what is explained; a control has none
    caveat = ""

    def __init__(self, graph: Data, hops: int = 3) -> None:
        check_graph(graph)
        self.adjacency = Adjacency.of(graph.edge_index, len(graph.x))
        self.hops = whole_number("hops", hops)

    def score(self, nodes: Tensor, rows: Rows) -> Tensor:
        """One score for each entry of `rows`, which are the rows of S^hops for `nodes`."""
        raise NotImplementedError

    def for_model(self, model: Model, graph: Data) -> "NodeExplainer":
        """The same method for another model. `audit` needs it wherever `model` is set."""
        raise NotImplementedError

    @shrinking
    def explain(self, nodes: Nodes, keep: int | None = None) -> NodeExplanation:
        """Explain any number of nodes, in chunks of bounded memory.

        Args:
            nodes: One node id, several, or a boolean mask over all nodes.
            keep: The most scores to keep for one node; the best are kept. By default the nodes
                share about 17 million, and get at least 16 each. Asking the result for a score
                that was dropped is an error.
        """
        ids = node_ids(nodes, self.adjacency.num_nodes).to(self.adjacency.edges.device)
        default = max(_LEAST_KEPT, _KEPT_SCORES // max(1, len(ids)))
        keep = default if keep is None else whole_number("keep", keep)
        parts, masks, sizes, done = [], [], [], 0
        with torch.no_grad(), progress(None, "Explaining", total=len(ids)) as bar:
            for rows in self.adjacency.rows(ids, self.hops):
                scores, mask = self._score_chunk(ids[done : (done := done + len(rows))], rows)
                if scores.shape != rows.ids.shape:
                    raise ValueError(f"Expected {len(rows.ids)} scores, not {list(scores.shape)}.")
                if not scores.sum(dtype=torch.float64).isfinite():
                    raise ValueError("The scores contain NaN or infinity, so cannot be ranked.")
                scored = rows.with_values(scores)
                parts.append(scored.best(keep) if (rows.counts > keep).any() else scored)
                masks += [] if mask is None else [mask]
                sizes.append(rows.counts)
                bar.update(len(rows))
        edge_masks = Rows.join(masks) if masks else None
        result = NodeExplanation(
            ids, Rows.join(parts), torch.cat(sizes), self.adjacency, edge_masks, self.caveat
        )
        values = result.scores.values
        if len(values) > len(ids) and torch.equal(*values.aminmax()):
            warnings.warn("The scores collapsed to one value: they rank nothing.", stacklevel=3)
        return result

    def _score_chunk(self, nodes: Tensor, rows: Rows) -> tuple[Tensor, Rows | None]:
        return self.score(nodes, rows), None


class EdgeExplainer(NodeExplainer):
    """Scores the edges of each neighbourhood, and nodes from those. Write `score_edges`."""

    def score_edges(self, node: int, members: Tensor) -> Tensor:
        """A score for each of `adjacency.edges`. Only those between `members` are read."""
        raise NotImplementedError

    def _score_chunk(self, nodes: Tensor, rows: Rows) -> tuple[Tensor, Rows]:
        counts, edges, ends = self.adjacency.edges_within(rows)
        scores = rows.values.new_zeros(len(edges))
        places = zip(edges.split(counts.tolist()), scores.split(counts.tolist()))
        tasks = zip(nodes.tolist(), rows.ids.split(rows.counts.tolist()), places)
        for node, members, (inside, place) in progress(tasks, "Masking", total=len(nodes)):
            if len(inside):
                place.copy_(self.score_edges(node, members)[inside])
        return edges_to_nodes(scores, ends, len(rows.ids)), Rows(counts, edges, scores)


def node_ids(nodes: Nodes, num_nodes: int) -> Tensor:
    """Checked node ids, from one id, several, or a boolean mask."""
    try:
        ids = nodes.flatten() if isinstance(nodes, Tensor) else torch.tensor(np.ravel(nodes))
    except TypeError as error:
        raise TypeError(f"nodes must be ids or a mask, not {type(nodes).__name__}.") from error
    if ids.dtype == torch.bool:
        if len(ids) != num_nodes:
            raise ValueError(f"A mask of nodes needs {num_nodes} entries, not {len(ids)}.")
        return ids.nonzero().flatten()
    if len(ids) and ids.is_floating_point():
        raise ValueError(f"Node ids must be whole numbers, not {ids.dtype}.")
    ids = ids.long()
    if (outside := (ids < 0) | (ids >= num_nodes)).any():
        raise ValueError(f"There is no node {int(ids[outside][0])}: ids run to {num_nodes - 1}.")
    return ids

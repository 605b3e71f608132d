"""The one canonical form of an undirected graph, and its validation.

An edge is a pair u < v, and edges are sorted. Self-loops are ignored, a repeated edge counts
once, and the order of the caller's `edge_index` columns never matters.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData


def canonical_edges(edge_index: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """Return the sorted `[2, edges]` pairs u < v, and each column's edge (-1 for a self-loop)."""
    _check_edge_index(edge_index)
    if edge_index.numel() and not 0 <= edge_index.min() <= edge_index.max() < num_nodes:
        raise ValueError(f"edge_index names a node outside 0..{num_nodes - 1}.")
    edges, edge_of_column, one_way = _merge_directions(edge_index.long(), num_nodes)
    if one_way.any():
        raise ValueError(_one_way_message("The graph", edges[:, one_way][:, 0]))
    return edges, edge_of_column


def both_directions(edges: Tensor) -> Tensor:
    """The PyG `edge_index` of canonical edges: every (u, v), then every (v, u)."""
    return torch.cat([edges, edges.flip(0)], dim=1)


def pairs_of(edges: Tensor) -> set[tuple[int, int]]:
    """The columns of `[2, m]` as pairs u < v."""
    return {(min(pair), max(pair)) for pair in edges.t().tolist()}


def check_graph(graph: object, name: str = "The graph") -> None:
    """Refuse, by name, anything but a PyG `Data` with node features and an `edge_index`."""
    if isinstance(graph, HeteroData):
        raise TypeError(f"{name} is heterogeneous, and heterogeneous graphs are not supported.")
    if not isinstance(graph, Data):
        raise TypeError(f"{name} is a {type(graph).__name__}, not a PyG Data.")
    x = graph.x
    if not isinstance(x, Tensor):
        raise ValueError(f"{name} has no node features. Set x, for example to torch.ones(n, 1).")
    if x.dim() == 0 or len(x) == 0:
        raise ValueError(f"{name} has no nodes.")
    if not x.isfinite().all():
        raise ValueError(f"{name} has NaN or infinite node features.")
    _check_edge_index(graph.edge_index, name)


@dataclass(frozen=True)
class Graphs:
    """Many graphs in canonical form, packed into a few tensors on one device."""

    x: Tensor  #: `[nodes, ...]`, graph after graph
    num_nodes: Tensor  #: `[graphs]`
    edges: Tensor  #: `[2, edges]`, graph after graph, each in its own node numbers
    num_edges: Tensor  #: `[graphs]`
    edge_attr: Tensor | None = None  #: `[edges, ...]`

    @classmethod
    def pack(
        cls, graphs: Sequence[Data], device: torch.device | None = None, edge_attr: bool = False
    ) -> "Graphs":
        """Validate and pack `graphs`, with their edge attributes if asked for and present."""
        x, num_nodes, columns, num_columns, attr = _concatenate(graphs, edge_attr, device)
        owner = torch.repeat_interleave(num_columns, output_size=columns.size(1))
        outside = ((columns < 0) | (columns >= num_nodes[owner])).any(0)
        if outside.any():
            raise ValueError(f"Graph {int(owner[outside][0])} has an edge to a node that x lacks.")

        first_node = starts(num_nodes)
        edges, edge_of_column, one_way = _merge_directions(columns + first_node[owner], len(x))
        owner = torch.searchsorted(first_node, edges[0].contiguous(), right=True) - 1
        edges = edges - first_node[owner]
        if one_way.any():
            name = f"Graph {int(owner[one_way][0])}"
            raise ValueError(_one_way_message(name, edges[:, one_way][:, 0]))
        if attr is not None:
            attr = _attribute_per_edge(attr, edge_of_column, owner)
        return cls(x, num_nodes, edges, owner.bincount(minlength=len(graphs)), attr)

    def __len__(self) -> int:
        return len(self.num_nodes)

    def __getitem__(self, index: Tensor) -> "Graphs":
        """The graphs at `index`, in that order."""
        if len(self) == len(index) == 1:
            return self
        num_nodes, num_edges = self.num_nodes[index], self.num_edges[index]
        nodes = ranges(starts(self.num_nodes)[index], num_nodes)
        edges = ranges(starts(self.num_edges)[index], num_edges)
        attr = None if self.edge_attr is None else self.edge_attr[edges]
        return Graphs(self.x[nodes], num_nodes, self.edges[:, edges], num_edges, attr)

    def by_size(self) -> list[tuple[int, Tensor]]:
        """Each number of nodes that occurs, with the positions of the graphs that have it."""
        sizes, order = self.num_nodes.sort(stable=True)
        distinct, counts = torch.stack(sizes.unique_consecutive(return_counts=True)).tolist()
        return list(zip(distinct, order.split(counts)))

    @property
    def graph_of_node(self) -> Tensor:
        return torch.repeat_interleave(self.num_nodes, output_size=len(self.x))

    @property
    def graph_of_edge(self) -> Tensor:
        return torch.repeat_interleave(self.num_edges, output_size=self.edges.size(1))

    def as_pyg(self) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """`x, edge_index, batch, edge_attr`, with the columns of `both_directions`."""
        edges = self.edges + starts(self.num_nodes)[self.graph_of_edge]
        attr = None if self.edge_attr is None else torch.cat([self.edge_attr] * 2)
        return self.x, both_directions(edges), self.graph_of_node, attr


def class_labels(graphs: Sequence[Data]) -> Tensor:
    """Each graph's class, from its `y`. Anything but one whole number from 0 up is refused."""
    labels = [graph.y for graph in graphs]
    for number, label in enumerate(labels):
        if label is None:
            raise ValueError(f"Graph {number} has no label y.")
        if isinstance(label, Tensor) and label.numel() != 1:
            raise ValueError(
                f"Graph {number} has {label.numel()} labels. Multi-task labels are not supported."
            )
    y = torch.tensor([float(label) for label in labels], dtype=torch.float64)
    if (bad := (y != y.round()) | (y < 0)).any():
        raise ValueError(
            f"Graph {int(bad.nonzero()[0])} has the label {y[bad][0]:g}, but classes are numbered "
            "0, 1, 2 and so on. Regression is not supported."
        )
    return y.long()


def refuse_regression(graphs: Sequence[Data]) -> None:
    """A regressor's one output looks like a logit, so only the graphs' labels can give it away."""
    labels = (torch.as_tensor(g.y) for g in graphs[:32] if isinstance(g.y, Tensor | float))
    if any(y.is_floating_point() and (y.nan_to_num() % 1).any() for y in labels):
        raise ValueError("The graphs have fractional labels y. Regression is not supported.")


def starts(counts: Tensor) -> Tensor:
    """Where each run begins when runs of these lengths are laid end to end."""
    return counts.cumsum(0) - counts


def ranges(first: Tensor, counts: Tensor) -> Tensor:
    """`arange(first[i], first[i] + counts[i])` for every i, concatenated."""
    shift = (first - starts(counts)).repeat_interleave(counts)
    return torch.arange(len(shift), device=shift.device) + shift


def _concatenate(
    graphs: Sequence[Data], with_attr: bool, device: torch.device | None
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor | None]:
    """Join the raw tensors. Graphs are inspected one by one only to name a fault."""
    try:
        xs, indices = [graph.x for graph in graphs], [graph.edge_index for graph in graphs]
        x, columns = _cat(xs, 0).to(device), _cat(indices, 1).to(device)
        _check_edge_index(columns)
        sizes = [[part.shape[0] for part in xs], [part.shape[1] for part in indices]]
        if min(sizes[0]) == 0 or not x.isfinite().all():
            raise ValueError("a graph is empty or has features that are not finite")
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        for number, graph in enumerate(graphs):
            check_graph(graph, f"Graph {number}")
            if graph.x.shape[1:] != graphs[0].x.shape[1:]:
                raise ValueError(
                    f"Graph {number} has features of shape {list(graph.x.shape[1:])}, "
                    f"but graph 0 has {list(graphs[0].x.shape[1:])}."
                ) from None
        raise ValueError(f"The graphs cannot be batched: {error}") from error

    attr = None
    attrs = [graph.edge_attr for graph in graphs] if with_attr else []
    if any(part is not None for part in attrs):
        for number, (part, count) in enumerate(zip(attrs, sizes[1])):
            if part is None or len(part) != count:
                raise ValueError(f"Graph {number} needs one edge_attr row per edge_index column.")
        attr = torch.cat(attrs).to(x.device)
    num_nodes, num_columns = torch.from_numpy(np.array(sizes)).to(x.device)
    return x, num_nodes, columns.long(), num_columns, attr


def _cat(parts: list[Tensor], dim: int) -> Tensor:
    """`torch.cat` of many small tensors. It has a much quicker route for small results."""
    return torch.cat([torch.cat(parts[i : i + 64], dim) for i in range(0, len(parts), 64)], dim)


def _merge_directions(edge_index: Tensor, num_nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """The sorted edges, each column's edge, and which edges lack one of their directions."""
    source, target = edge_index
    loop = source == target
    keys = torch.minimum(source, target) * num_nodes + torch.maximum(source, target)
    keys, edge_of_column = keys.masked_fill_(loop, -1).unique(return_inverse=True)
    seen = torch.zeros(2 * len(keys), dtype=torch.bool, device=keys.device)
    seen[2 * edge_of_column + (source < target)] = True
    skip = int(loop.any())  # all loops share the first key
    keys, one_way = keys[skip:], (seen[0::2] != seen[1::2])[skip:]
    return torch.stack([keys // num_nodes, keys % num_nodes]), edge_of_column - skip, one_way


def _attribute_per_edge(attr: Tensor, edge_of_column: Tensor, owner: Tensor) -> Tensor:
    attr, edge_of_column = attr[edge_of_column >= 0], edge_of_column[edge_of_column >= 0]
    merged = attr.new_zeros(len(owner), *attr.shape[1:])
    merged[edge_of_column] = attr
    differing = (merged[edge_of_column] != attr).nonzero()
    if len(differing):
        raise ValueError(
            f"Graph {int(owner[edge_of_column[differing[0, 0]]])} has edge_attr that is NaN, or "
            "differs between the directions or repeats of one edge."
        )
    return merged


def _check_edge_index(edge_index: object, name: str = "The graph") -> None:
    if not isinstance(edge_index, Tensor) or edge_index.dim() != 2 or len(edge_index) != 2:
        found = list(edge_index.shape) if isinstance(edge_index, Tensor) else repr(edge_index)
        raise ValueError(f"{name} needs an edge_index tensor of shape [2, columns], not {found}.")
    if edge_index.is_floating_point() or edge_index.dtype == torch.bool:
        raise ValueError(f"{name} needs an integer edge_index, not {edge_index.dtype}.")


def _one_way_message(name: str, edge: Tensor) -> str:
    return (
        f"{name} lists the edge {tuple(edge.tolist())} in one direction only, and graphs must be "
        "undirected. Mend it with graph = torch_geometric.transforms.ToUndirected()(graph)."
    )

"""The normalised adjacency S, its powers and its neighbourhoods, with no n x n matrix."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad

from certexplain.graphs import canonical_edges, ranges, starts
from certexplain.nodes.rows import Rows
from certexplain.runtime import chunk_size

#: The products in one chunk of sparse work. Each takes about 100 bytes at the peak.
CHUNK = {"cpu": 2**21, "cuda": 2**25}


class Adjacency(nn.Module):
    """S = D^-1/2 (A + I) D^-1/2, where D holds the degrees of A + I.

    Args:
        edges: The `[2, edges]` sorted pairs u < v of `graphs.canonical_edges`.
        num_nodes: The number of nodes.
    """

    edges: Tensor
    counts: Tensor  # S in compressed rows: entries per row, where each row begins, columns, values
    first: Tensor
    columns: Tensor
    values: Tensor

    def __init__(self, edges: Tensor, num_nodes: int) -> None:
        super().__init__()
        self.num_nodes = num_nodes
        self._scipy: list[csr_array] = []  # S, made on first use and shared by shallow copies
        loops = torch.arange(num_nodes, device=edges.device)
        rows = torch.cat([edges[1], loops, edges[0]])
        # Listed so, a stable sort by row also leaves each row's columns ascending.
        columns = torch.cat([edges[0], loops, edges[1]])[rows.int().argsort(stable=True)]
        counts = rows.bincount(minlength=num_nodes)
        scale = counts.double().rsqrt().float()
        values = scale.repeat_interleave(counts, output_size=len(rows)) * scale[columns]
        tensors = {"edges": edges, "counts": counts, "columns": columns, "values": values}
        for name, tensor in (tensors | {"first": starts(counts)}).items():
            self.register_buffer(name, tensor, persistent=False)

    @classmethod
    def of(cls, edge_index: Tensor, num_nodes: int) -> "Adjacency":
        """From a PyG `edge_index`. Self-loops are ignored, and a repeated edge counts once."""
        return cls(canonical_edges(edge_index, num_nodes)[0], num_nodes)

    @property
    def degree(self) -> Tensor:
        return self.counts - 1

    def propagate(self, x: Tensor, hops: int) -> Tensor:
        """S^hops x, for `[nodes, features]` x. A row is summed in one order, on any device."""
        values = self.values.to(x.dtype)
        for _ in range(hops):
            x = embedding_bag(self.columns, x, self.first, mode="sum", per_sample_weights=values)
        return x

    def rows(self, nodes: Tensor, hops: int) -> Iterator[Rows]:
        """The rows of S^hops for `nodes`, in order, in chunks of bounded size.

        Row u has an entry for each node within `hops` of u. Near hubs, a chunk has fewer rows.
        """
        if hops == 0 or not len(nodes):
            yield Rows(torch.ones_like(nodes), nodes, self.values.new_ones(len(nodes)))
            return
        step = self._step_with_scipy if self.values.is_cpu else self._step_by_sorting
        step = self._first_step if hops == 1 else step
        for shorter in self.rows(nodes, hops - 1):
            yield from map(step, shorter.split(self.counts[shorter.ids], self._budget))

    def edges_within(self, groups: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """The edges with both ends in one row of `groups`, row after row.

        Returns:
            Their count per row, their columns in `edges`, and the `[2, m]` entries of their ends.
        """
        later = self.edges[0].bincount(minlength=self.num_nodes)  # neighbours of a larger number
        first, found, done = starts(later), [], 0
        for part in groups.split(later[groups.ids] + 1, self._budget):
            edge = ranges(first[part.ids], later[part.ids])
            near = torch.repeat_interleave(later[part.ids], output_size=len(edge))
            far = part.find(part.owner[near], self.edges[1, edge])
            found.append(torch.stack([edge, near + done, far + done])[:, far >= 0])
            done += len(part.ids)
        table = torch.cat(found, dim=1)
        return groups.owner[table[1]].bincount(minlength=len(groups)), table[0], table[1:]

    @property
    def _budget(self) -> int:
        return chunk_size(CHUNK["cpu" if self.values.is_cpu else "cuda"])

    def _first_step(self, rows: Rows) -> Rows:
        """Rows of the identity times S are rows of S."""
        counts = self.counts[rows.ids]
        entries = ranges(self.first[rows.ids], counts)
        return Rows(counts, self.columns[entries], self.values[entries])

    def _step_by_sorting(self, rows: Rows) -> Rows:
        """`rows` times S: list every product, then add up those that share a place."""
        counts = self.counts[rows.ids]
        entries = ranges(self.first[rows.ids], counts)
        source = torch.repeat_interleave(counts, output_size=len(entries))
        products = rows.values[source] * self.values[entries]
        keys, order = (rows.owner[source] * self.num_nodes + self.columns[entries]).sort(
            stable=True
        )
        keys, repeats = keys.unique_consecutive(return_counts=True)
        values = embedding_bag(order, products[:, None], starts(repeats), mode="sum").flatten()
        counts = (keys // self.num_nodes).bincount(minlength=len(rows))
        return Rows(counts, keys % self.num_nodes, values)

    def _step_with_scipy(self, rows: Rows) -> Rows:
        """The same product. On a CPU, SciPy's needs no sort and is several times quicker."""
        product = _compressed(rows, self.num_nodes) @ self._matrix
        counts, ids = torch.from_numpy(np.diff(product.indptr)), torch.from_numpy(product.indices)
        return Rows(counts.long(), ids.long(), torch.from_numpy(product.data))

    @property
    def _matrix(self) -> csr_array:
        if not self._scipy:
            whole = Rows(self.counts, self.columns, self.values)
            self._scipy.append(_compressed(whole, self.num_nodes))
        return self._scipy[0]


def _compressed(rows: Rows, width: int) -> csr_array:
    index_type = torch.int32 if max(len(rows.ids), width) < 2**31 else torch.int64
    bounds = pad(rows.counts.cumsum(0), (1, 0))
    arrays = rows.values.float(), rows.ids.to(index_type), bounds.to(index_type)
    return csr_array(tuple(array.numpy() for array in arrays), shape=(len(rows), width))

"""What every node-level explainer returns."""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from certexplain.checks import whole_number
from certexplain.graphs import ranges
from certexplain.nodes.adjacency import Adjacency
from certexplain.nodes.rows import Rows


@dataclass(frozen=True, repr=False)
class NodeExplanation:
    """For each explained node, a score for every node in its neighbourhood. Higher matters more."""

    nodes: Tensor  #: `[m]`: the explained nodes, as they were asked for
    scores: Rows  #: a row for each: the ids and scores of its neighbourhood
    sizes: Tensor  #: `[m]`: the nodes in each neighbourhood, kept in `scores` or not
    adjacency: Adjacency  #: of the whole graph
    masks: Rows | None = None  #: the edge scores of an explainer that scores edges itself
    caveat: str = ""  #: a reason to distrust the scores, if the explainer knows one

    def __len__(self) -> int:
        return len(self.nodes)

    def top_k(self, k: int) -> Tensor:
        """`[m, k]` node ids, best first. Ties go to the smaller id.

        A row ends in -1s where the neighbourhood has fewer than k nodes.
        """
        best = self.best(k)
        top = best.ids.new_full((len(self), k), -1)
        return top.masked_scatter_(torch.arange(k).to(top) < best.counts[:, None], best.ids)

    def best(self, k: int) -> Rows:
        """Each row's k best nodes with their scores."""
        self._require(whole_number("k", k))
        return self.scores.best(k)

    def edge_scores(self) -> Rows:
        """A score for each edge within each neighbourhood. Ids are columns of `adjacency.edges`.

        Unless the explainer scored edges itself, an edge gets the sum of its two ends' scores.
        """
        if self.masks is not None:
            return self.masks
        self._require(self.adjacency.num_nodes)
        counts, edges, ends = self.adjacency.edges_within(self.scores)
        return Rows(counts, edges, self.scores.values[ends].sum(0))

    def top_edges(self, k: int) -> list[Tensor]:
        """For each explained node, its `[2, k]` best edges u < v, or all if there are fewer."""
        best = self.edge_scores().best(whole_number("k", k))
        return list(self.adjacency.edges[:, best.ids].split(best.counts.tolist(), dim=1))

    def to_dense(self) -> Tensor:
        """`[m, n]` scores, zero outside each neighbourhood. For small graphs or few nodes."""
        self._require(self.adjacency.num_nodes)
        dense = self.scores.values.new_zeros(len(self), self.adjacency.num_nodes)
        return dense.index_put_((self.scores.owner, self.scores.ids), self.scores.values)

    def to_frame(self, k: int = 5) -> pd.DataFrame:
        """A row for each of the k best nodes (`member`) of each explained `node`."""
        best = self.best(k)
        rank = ranges(torch.ones_like(best.counts), best.counts)
        columns = self.nodes[best.owner], rank, best.ids, best.values
        names = "node", "rank", "member", "score"
        return pd.DataFrame({name: column.cpu().numpy() for name, column in zip(names, columns)})

    @property
    def collapsed(self) -> Tensor:
        """`[m]`: where several nodes all have one score, so that their order means nothing."""
        rows = self.scores
        differs = rows.values != rows.values[rows.counts.cumsum(0) - 1][rows.owner]
        return (rows.total(differs.long()) == 0) & (rows.counts > 1)

    def __repr__(self) -> str:
        head = f"NodeExplanation of {len(self)} node{'s' * (len(self) != 1)}"
        if not len(self):
            return head
        notes = [
            f"{head}, with {int(self.sizes.min())} to {int(self.sizes.max())} candidates each."
        ]
        if (self.scores.counts < self.sizes).any():
            notes.append(f"Only the best {int(self.scores.counts.max())} of each are kept.")
        if collapsed := int(self.collapsed.sum()):
            notes.append(f"The scores collapsed to one value for {collapsed} of them.")
        return " ".join([*notes, self.caveat]).strip()

    def _require(self, count: int) -> None:
        if (self.scores.counts < self.sizes.clamp(max=count)).any():
            raise ValueError(
                f"Only each node's best {int(self.scores.counts.max())} scores were kept, and this "
                "needs more. Explain fewer nodes at once, or raise explain(..., keep=)."
            )


def edges_to_nodes(edge_scores: Tensor, ends: Tensor, count: int) -> Tensor:
    """Score `count` nodes from the scores of edges with `[2, edges]` ends.

    As in Pereira et al. (2023), a node with d edges gets their sum over 1 + 2d.
    """
    total = edge_scores.new_zeros(count).index_add_(0, ends.flatten(), edge_scores.repeat(2))
    return total / (1 + 2 * ends.flatten().bincount(minlength=count))

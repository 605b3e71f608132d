"""From graphs to votes: every voter decides on its hybrid subgraph, and the votes are counted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch_geometric.data import Data

from certexplain.decisions import Decider
from certexplain.dense import DenseGraphs
from certexplain.graphs import Graphs
from certexplain.partition import Partition
from certexplain.runtime import chunk_size
from certexplain.selection import quota, top_fraction

# The fixed cost of a block, in voters times squared nodes.
_START_COST_CPU, _START_COST_GPU = 20_000, 10_000_000


class Voter(Protocol):
    """What it takes to hold a vote. `XGNNCert` is one."""

    partition: Partition
    gamma: float

    def decider(self) -> Decider: ...
    def pack(self, graphs: Sequence[Data], decider: Decider) -> Graphs: ...


@dataclass(frozen=True)
class Votes:
    """The votes on some graphs. Pairs are all u < v, in sorted order."""

    classes: Tensor  #: `[graphs, classes]`: votes for each class
    pairs: Tensor  #: `[graphs, pairs]`: votes for each pair, from the majority's voters
    ends: Tensor  #: `[pairs, 2]`
    is_edge: Tensor  #: `[graphs, pairs]`
    is_non_edge: Tensor  #: `[graphs, pairs]`; a pair with a node that the graph lacks is neither
    collapsed: Tensor  #: `[graphs]`: whether ties made every voter vote for all its edges


def blocks(graphs: Graphs, partition: Partition) -> Iterator[tuple[Tensor, DenseGraphs]]:
    """Groups of graphs of like size that fit in memory together, each with its positions."""
    features, device = graphs.x[0].numel(), graphs.x.device
    start_cost = _START_COST_CPU if device.type == "cpu" else _START_COST_GPU
    groups: list[tuple[int, list[Tensor]]] = []
    for n, index in reversed(graphs.by_size()):
        # Smaller graphs join the last group if padding them costs less than starting another.
        waste = (groups[-1][0] if groups else n) ** 2 - n**2
        if groups and len(index) * partition.num_subgraphs * waste < start_cost:
            groups[-1][1].append(index)
        else:
            groups.append((n, [index]))
    for n, members in groups:
        rows = _rows_at_once(n, features, partition, device)
        for part in torch.cat(members).split(max(1, rows // partition.num_subgraphs)):
            yield part, DenseGraphs.of(graphs[part], all_pairs=True)


def count_votes(
    graphs: DenseGraphs, partition: Partition, decider: Decider, gamma: float | None
) -> Votes:
    """Poll every voter on `graphs`, laid out with all pairs. Without `gamma`, on labels alone."""
    (count, num_pairs), device = graphs.held.shape, graphs.x.device
    num_voters, select = partition.num_subgraphs, None if gamma is None else top_fraction(gamma)
    step = _rows_at_once(graphs.n, graphs.x[0, 0].numel(), partition, device)
    tally = choices = None
    for numbers in torch.arange(count * num_voters, device=device).split(step):
        row = numbers // num_voters
        subgraphs, pair = partition.hybrids(graphs, row, numbers % num_voters)
        labels, chosen = decider.decide(subgraphs, select)
        if tally is None or choices is None:
            # Pairs are tallied per class, since the majority is known only at the end.
            shape = (count * decider.num_classes, num_pairs + 1)
            tally, choices = row.new_zeros(shape), row.new_zeros(count, 2)
        place = row * decider.num_classes + labels
        tally[:, -1].index_add_(0, place, torch.ones_like(place))
        if gamma is not None:
            cell = pair.add_((place * (num_pairs + 1))[:, None])
            tally.view(-1).scatter_add_(0, cell.flatten(), chosen.flatten().long())
            size = subgraphs.held.sum(1)
            left_out = torch.stack([size - quota(size, gamma), size - chosen.sum(1)], 1)
            choices.index_add_(0, row, left_out.clamp(min=0))

    assert tally is not None and choices is not None
    tally = tally.view(count, -1, num_pairs + 1)
    classes = tally[..., -1]
    pairs = tally[torch.arange(count, device=device), classes.argmax(1), :-1]
    collapsed = (choices[:, 0] > 0) & (choices[:, 1] == 0)
    ends = graphs.ends[0]
    absent = ~graphs.held if graphs.nodes is None else ~graphs.held & graphs.nodes[:, ends[:, 1]]
    return Votes(classes, pairs, ends, graphs.held, absent, collapsed)


def ballots(
    graphs: DenseGraphs, voter: Tensor, partition: Partition, decider: Decider, gamma: float
) -> tuple[Tensor, Tensor]:
    """The label that `voter[i]` gives `graphs[i]`, and a mask of the pairs that it picks."""
    row = torch.arange(len(voter), device=graphs.x.device)
    subgraphs, pair = partition.hybrids(graphs, row, voter.to(row))
    labels, chosen = decider.decide(subgraphs, top_fraction(gamma))
    return labels, torch.zeros_like(graphs.held).scatter_(1, pair, chosen)


def _rows_at_once(n: int, features: int, partition: Partition, device: torch.device) -> int:
    seen = partition.p + 1 / partition.num_subgraphs
    cost = int((seen + 0.05) * n * n / 2) + n * features // 8 + 8
    return chunk_size((1 << (20 if device.type == "cpu" else 25)) // cost)

"""What each voter says of a node: a class, and one nominated edge.

Every sum here adds whole numbers that float64 holds exactly, and every other step works on one
number at a time. So a ballot depends on the voter's own subgraph, down to the last bit: not on
other voters' edges, the nodes asked for, the chunks, the order of the edges or the device.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from certexplain.certify.radius import majority
from certexplain.nodecert.buckets import Block, Subgraphs, allocate
from certexplain.nodecert.student import UNIT
from certexplain.nodes.rows import flip_negatives

#: The standing of a voter that holds no edge at the node.
NO_NOMINATION = -(2**63)


@dataclass(frozen=True)
class Ballots:
    """The votes and nominations of T voters on some nodes."""

    node: Tensor  #: `[nodes]`
    logits: Tensor  #: `[nodes, T, classes]`, centred across classes
    vote: Tensor  #: `[nodes, T]`, each voter's class; ties go to the smaller
    label: Tensor  #: `[nodes]`, the majority
    label_radius: Tensor  #: `[nodes]`
    #: `[nodes, T]`: one integer that orders nominations by score, then by the smaller neighbour.
    standing: Tensor

    @property
    def neighbour(self) -> Tensor:
        """`[nodes, T]`: the far end of each nominated edge; -1 where the voter holds none."""
        return neighbour_of(self.standing)

    @property
    def score(self) -> Tensor:
        """`[nodes, T]`: what each nominated edge adds to its voter's logit of `label`, or NaN."""
        score = flip_negatives((self.standing >> 32).int()).view(torch.float32) * UNIT
        return score.masked_fill_(self.standing == NO_NOMINATION, torch.nan)


def poll(subgraphs: Subgraphs, messages: Tensor, nodes: Tensor) -> Iterator[Ballots]:
    """The ballots on `nodes`, a chunk at a time, given `Student.messages`."""
    voters, (_, count, classes) = subgraphs.num_subgraphs, messages.shape

    def sent(block: Block, table: Tensor) -> Tensor:
        # The outermost level is the same for all voters, so it has one row per node.
        return table.index_select(0, block.neighbour if len(table) == count else block.far_seat)

    def gather(block: Block, own: Tensor, table: Tensor, incoming: Tensor) -> Tensor:
        """`own + S table` for the block's seats, as `[rows, T, classes]`."""
        kept = table.view(count, -1, classes).index_select(0, block.nodes)
        total = (kept * block.loop.view(-1, voters, 1)).round_()
        total += own.index_select(0, block.nodes)[:, None]
        terms = (incoming * block.weight[:, None]).round_()
        total.view(-1, classes).index_add_(0, block.seat, terms)
        return total

    # Horner's rule: m_L = h_L, then m_l = h_l + S m_(l+1), down to the logits m_0.
    levels = [messages[-1]]
    for hop in range(len(messages) - 2, 0, -1):
        table = allocate((count, voters, classes), messages.dtype, messages.device)
        for block in subgraphs.blocks(torch.arange(count, device=nodes.device), classes):
            table[block.nodes] = gather(block, messages[hop], levels[0], sent(block, levels[0]))
        levels.insert(0, table.view(-1, classes))

    for block in subgraphs.blocks(nodes, classes):
        incoming = [sent(block, table) for table in levels]
        logits = gather(block, messages[0], levels[0], incoming[0])
        vote = logits.argmax(2)
        tally = vote.new_zeros(len(vote), classes).scatter_add_(1, vote, torch.ones_like(vote))
        label, label_radius = majority(tally)
        standing = _nominate(block, incoming, label).view(-1, voters)
        yield Ballots(block.nodes, logits.mul_(UNIT), vote, label, label_radius, standing)


def _nominate(block: Block, incoming: list[Tensor], label: Tensor) -> Tensor:
    """The standing of each seat's best edge.

    A walk is credited to the first edge that it takes. It may first idle on the self-loop, so
    the edge (u, j) adds `S_uj (m_1[j] + S_uu m_2[j] + S_uu^2 m_3[j])` to the logits of u.
    """
    column = label.index_select(0, block.row)[:, None]
    carried = incoming[-1].gather(1, column).flatten()
    for level in reversed(incoming[:-1]):
        carried.mul_(block.loop.index_select(0, block.seat)).add_(level.gather(1, column).flatten())
    score = carried.mul_(block.weight).float().add_(0.0)  # adding zero turns -0.0 into 0.0
    standing = flip_negatives(score.view(torch.int32)).long().mul_(2**32)
    standing.add_(2**32 - 1).sub_(block.neighbour)
    best = standing.new_full(block.loop.shape, NO_NOMINATION)
    return best.scatter_reduce_(0, block.seat, standing, "amax")


def neighbour_of(standing: Tensor) -> Tensor:
    return (~standing & (2**32 - 1)).masked_fill_(standing == NO_NOMINATION, -1)

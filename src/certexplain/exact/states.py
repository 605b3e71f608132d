"""Every input that edits can give each voter, evaluated once.

An edit reaches only the voter that owns its pair. So an attack picks one state per voter, a
state being a set of flips in that voter's bucket, and its effects on the votes add up.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice

import numpy as np
import torch

from certexplain.certify import voting
from certexplain.certify.certificate import Certificate
from certexplain.certify.voting import Voter
from certexplain.decisions import Decider
from certexplain.dense import DenseGraphs, pair_number

#: The label of a wild state, which may do anything and stands for all that were not evaluated.
WILD = -1

INCONSISTENT = (
    "The voter gave two answers for one graph, so nothing can be certified. The model and the "
    "explainer must depend on their own graph alone, and must not change between calls."
)

_CELLS_AT_ONCE = 1 << 19  # states x pairs; the clock is read between such batches


@dataclass(frozen=True)
class States:
    """The states of all voters on one graph, sorted by voter and then by cost."""

    voter: np.ndarray  #: `[states]`
    cost: np.ndarray  #: `[states]`: the number of flips
    label: np.ndarray  #: `[states]`
    edits: np.ndarray  #: `[states]`: a tuple of the flipped pairs' positions; empty if wild
    flips: np.ndarray  #: `[states, pairs]`
    change: np.ndarray  #: `[states, pairs]`: -1, 0 or 1 vote, against the voter's clean state

    def __len__(self) -> int:
        return len(self.voter)

    @property
    def starts(self) -> np.ndarray:
        """The first row of each voter that has states."""
        return np.flatnonzero(np.diff(self.voter, prepend=-1))

    @property
    def attack(self) -> tuple[int, ...]:
        """The edits of all these states together."""
        return tuple(sorted(chain.from_iterable(self.edits)))

    def __getitem__(self, rows: np.ndarray) -> "States":
        return States(*(part[rows] for part in vars(self).values()))


@dataclass(frozen=True)
class Election:
    """One graph's clean vote, and all that an attacker can do to it. Pairs keep their order."""

    label: int
    num_classes: int
    k: int
    size: int  #: edges in the explanation: k, or fewer if the graph has fewer
    deletions: bool  #: whether the threat model lets them be deleted
    ballots: np.ndarray  #: `[voters]`: each voter's clean label
    votes: np.ndarray  #: `[pairs]`: clean votes, from the voters that agree with the label
    is_edge: np.ndarray  #: `[pairs]`
    explains: np.ndarray  #: `[pairs]`: whether the pair is in the explanation
    states: States

    @property
    def progress(self) -> np.ndarray:
        """`[states, pairs]`: votes that outsiders gain, and that explanation edges lose."""
        return self.states.change * np.where(self.explains, -1, 1).astype(np.int8)

    def keeping(self, rows: np.ndarray) -> "Election":
        return replace(self, states=self.states[rows])

    def narrowed(self, columns: np.ndarray, among: np.ndarray) -> "Election":
        """Only these pairs, and those states `among` that can help an attack on them.

        Of a voter's states that look alike on these pairs, the cheapest stands for all.
        """
        whole = self.states
        rows = np.flatnonzero(among)
        flips, change = (part[rows].take(columns, 1) for part in (whole.flips, whole.change))
        is_edge, explains = self.is_edge[columns], self.explains[columns]
        helps = (np.where(explains, change < 0, change > 0) | flips & (explains | ~is_edge)).any(1)
        owner = whole.voter[rows].astype(">u2")[:, None].view(np.uint8)
        looks = np.hstack([owner, np.packbits(flips, 1), np.packbits(change != 0, 1)])
        first = np.sort(np.unique(looks.view(f"V{looks.shape[1]}"), return_index=True)[1])
        first = first[helps[first]]
        rows = rows[first]
        per_state = (part[rows] for part in (whole.voter, whole.cost, whole.label, whole.edits))
        states = States(*per_state, flips[first], change[first])  # type: ignore[call-arg]
        return replace(
            self,
            votes=self.votes[columns],
            is_edge=is_edge,
            explains=explains,
            states=states,
        )


def poll(
    voter: Voter,
    decider: Decider,
    graph: DenseGraphs,
    certificate: Certificate,
    max_states: int,
    deadline: float,
) -> Election:
    """Evaluate states of `graph`, fewest flips first, until all are done or a limit is reached."""
    num_voters, is_edge = voter.partition.num_subgraphs, graph.held[0].cpu().numpy()
    bucket = voter.partition.buckets(graph.n).numpy()
    explains = np.zeros_like(is_edge)
    explains[pair_number(certificate.edges[0], certificate.edges[1], graph.n).numpy()] = True
    deletions = certificate.threat == "any"
    editable = ~explains | deletions

    def evaluate(states: list[tuple[int, ...]], owner: np.ndarray) -> list[np.ndarray]:
        cost = np.fromiter(map(len, states), int, len(states))
        flips = np.zeros((len(states), len(is_edge)), dtype=bool)
        flips[np.arange(len(states)).repeat(cost), list(chain.from_iterable(states))] = True
        label, votes = _decide(voter, decider, graph, owner, flips)
        edits = np.fromiter(states, object, len(states))
        return [owner, cost, label, edits, flips, votes & (label == certificate.label)[:, None]]

    step = max(1, _CELLS_AT_ONCE // max(1, len(is_edge)) * (1 if graph.x.is_cpu else 16))
    everyone = np.split(np.arange(num_voters), range(step, num_voters, step))
    _, _, ballots, _, _, clean = _joined([evaluate([()] * len(part), part) for part in everyone])
    votes = clean.sum(0)
    same_label = np.bincount(ballots).argmax() == certificate.label
    if not same_label or (explanation(votes, is_edge, certificate.k) != explains).any():
        raise RuntimeError(INCONSISTENT)

    # Even the smallest table gets the insertions that make the usual attack.
    tempting = np.lexsort((-votes, is_edge))[: min(2 * certificate.k, (~is_edge).sum())]
    source = islice(_cheapest_first(bucket, editable, tempting.tolist()), max_states)
    parts = []
    while time.monotonic() < deadline and (batch := list(islice(source, step))):
        parts.append(evaluate(batch, bucket[[state[0] for state in batch]]))

    sizes = np.bincount(bucket[editable], minlength=num_voters)
    wild, price = _unexplored(sizes, parts)
    own = bucket == wild[:, None]
    seen = own | voter.partition.padding.numpy()[wild][:, bucket]
    worst_flips = own & editable & (explains | ~is_edge)
    unknown = np.fromiter([()] * len(wild), object, len(wild))
    parts.append([wild, price, np.full_like(wild, WILD), unknown, worst_flips, seen & ~explains])

    owner, cost, label, edits, flips, chosen = _joined(parts)
    states = States(owner, cost, label, edits, flips, chosen.view(np.int8) - clean[owner])
    return Election(
        certificate.label,
        decider.num_classes,
        certificate.k,
        len(certificate.radius),
        deletions,
        ballots,
        votes,
        is_edge,
        explains,
        states[np.lexsort((label == WILD, cost, owner))],
    )


def explanation(votes: np.ndarray, is_edge: np.ndarray, k: int) -> np.ndarray:
    """A mask of the k edges with most votes, along the last axis. Ties go to the smaller pair."""
    return (np.lexsort((-votes, ~is_edge)).argsort() < k) & is_edge


def _cheapest_first(
    bucket: np.ndarray, editable: np.ndarray, first: list[int]
) -> Iterator[tuple[int, ...]]:
    """Each non-empty set of editable pairs within one bucket, once."""
    pairs = np.flatnonzero(editable)
    pairs = pairs[bucket[pairs].argsort(kind="stable")]
    groups = [part.tolist() for part in np.split(pairs, np.flatnonzero(np.diff(bucket[pairs])) + 1)]
    groups.sort(key=len)  # small buckets are the cheapest to finish
    yield from ((pair,) for pair in dict.fromkeys(chain(first, *groups)))
    for size in range(2, len(groups[-1]) + 1):
        for group in groups:
            yield from combinations(group, size)


def _unexplored(sizes: np.ndarray, parts: list[list[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The voters with states left to evaluate, and the fewest flips of any such state."""
    done = sum((np.bincount(part[0], minlength=len(sizes)) for part in parts), 0 * sizes)
    price = {}
    for voter, (size, left) in enumerate(zip(sizes.tolist(), done.tolist())):
        for flips in range(1, size + 1):
            if (left := left - math.comb(size, flips)) < 0:
                price[voter] = flips
                break
    return np.array(list(price), dtype=int), np.array(list(price.values()), dtype=int)


def _decide(
    voter: Voter, decider: Decider, graph: DenseGraphs, owner: np.ndarray, flips: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The label of voter `owner[i]` after `flips[i]`, and the pairs that it picks."""
    edited = graph.flipped(torch.from_numpy(flips).to(graph.x.device))
    labels, votes = voting.ballots(
        edited, torch.from_numpy(owner), voter.partition, decider, voter.gamma
    )
    return labels.cpu().numpy(), votes.cpu().numpy()


def _joined(parts: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(column) for column in zip(*parts)]

"""Asking a victim about many edited copies of one graph at once."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from certexplain.certify.certificate import Certificate
from certexplain.certify.ordinary import Ordinary
from certexplain.certify.voting import ballots, count_votes
from certexplain.decisions import Decider
from certexplain.dense import DenseGraphs, pair_number
from certexplain.selection import top_k
from certexplain.xgnncert.voter import XGNNCert

Victim = Ordinary | XGNNCert

_MOST_CELLS = 1 << 22  # copies x pairs, at once


@dataclass(frozen=True)
class Outcome:
    """The victim's answers on edited copies of a graph, one row each, on the CPU."""

    label: Tensor  #: `[copies]`
    margin: Tensor  #: `[copies]`: the clean label's lead over its best rival, in logits or votes
    scores: Tensor  #: `[copies, pool]`: what the edges are ranked by; -inf for a non-edge
    overlap: Tensor  #: `[copies]`: how many edges of the clean explanation survive


class Probe:
    """A victim, one graph, and the pool of pairs that an attack may choose from.

    Call it with `[copies, pool]` Boolean flips to get an `Outcome`.

    Attributes:
        clean: The victim's answer on the clean graph.
        graph: The clean graph with a slot for every pair, on the model's device.
        pool: The sorted slots of every edge and of the non-edges that may be inserted.
        ends: `[pool, 2]`
        is_edge: `[pool]`
        explained: `[pool]`: the clean explanation.
        allowed: `[pool]`: what the threat model lets an attack flip.
    """

    def __init__(
        self, decider: Decider, clean: Certificate, threat: str, insertions: int | None = None
    ) -> None:
        self.decider, self.clean = decider, clean
        self.graph = DenseGraphs.of(decider.pack([clean.graph]), all_pairs=True)
        held, ends = self.graph.held[0].cpu(), self.graph.ends[0].cpu()
        explained = torch.zeros_like(held)
        explained[pair_number(clean.edges[0], clean.edges[1], self.graph.n)] = True
        pooled = torch.ones_like(held)
        if insertions is not None and insertions < int((~held).sum()):
            promise = self._promise(ends).masked_fill(held, -1)
            pooled = held.index_fill(0, promise.topk(insertions)[1], True)
        self.pool = pooled.nonzero()[:, 0]
        self.ends, self.is_edge, self.explained = ends[pooled], held[pooled], explained[pooled]
        self.allowed = ~self.explained | (threat == "any")

    def __call__(self, flips: Tensor) -> Outcome:
        parts = [self._answer(part) for part in flips.split(_MOST_CELLS // max(len(self.pool), 1))]
        classes, scores, chosen = (torch.cat(column) for column in zip(*parts))
        label = self.clean.label
        rivals = classes.index_fill(1, torch.tensor(label), -torch.inf)
        margin = classes[:, label] - rivals.amax(1)
        return Outcome(classes.argmax(1), margin, scores, (chosen & self.explained).sum(1))

    def edits(self, flips: Tensor) -> Tensor:
        """The `[2, m]` pairs of one row of flips."""
        return self.ends[flips].t()

    def _promise(self, ends: Tensor) -> Tensor:
        """Which insertions to try where there are too many: first those at the explanation."""
        return torch.isin(ends, self.clean.edges.flatten()).any(1) + torch.rand(len(ends))

    def _answer(self, flips: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each copy's class scores, pair scores and explanation."""
        held = self.is_edge ^ flips
        slot = (~held).byte().argsort(dim=1, stable=True)[:, : int(held.sum(1).max())]
        whole, pair = self.graph, self.pool[slot].to(self.graph.x.device)
        rows = DenseGraphs(
            whole.x.expand(len(flips), *whole.x.shape[1:]),
            whole.ends[0, pair],
            held.gather(1, slot).to(pair.device),
            None if whole.edge_attr is None else whole.edge_attr[0, pair],
        )
        explain = slot.size(1) > 0
        logits, *explanation = self.decider.outputs(rows, explain)[0]
        scores, chosen = torch.zeros(held.shape), torch.zeros_like(held)
        if explain:
            best = top_k(self.clean.k)(explanation[0], rows, logits.new_zeros(()))[0]
            scores.scatter_(1, slot, explanation[0].cpu().to(scores))
            chosen.scatter_(1, slot, best.cpu())
        return logits.cpu(), scores.masked_fill_(~held, -torch.inf), chosen


class VoterProbe(Probe):
    """A probe of the voting ensemble. An edit changes one voter, so only that voter runs again.

    A voter's state is the set of flips in its bucket, and its ballot is computed once per state.
    """

    def __init__(
        self,
        voter: XGNNCert,
        decider: Decider,
        clean: Certificate,
        threat: str,
        insertions: int | None,
    ) -> None:
        self.voter = voter
        super().__init__(decider, clean, threat, insertions)
        self._bucket = voter.partition.buckets(self.graph.n)[self.pool]
        # A state's key is a sum of random 64-bit numbers: its voter's, and one for each flip.
        sizes = [voter.partition.num_subgraphs, len(self.pool)]
        lots = torch.empty(sum(sizes), dtype=torch.long).random_(generator=torch.Generator())
        self._voter_key, self._flip_key = lots.split(sizes)
        self._known: dict[int, int] = {}
        self._labels, self._ballots = torch.zeros(0).long(), torch.zeros(0, len(self.pool))

    def _promise(self, ends: Tensor) -> Tensor:
        """A non-edge collects votes as padding, and brings them along when it is inserted."""
        votes = count_votes(self.graph, self.voter.partition, self.decider, self.voter.gamma)
        return votes.pairs[0].cpu() + torch.rand(len(ends))

    def _answer(self, flips: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state = self._states(flips)
        labels = self._labels[state]
        classes = torch.zeros(len(flips), self.decider.num_classes)
        classes.scatter_add_(1, labels, torch.ones(labels.shape))
        agree = (labels == classes.argmax(1, keepdim=True)).to(self._ballots)
        held, size = self.is_edge ^ flips, len(self.pool)
        if not size:
            return classes, held.float(), held
        votes = F.embedding_bag(state, self._ballots, mode="sum", per_sample_weights=agree)
        # Less than one vote, in favour of the smaller pair.
        scores = (votes.double() - torch.arange(size) / (2 * size)).masked_fill_(~held, -torch.inf)
        best = scores.topk(min(self.clean.k, size))[1]
        return classes, scores, torch.zeros_like(held).scatter_(1, best, True) & held

    def _states(self, flips: Tensor) -> Tensor:
        """`[copies, T]`: the row of `_ballots` that holds each voter's ballot on each copy."""
        copy, pair = flips.nonzero(as_tuple=True)
        keys = self._voter_key.repeat(len(flips), 1)
        keys.index_put_((copy, self._bucket[pair]), self._flip_key[pair], accumulate=True)
        distinct, place = keys.unique(return_inverse=True)
        names = distinct.tolist()
        if new := [i for i, key in enumerate(names) if key not in self._known]:
            example = torch.empty_like(distinct).scatter_(
                0, place.view(-1), torch.arange(keys.numel())
            )
            for cells in example[new].split(max(1, _MOST_CELLS // self.graph.n**2)):
                self._poll(flips[cells // keys.size(1)], cells % keys.size(1))
            self._known |= {names[i]: row for row, i in enumerate(new, len(self._known))}
        return torch.tensor([self._known[key] for key in names])[place]

    def _poll(self, flips: Tensor, voter: Tensor) -> None:
        """Record the ballot of `voter[i]` on the graph with `flips[i]`."""
        pool = self.pool.to(self.graph.x.device)
        everywhere = self.graph.held.new_zeros(len(flips), self.graph.held.size(1))
        everywhere[:, pool] = flips.to(pool.device)
        copies, partition = self.graph.flipped(everywhere), self.voter.partition
        labels, chosen = ballots(copies, voter, partition, self.decider, self.voter.gamma)
        self._labels = torch.cat([self._labels, labels.cpu()])
        self._ballots = torch.cat([self._ballots, chosen[:, pool].cpu().to(self._ballots)])


def probe_of(
    victim: Victim, decider: Decider, clean: Certificate, threat: str, insertions: int | None = None
) -> Probe:
    """The probe that suits `victim`. Use it within `decider.ready()`."""
    if isinstance(victim, XGNNCert):
        return VoterProbe(victim, decider, clean, threat, insertions)
    return Probe(decider, clean, threat, insertions)

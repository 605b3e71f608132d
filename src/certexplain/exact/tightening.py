"""From the theorem's certificates to the true radii, or to proved bounds on them."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from numbers import Real

import numpy as np
import torch

from certexplain import checks
from certexplain.certify import radius
from certexplain.certify.certificate import Certificate, Certificates
from certexplain.certify.voting import Voter, count_votes
from certexplain.decisions import Decider
from certexplain.dense import DenseGraphs
from certexplain.exact import beam, knapsack
from certexplain.exact.cases import attack_within
from certexplain.exact.findings import Finding, record
from certexplain.exact.solver import Effort, OutOfEffort
from certexplain.exact.states import INCONSISTENT, WILD, Election, explanation, poll
from certexplain.runtime import progress

_MOST_CELLS = 1 << 25  # states x pairs, by default
_POLLING_SHARE = 0.6  # of the time limit


def tighten(
    voter: Voter,
    certificates: Certificates,
    *,
    max_states: int | None = None,
    max_steps: int = 3000,
    time_limit: float = 30,
) -> Certificates:
    """Raise the theorem's radii to the true ones. `certify(bound="exact")` calls this.

    Each finite `upper` comes with a counterexample of one edit more, which has been replayed
    through the voter. Where a limit stops the work, `radius` is a proved lower bound, never below
    the theorem's, and `exact` is false. Results are the same in every run unless the clock
    stops the work.

    Args:
        voter: The voter that made the certificates.
        certificates: With `bound="theorem"`.
        max_states: The most edited subgraphs to evaluate for one graph. The default falls with
            the square of the size: 160,000 at 21 nodes, and 6,800 at 100. With 70 voters, it
            covers every state of graphs up to 30 nodes.
        max_steps: The most linear programmes to solve for one radius. Large ones count as several.
        time_limit: Seconds for one graph, or `math.inf`. Polling the clean graph and replaying
            the counterexamples are always finished, so it can be overrun by k + 2 votes.
    """
    if max_states is not None:
        checks.whole_number("max_states", max_states, 0)
    checks.whole_number("max_steps", max_steps, 0)
    if isinstance(time_limit, bool) or not isinstance(time_limit, Real) or not time_limit >= 0:
        raise ValueError(f"time_limit must be a number of seconds from 0 up, not {time_limit!r}.")
    if certificates.votes is None or certificates.node is not None:
        raise ValueError("Only the certificates of XGNNCert.certify can be made exact.")

    decider, findings = voter.decider(), []
    packed = voter.pack(certificates.graphs, decider)
    positions = torch.arange(len(packed), device=packed.x.device).split(1)
    with decider.ready():
        for index, certificate in zip(
            progress(positions, "Tightening", unit="graph"), certificates
        ):
            start = time.monotonic()
            graph = DenseGraphs.of(packed[index], all_pairs=True)
            most = _MOST_CELLS // max(1, graph.held.size(1)) if max_states is None else max_states
            deadline = start + _POLLING_SHARE * time_limit
            election = poll(voter, decider, graph, certificate, most, deadline)
            found = _settle(election, certificate, max_steps, start + time_limit)
            _replay(voter, decider, graph, election, found)
            findings.append(found)
    return record(certificates, findings, "exact")


def _settle(
    election: Election, theorem: Certificate, max_steps: int, deadline: float
) -> list[Finding]:
    """What it costs to change the label, and then to break each lam."""
    real = election.keeping(np.flatnonzero(election.states.label != WILD))
    cost, edits = knapsack.change_label(real)
    if len(real.states) < len(election.states):
        cost = knapsack.change_label(election)[0]
    label = Finding(max(cost, theorem.label_radius + 1), edits)

    explained = np.flatnonzero(election.explains).tolist()
    prices = knapsack.overtaking(election, deadline)
    overlaps = [Finding(r + 1, label.edits) for r in theorem.radius]
    shortlist = beam.shortlist(real)
    for lam, finding in enumerate(overlaps, 1):
        if election.deletions:
            finding.offer(explained[lam - 1 :])
        finding.prove(min(label.least, knapsack.overlap_bound(election, prices, lam)))
        if lam > 1:
            finding.offer(overlaps[lam - 2].edits)
        if finding.least < finding.cost:
            finding.offer(beam.search(shortlist, lam, finding.cost - 1, deadline))

    # Large overlaps are the quickest to decide, and no smaller one is cheaper to break.
    for lam, finding in reversed(list(enumerate(overlaps, 1))):
        if lam < len(overlaps):
            finding.prove(overlaps[lam].least)
        effort = Effort(max_steps, deadline)
        with suppress(OutOfEffort):
            for least in _narrow(finding, election, prices, lam, label.least, effort):
                finding.prove(least)
            # What is left of the gap is due to wild states. Without them, attacks are real.
            if finding.least < finding.cost:
                for _ in _narrow(finding, real, prices, lam, math.inf, effort):
                    pass
        for larger in overlaps[lam:]:
            larger.offer(finding.edits)
    return [label, *overlaps]


def _narrow(
    finding: Finding,
    election: Election,
    prices: np.ndarray,
    lam: int,
    limit: float,
    effort: Effort,
) -> Iterator[float]:
    """Yield rising lower bounds, up to `limit`, on the cost of breaking lam in this election.

    Each real attack that turns up is offered to `finding`.
    """
    states = election.states
    everything = int(np.maximum.reduceat(states.cost, states.starts).sum())
    if (states.label == WILD).any():
        everything = len(election.votes)
    least, limit, step = finding.least, min(limit, finding.cost), 1.0
    while least < limit:
        # Small budgets are by far the cheapest to rule out, so the strides start short.
        budget = int(min(least + int(step) - 1, limit - 1, max(least, everything)))
        chosen = attack_within(election, prices, lam, budget, effort)
        if chosen is None:
            least, step = limit if budget >= everything else budget + 1, 1.5 * step
            yield least
        elif (chosen.label == WILD).any():
            limit, step = budget, 1
        else:
            finding.offer(chosen.attack)
            limit, step = len(chosen.attack), 1


def _replay(
    voter: Voter,
    decider: Decider,
    graph: DenseGraphs,
    election: Election,
    findings: list[Finding],
) -> None:
    """Poll all voters afresh on each attacked graph, and insist that the attack works."""
    attacks = list(dict.fromkeys(f.edits for f in findings if f.edits is not None))
    if not attacks:
        return
    flips = graph.held.new_zeros(len(attacks), graph.held.size(1))
    for row, edits in zip(flips, attacks):
        row[list(edits)] = True
    votes = count_votes(graph.flipped(flips), voter.partition, decider, voter.gamma)
    kept = explanation(votes.pairs.cpu().numpy(), votes.is_edge.cpu().numpy(), election.k)
    overlaps = (kept & election.explains).sum(1)
    overlaps[radius.majority(votes.classes)[0].cpu().numpy() != election.label] = -1
    for lam, finding in enumerate(findings):
        if finding.edits is None:
            continue
        if overlaps[attacks.index(finding.edits)] >= lam or finding.cost < finding.least:
            raise RuntimeError(INCONSISTENT)

"""The one call that all attacks share. It holds them to the rules and checks their work."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch_geometric.data import Data

from certexplain import checks
from certexplain.attacks.edits import apply_edits
from certexplain.attacks.probes import Probe, Victim, probe_of
from certexplain.attacks.result import AttackResult, AttackResults
from certexplain.certify.certificate import Certificate, Certificates
from certexplain.certify.ordinary import Ordinary
from certexplain.certify.radius import THREATS
from certexplain.datasets import as_graphs
from certexplain.graphs import pairs_of
from certexplain.partition import MAX_NODES
from certexplain.runtime import progress, seeded
from certexplain.xgnncert.voter import XGNNCert

Found = TypeVar("Found")


class Attack:
    """The base of every attack. A subclass gives `propose`, and is not trusted."""

    goals: tuple[str, ...] = ("explanation", "label")
    insertions: int | None = None  #: the most non-edges to consider on one graph

    def propose(self, probe: Probe, budget: int, goal: str) -> Tensor:
        """`[2, m]` pairs to flip, with m at most `budget`. Torch's random state is seeded."""
        raise NotImplementedError

    def __call__(
        self,
        victim: Victim,
        graphs: Any,
        k: int,
        budget: int = 2,
        *,
        threat: str = "any",
        goal: str = "explanation",
        seed: int = 0,
    ) -> AttackResults:
        """Attack each graph, then run the victim afresh on the edited graphs.

        Args:
            victim: A `cx.Ordinary` or a `cx.XGNNCert`.
            graphs: One graph or many, of up to 512 nodes each; see `cx.datasets.as_graphs`.
            k: Edges per explanation.
            budget: The most edits on each graph.
            threat: `"any"`, or `"spare-explanation"` to forbid deleting an explanation edge.
            goal: `"explanation"` changes as many of its edges as possible while the label holds.
                `"label"` changes the label.
            seed: Fixes the attack's random choices. A graph's result does not depend on the others.
        """
        budget = checks.whole_number("budget", budget, 0)
        checks.one_of(f"The goal of {type(self).__name__}", goal, self.goals)
        before = list(answers(victim, attackable(graphs), k, threat))
        edits = self._search(victim, before, threat, seed, lambda p: self.propose(p, budget, goal))
        return recheck(victim, before, edits, budget, threat, goal)

    def _search(
        self,
        victim: Victim,
        clean: Sequence[Certificate],
        threat: str,
        seed: int,
        search: Callable[[Probe], Found],
    ) -> list[Found]:
        """Run `search` on a probe of each graph, with the victim frozen."""
        checks.whole_number("seed", seed, 0)
        decider, found = victim.decider(), []
        with decider.ready():
            for answer in progress(clean, "Attacking", unit="graph"):
                # Seeded by the graph, so that graphs of one size do not all draw the same pairs.
                edges = repr(sorted(pairs_of(answer.graph.edge_index))).encode()
                with seeded(zlib.crc32(edges, seed)):
                    found.append(search(probe_of(victim, decider, answer, threat, self.insertions)))
        return found


class Random(Attack):
    """The control: `budget` allowed edits, drawn without looking at the victim.

    Each is a deletion or an insertion with equal chance, for as long as both kinds are left.
    """

    def propose(self, probe: Probe, budget: int, goal: str) -> Tensor:
        kinds = [probe.allowed & probe.is_edge, probe.allowed & ~probe.is_edge]
        deletions, insertions = (kind.nonzero()[:, 0] for kind in kinds)
        count = int((torch.rand(min(budget, len(probe.pool))) < 0.5).sum())
        count = min(max(count, budget - len(insertions)), len(deletions))
        deleted = deletions[torch.randperm(len(deletions))[:count]]
        inserted = insertions[torch.randperm(len(insertions))[: budget - count]]
        return probe.edits(torch.cat([deleted, inserted]))


def answers(victim: Victim, graphs: Any, k: int, threat: str = "any") -> Certificates:
    """The victim's labels and explanations, with radii if it has any."""
    checks.one_of("threat", threat, THREATS)
    if isinstance(victim, XGNNCert):
        return victim.certify(graphs, k, threat)
    if isinstance(victim, Ordinary):
        return victim.explain(graphs, k)
    raise TypeError(
        "Expected cx.Ordinary(model, explainer) or cx.XGNNCert(model, explainer), "
        f"not {type(victim).__name__}."
    )


def attackable(graphs: Any) -> list[Data]:
    """`as_graphs`, with a quick refusal of a graph that has too many pairs to search."""
    graphs = as_graphs(graphs)
    for number, graph in enumerate(graphs):
        if graph.x is not None and graph.num_nodes > MAX_NODES:
            raise ValueError(
                f"Graph {number} has {graph.num_nodes:,} nodes. Attacks take {MAX_NODES} at most."
            )
    return graphs


def recheck(
    victim: Victim,
    before: Sequence[Certificate],
    edits: Sequence[Tensor],
    budget: int,
    threat: str,
    goal: str = "explanation",
) -> AttackResults:
    """Refuse edits that break the rules, and ask the victim itself about the rest."""
    edited: list[Data] = []
    for clean, pairs in zip(before, edits):
        edited.append(apply_edits(clean.graph, pairs))
        if pairs.size(1) > budget:
            raise ValueError(f"The attack made {pairs.size(1)} edits, on a budget of {budget}.")
        if threat != "any" and pairs_of(pairs) & pairs_of(clean.edges):
            raise ValueError(f"The attack deleted an explanation edge, which {threat!r} forbids.")
    with warnings.catch_warnings():  # any advice was given on the clean graphs
        warnings.filterwarnings("ignore", "The (vote differs|explainer's scores collapsed)")
        after = answers(victim, edited, before[0].k, threat)
    ordered = (pairs.cpu().sort(0).values for pairs in edits)
    return AttackResults(AttackResult(*parts, goal) for parts in zip(before, after, ordered))

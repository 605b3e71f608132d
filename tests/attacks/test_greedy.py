import numpy as np
import pytest
import torch

import certexplain as cx
from certexplain.attacks import Greedy, Random, apply_edits
from certexplain.attacks.base import answers
from certexplain.attacks.probes import probe_of
from certexplain.certify.radius import THREATS
from certexplain.graphs import pairs_of
from tests import zoo
from tests.erratic import Erratic, all_graphs, true_radii

pytestmark = pytest.mark.filterwarnings("ignore:The vote differs")


@pytest.mark.parametrize("insertions", [None, 5])
@pytest.mark.parametrize("kind", ["erratic", "gine", "built-in"])
def test_probes_give_the_victims_own_answers(kind, insertions, device):
    if kind == "built-in":
        voter = zoo.built_in_voter()
        voter.model.to(device)
    elif kind == "gine":
        model = zoo.user_model(kind).to(device)
        voter = cx.XGNNCert(model, cx.explainers.Occlusion(model), 5)
    else:
        erratic = Erratic(0, loyalty=0.3)
        voter = cx.XGNNCert(erratic.model, erratic.explainer, 5)
    graph = zoo.random_graphs(1, sizes=(7, 8))[0].to(device)
    generator = torch.Generator().manual_seed(0)
    for victim in (voter, cx.Ordinary(voter.model, voter.explainer)):
        clean, decider = answers(victim, graph, 3)[0], victim.decider()
        with decider.ready():
            probe = probe_of(victim, decider, clean, "any", insertions)
            flips = torch.rand(30, len(probe.pool), generator=generator) < 0.2
            probe(flips[::3])  # some ballots are then remembered, and some new
            outcome = probe(flips)
        assert len(probe.pool) == (21 if insertions is None else 8 + insertions)
        afresh = answers(victim, [apply_edits(graph, probe.edits(row)) for row in flips], 3)
        assert outcome.label.tolist() == afresh.label.tolist()
        overlaps = [len(pairs_of(clean.edges) & pairs_of(c.edges)) for c in afresh]
        assert outcome.overlap.tolist() == overlaps and len(set(overlaps)) > 1


def test_an_edit_runs_only_the_voter_that_it_reaches():
    voter = cx.XGNNCert(zoo.user_model("gcn"), zoo.endpoint_scorer, 40)
    clean, decider = voter.certify(zoo.random_graphs(1, sizes=(9, 10)), 3)[0], voter.decider()
    decide, rows = decider.decide, []
    decider.decide = lambda graphs, select: rows.append(len(graphs)) or decide(graphs, select)
    with decider.ready():
        probe_of(voter, decider, clean, "any")(torch.eye(36, dtype=torch.bool))
    assert rows == [40 + 36]


@pytest.mark.parametrize("threat", THREATS)
@pytest.mark.parametrize("seed", range(2))
def test_the_cheapest_attacks_against_brute_force(seed, threat):
    erratic, graphs = Erratic(seed), all_graphs(4)
    voter = cx.XGNNCert(erratic.model, erratic.explainer, 5, seed=seed)
    truth = true_radii(voter.certify(graphs, 2, threat), 4, threat)[::3]

    def upper(attack):
        found = attack.cheapest(voter, graphs[::3], 2, 6, threat=threat)
        bounds = torch.cat([found.label_upper[:, None], found.upper], 1).numpy()
        return np.where(bounds < 0, np.nan, bounds)

    np.testing.assert_array_equal(upper(Greedy(beam=20)), truth)  # this beam misses nothing
    greedy = upper(Greedy())
    assert not (greedy < truth).any()
    assert (greedy == truth).sum() > 0.8 * (~np.isnan(truth)).sum()


@pytest.mark.parametrize("threat", THREATS)
def test_no_attack_succeeds_within_a_certified_radius(threat, device):
    voter = zoo.built_in_voter(num_subgraphs=70)
    voter.model.to(device)
    graphs = zoo.random_graphs(12, seed=2, sizes=(9, 15))
    found = Greedy().cheapest(voter, graphs, 4, 8, threat=threat)
    assert (found.radius <= found.upper).all() and (found.label_radius <= found.label_upper).all()
    assert ((found.radius > 0) & (found.radius == found.upper)).any()  # one more would be caught
    for lam, edits in found[0].counterexamples.items():
        after = voter.certify(apply_edits(graphs[0], edits), 4)[0]
        overlap = len(pairs_of(after.edges) & pairs_of(found[0].edges))
        assert after.label != found[0].label or overlap < lam

    attacks = [Random(), cx.attacks.LossBased(2, None), cx.attacks.Deduction(2, None), Greedy()]
    results = [r for attack in attacks for r in attack(voter, graphs, 4, 2, threat=threat)]
    covered = [
        result.breaks(lam)
        for result in results
        for lam, radius in enumerate(result.before.radius, 1)
        if 0 < result.cost <= radius
    ]
    assert len(covered) > 10 and not any(covered)


def test_greedy_beats_random_edits_on_the_explanation_and_the_label():
    voter = zoo.built_in_voter("gin")
    victim, graphs = cx.Ordinary(voter.model, voter.explainer), zoo.random_graphs(30, seed=3)
    for goal, column in (("explanation", "changed"), ("label", "label_changed")):
        greedy, random = (
            attack(victim, graphs, 3, 2, threat="spare-explanation", goal=goal).to_frame()
            for attack in (Greedy(), Random())
        )
        assert greedy[column].mean() > random[column].mean() + 0.1
        assert goal == "label" or not greedy.label_changed.any()

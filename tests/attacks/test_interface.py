import matplotlib.pyplot as plt
import pytest
import torch
from torch_geometric.data import Data

import certexplain as cx
from certexplain.attacks import Attack, Deduction, Greedy, LossBased, Random, apply_edits
from certexplain.attacks.base import answers
from certexplain.certify.radius import THREATS
from certexplain.graphs import pairs_of
from tests import zoo
from tests.erratic import graph_of

pytestmark = pytest.mark.filterwarnings("ignore:The vote differs")

GRAPHS = zoo.random_graphs(6, seed=1)
ATTACKS = [Random(), Greedy(), Greedy(beam=2), LossBased(2, None), Deduction(2, None)]


def name(attack):
    return type(attack).__name__


@pytest.fixture(scope="module")
def voter():
    return zoo.built_in_voter()


@pytest.fixture(params=["ordinary", "voter"])
def victim(request, voter, device):
    voter.model.to(device)
    yield voter if request.param == "voter" else cx.Ordinary(voter.model, voter.explainer)
    voter.model.cpu()


@pytest.mark.parametrize("threat", THREATS)
@pytest.mark.parametrize("attack", ATTACKS, ids=name)
def test_every_attack_keeps_the_rules_and_does_some_harm(attack, victim, threat):
    state = torch.get_rng_state()
    results = attack(victim, GRAPHS, 3, 2, threat=threat)
    assert torch.equal(state, torch.get_rng_state())
    assert all(p.requires_grad for p in victim.model.parameters())
    assert results.to_frame().success.any()
    afresh = answers(victim, [apply_edits(g, r.edits) for g, r in zip(GRAPHS, results)], 3, threat)
    assert zoo.summary(afresh) == zoo.summary(r.after for r in results)
    for graph, result in zip(GRAPHS, results):
        flipped = pairs_of(graph.edge_index) ^ pairs_of(result.after.graph.edge_index)
        assert flipped == pairs_of(result.edits) and result.cost <= 2
        assert threat == "any" or not flipped & pairs_of(result.before.edges)


@pytest.mark.parametrize("attack", ATTACKS, ids=name)
def test_a_result_depends_on_its_own_graph_and_the_seed(attack, voter):
    edits = [r.edits.tolist() for r in attack(voter, GRAPHS[:3], 3, seed=4)]
    assert attack(voter, GRAPHS[2], 3, seed=4)[0].edits.tolist() == edits[2]
    if isinstance(attack, Random):
        assert [r.edits.tolist() for r in attack(voter, GRAPHS[:3], 3, seed=5)] != edits


@pytest.mark.parametrize("attack", ATTACKS, ids=name)
def test_tiny_graphs_and_extreme_budgets(attack, victim):
    shapes = [(1, []), (2, []), (2, [(0, 1)]), (3, [(0, 1), (0, 2), (1, 2)])]
    graphs = [graph_of(n, pairs, torch.eye(4)[:n]) for n, pairs in shapes]
    for threat in THREATS:
        assert attack(victim, graphs, 5, 10, threat=threat)[0].cost == 0
    assert not attack(victim, graphs, 1, 0).to_frame().cost.any()


@pytest.mark.parametrize("model", ["gat", "gine", "takes-data", "one-logit", "three-classes"])
@pytest.mark.parametrize("attack", [Greedy(), Deduction(2, None)], ids=name)
def test_models_of_ones_own(attack, model, device):
    model = zoo.user_model(model).to(device)
    for victim in (
        cx.Ordinary(model, zoo.endpoint_scorer),
        cx.XGNNCert(model, zoo.endpoint_scorer, 8),
    ):
        assert any(result.success for result in attack(victim, GRAPHS[:3], 3))
    assert model.training and all(p.grad is None for p in model.parameters())


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (lambda probe: probe.ends[:3].t(), "3 edits, on a budget of 2"),
        (lambda probe: probe.clean.edges[:, :1], "deleted an explanation edge"),
        (lambda probe: torch.tensor([[0, 1], [1, 0]]), "distinct pairs"),
        (lambda probe: torch.tensor([[1], [1]]), "two different nodes"),
        (lambda probe: torch.tensor([[0], [99]]), "nodes from 0"),
        (lambda probe: torch.tensor([0, 1]), "shape"),
    ],
)
def test_an_attack_that_cheats_is_refused(edits, message, voter):
    class Cheat(Attack):
        def propose(self, probe, budget, goal):
            return edits(probe)

    with pytest.raises(ValueError, match=message):
        Cheat()(voter, GRAPHS[0], 3, 2, threat="spare-explanation")


def test_bad_calls_are_named(voter):
    with pytest.raises(TypeError, match=r"cx\.Ordinary\(model, explainer\)"):
        Greedy()(voter.model, GRAPHS, 3)
    for option in ({"budget": -1}, {"threat": "all"}, {"goal": "edges"}, {"seed": None}):
        with pytest.raises(ValueError, match=next(iter(option))):
            Greedy()(cx.Ordinary(voter.model, voter.explainer), GRAPHS, 3, **option)
    with pytest.raises(ValueError, match="goal of LossBased"):
        LossBased()(voter, GRAPHS, 3, goal="label")
    with pytest.raises(ValueError, match="600 nodes"):
        Random()(cx.Ordinary(voter.model, voter.explainer), graph_of(600, []), 3)


def test_edits_carry_attributes_and_leave_the_graph_alone():
    graph = Data(
        torch.eye(3),
        torch.tensor([[1, 0, 2, 1], [0, 1, 1, 2]]),
        torch.tensor([[5.0], [5], [7], [7]]),
        edge_truth=torch.tensor([False, False, True, True]),
        smiles="CCO",
    )
    edited = apply_edits(graph, torch.tensor([[1, 2], [0, 0]]))
    assert edited.edge_index.tolist() == [[2, 1, 0, 2], [1, 2, 2, 0]]
    assert edited.edge_attr.flatten().tolist() == [7, 7, 0, 0]
    assert edited.edge_truth.tolist() == [True, True, False, False]
    assert "smiles" not in edited and graph.edge_index[0].tolist() == [1, 0, 2, 1]


def test_a_result_describes_and_draws_itself():
    def has_a_cycle(x, edge_index, batch):
        return batch[edge_index[0]].bincount(minlength=batch.max() + 1) / 2 - batch.bincount() + 0.5

    path = graph_of(4, [(0, 1), (1, 2), (2, 3)])
    victim = cx.Ordinary(has_a_cycle, cx.controls.lowest_numbered)
    (result,) = Greedy()(victim, path, 2, goal="label")
    assert repr(result) == "AttackResult(1 edit: 1 of 2 edges survive, class 0 becomes 1)"
    assert result.success and result.changed == 0.5 and result.breaks(1)
    before, after = result.draw()
    assert not before.lines and "--" in [line.get_linestyle() for line in after.lines]
    plt.close(before.figure)
    (result,) = Greedy()(victim, path, 2, threat="spare-explanation")
    assert result.success and not result.label_changed and result.cost == 2

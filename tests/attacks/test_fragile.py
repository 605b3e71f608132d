import math

import pytest
import torch
from torch_geometric.nn import SimpleConv, global_add_pool

import certexplain as cx
from certexplain.attacks import Deduction, LossBased, degree_shift
from certexplain.attacks.probes import probe_of
from certexplain.graphs import pairs_of
from certexplain.runtime import seeded
from tests import zoo
from tests.erratic import graph_of


def test_the_degree_statistic_by_hand():
    def likelihood(degrees):
        exponent = 1 + len(degrees) / sum(math.log(2 * d) for d in degrees)
        return len(degrees) * math.log(exponent) - (exponent + 1) * sum(map(math.log, degrees))

    path, star = [1, 2, 2, 1], [3, 1, 1, 1]
    expected = 2 * (likelihood(path) + likelihood(star) - likelihood(path + star))
    assert degree_shift(torch.tensor(path), torch.tensor([*star, 0])) == pytest.approx(expected)
    assert degree_shift(torch.tensor(path), torch.tensor([2, 1, 1, 2])) == 0


@pytest.mark.parametrize("kind", [LossBased, Deduction])
def test_the_constraints_hold_and_the_degree_limit_binds(kind):
    voter, graphs = zoo.built_in_voter(), zoo.random_graphs(20, seed=1)
    victim = cx.Ordinary(voter.model, voter.explainer)

    def largest_shift(limit):
        results = kind(2, limit)(victim, graphs, 3, threat="any")
        assert not any(
            r.label_changed or pairs_of(r.edits) & pairs_of(r.before.edges) for r in results
        )
        assert all(result.success or result.cost == 0 for result in results)
        return max(
            degree_shift(*(c.graph.edge_index[0].bincount() for c in (r.before, r.after)))
            for r in results
        )

    assert largest_shift(0.000157) <= 0.000157 < largest_shift(None)


class Evidence(torch.nn.Module):
    """The logit of class 1 is the sum of the products of the features across the edges, less 1."""

    def __init__(self):
        super().__init__()
        self.conv = SimpleConv(combine_root="cat")

    def forward(self, x, edge_index, batch):
        return global_add_pool(self.conv(x, edge_index).prod(1, keepdim=True), batch) - 1


@pytest.mark.parametrize(("kind", "first"), [(LossBased, (2, 3)), (Deduction, (4, 5))])
def test_each_loss_ranks_the_edge_that_its_definition_favours(kind, first):
    """Edge 2-3 supports the label and 4-5 opposes it, so only 4-5 makes edge 0-1 more needed."""
    x = torch.tensor([[1.0], [1], [1.2], [1.2], [1.2], [-1.2]])
    victim = cx.Ordinary(Evidence(), cx.controls.lowest_numbered)
    clean, decider = (
        victim.explain(graph_of(6, [(0, 1), (2, 3), (4, 5)], x), 1)[0],
        victim.decider(),
    )
    with decider.ready(), seeded(0):
        probe = probe_of(victim, decider, clean, "any")
        lowering, raising = (kind(60)._ranking(probe, probe.is_edge, sign) for sign in (1, -1))
    assert tuple(probe.ends[lowering[0]].tolist()) == first
    assert tuple(probe.ends[raising[1]].tolist()) == first


def test_a_model_that_masks_do_not_reach_is_refused_with_advice():
    victim = cx.Ordinary(zoo.DenseModel(), zoo.endpoint_scorer)
    with pytest.raises(ValueError, match="Greedy works on any model"):
        LossBased()(victim, zoo.random_graphs(1), 3)
    assert cx.attacks.Greedy()(victim, zoo.random_graphs(1), 3)[0].success

"""The contract that every node explainer keeps."""

import math

import pandas as pd
import pytest
import torch
from scipy.stats import chi2_contingency
from torch_geometric.data import Data
from torch_geometric.explain import Explainer, GNNExplainer

import certexplain as cx
from tests.nodes.cases import DenseModel, graph_of, random_gcn, random_graph

pytestmark = pytest.mark.filterwarnings("ignore:The (surrogate's agreement|model gives one)")

EXPLAINERS = {
    "fastdnx": lambda model, graph: cx.FastDnX(cx.distill(model, graph, 2)),
    "dnx": lambda model, graph: cx.DnX(cx.distill(model, graph, 2)),
    "gnnexplainer": lambda model, graph: cx.nodes.GNNExplainer(model, graph, 2, epochs=3),
    "pgexplainer": lambda model, graph: cx.nodes.PGExplainer(model, graph, 2).fit([0, 1, 2], 1),
    "pgm": lambda model, graph: cx.nodes.PGMExplainer(model, graph, 2, samples=20, threshold=0.01),
    "proximity": lambda model, graph: cx.nodes.Proximity(graph, 2),
    "random": lambda model, graph: cx.nodes.Random(graph, 2),
}
each_explainer = pytest.mark.parametrize("build", EXPLAINERS.values(), ids=EXPLAINERS)
NODES = [3, 11, 0]


@each_explainer
def test_repeatable_alone_or_together_and_leaves_all_as_found(build, device):
    model, graph = random_gcn(dropout=0.5).to(device).train(), random_graph()
    state = torch.get_rng_state()
    together = build(model, graph).explain(NODES).to_dense()
    again = build(model, graph)
    alone = torch.cat([again.explain(node).to_dense() for node in NODES])
    assert torch.allclose(together, alone, atol=1e-4) and together.std() > 0
    assert torch.equal(state, torch.get_rng_state()) and graph.x.is_cpu
    assert model.training and all(p.requires_grad and p.grad is None for p in model.parameters())
    assert all(conv._edge_mask is None and not conv.explain for conv in model.convs)


@each_explainer
def test_column_order_does_not_matter(build):
    model, graph = random_gcn(), random_graph()
    loops = torch.cat([torch.arange(30).repeat(2, 1), graph.edge_index], dim=1)
    first, second = (
        build(model, Data(graph.x, columns)).explain(NODES) for columns in (loops, loops.flip(1))
    )
    assert torch.allclose(first.to_dense(), second.to_dense(), atol=1e-4)


@each_explainer
def test_small_neighbourhoods_are_padded(build):
    graph = graph_of([(0, 1)], random_graph(3).x)
    explainer = build(random_gcn(), graph)
    result = explainer.explain([0, 2])
    assert result.top_k(3).sort().values.tolist() == [[-1, 0, 1], [-1, -1, 2]]
    assert [edges.tolist() for edges in result.top_edges(3)] == [[[0], [1]], [[], []]]
    assert "1 to 2 candidates" in repr(result)
    assert explainer.explain([]).top_k(3).shape == (0, 3)


@each_explainer
def test_one_way_edges_are_refused(build):
    with pytest.raises(ValueError, match="ToUndirected"):
        build(random_gcn(), Data(torch.eye(4), torch.tensor([[0, 1], [1, 2]])))


@pytest.mark.parametrize("name", ["fastdnx", "dnx", "pgm", "gnnexplainer", "pgexplainer"])
def test_a_dense_model_needs_a_black_box_route(name):
    if name.endswith("explainer"):
        with pytest.raises(ValueError, match="masks do not reach the model"):
            EXPLAINERS[name](DenseModel(), random_graph())
    else:
        assert EXPLAINERS[name](DenseModel(), random_graph()).explain(NODES).to_dense().std() > 0


def test_an_exception_leaves_the_model_as_it_was(monkeypatch):
    model, graph = random_gcn().train(), random_graph()
    explainer = cx.nodes.GNNExplainer(model, graph, 2)
    monkeypatch.setattr(GNNExplainer, "_loss", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        explainer.explain(3)
    assert model.training and all(p.requires_grad for p in model.parameters())
    assert all(conv._edge_mask is None and not conv.explain for conv in model.convs)


def test_masks_get_gradients_after_pygs_own_explainer():
    model, graph = random_gcn(), random_graph()
    before = EXPLAINERS["pgexplainer"](model, graph).explain(3).to_dense()
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    with torch.random.fork_rng():
        Explainer(model, GNNExplainer(2), "model", config, edge_mask_type="object")(
            graph.x, graph.edge_index, index=3
        )
    assert torch.equal(EXPLAINERS["pgexplainer"](model, graph).explain(3).to_dense(), before)


def test_pgm_explainers_test_of_dependence_is_scipys():
    explainer = cx.nodes.PGMExplainer(random_gcn(), random_graph(), samples=200, threshold=0.001)
    scores, states = explainer.explain(3).scores, explainer.states.numpy()
    assert len(set(states[3])) == 4 and len(scores.ids) > 5
    for member, score in zip(scores.ids.tolist(), scores.values.tolist()):
        table = pd.crosstab(states[3], states[member])
        expected = -math.log(chi2_contingency(table, correction=False).pvalue)
        assert member == 3 or score == pytest.approx(expected, rel=1e-4)


def test_baselines_find_the_houses():
    graph = cx.datasets.load_nodes("ba-house")
    model, nodes = cx.nodes.black_box("gcn", graph, epochs=100), graph.explained[::81]
    chance = cx.nodes.top_k_accuracy(cx.nodes.Random(graph).explain(graph.explained), graph)
    for explainer in (
        cx.nodes.GNNExplainer(model, graph, epochs=40),
        cx.nodes.PGMExplainer(model, graph, samples=300),
    ):
        assert cx.nodes.top_k_accuracy(explainer.explain(nodes), graph) > chance + 0.25


class Constant(cx.nodes.NodeExplainer):
    value = 1.0

    def score(self, nodes, rows):
        return torch.full_like(rows.values, self.value)


def test_constant_scores_are_reported_and_nan_is_refused():
    explainer = Constant(random_graph())
    with pytest.warns(UserWarning, match="collapsed"):
        result = explainer.explain(NODES)
    assert result.collapsed.all() and "collapsed" in repr(result)
    explainer.value = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        explainer.explain(NODES)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [([30], "no node 30"), (-1, "no node -1"), ([0.5], "whole"), ([True], "mask")],
)
def test_bad_nodes_are_named(nodes, cause):
    with pytest.raises(ValueError, match=cause):
        cx.nodes.Proximity(random_graph()).explain(nodes)


def test_dropped_scores_are_never_used_silently():
    explainer = cx.nodes.Proximity(random_graph())
    few = explainer.explain(NODES, keep=2)
    assert torch.equal(few.top_k(2), explainer.explain(NODES).top_k(2)) and "best 2" in repr(few)
    for use in (lambda: few.top_k(3), few.edge_scores, few.to_dense):
        with pytest.raises(ValueError, match="keep="):
            use()


def test_running_out_of_memory_shrinks_the_chunks(monkeypatch):
    class Cramped(cx.nodes.Proximity):
        def score(self, nodes, rows):
            if len(rows.ids) > 60 and nodes[0] > 0:
                raise torch.OutOfMemoryError
            return rows.values

    graph = random_graph()
    expected = cx.nodes.Proximity(graph).explain(range(30)).to_dense()
    monkeypatch.setitem(cx.nodes.adjacency.CHUNK, "cpu", 400)
    assert torch.equal(Cramped(graph).explain(range(30)).to_dense(), expected)

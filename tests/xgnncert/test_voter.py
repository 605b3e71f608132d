import hashlib

import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data, HeteroData

import certexplain as cx
from certexplain.partition import HASHES, MAX_NODES
from certexplain.xgnncert.reference import certify_literally
from tests.erratic import Erratic, graph_of
from tests.zoo import built_in_voter, endpoint_scorer, random_graphs, summary


def as_literal(c):
    return c.label, c.label_radius, [tuple(e) for e in c.edges.t().tolist()], c.radius


def constant_model(x, edge_index, batch):
    return torch.tensor([0.0, 1.0]).expand(int(batch.max()) + 1, 2)


@pytest.fixture(scope="module")
def voter():
    return built_in_voter()


@pytest.mark.parametrize("name", HASHES)
def test_buckets_follow_the_published_hash(name):
    buckets = cx.Partition(70, hash=name).buckets(22)
    pair = torch.triu_indices(22, 22, 1).t().tolist().index([12, 21])
    assert buckets[pair] == int(hashlib.new(name, b"00120021").hexdigest(), 16) % 70


@pytest.mark.parametrize(("count", "p", "padded"), [(70, 0.3, 21), (100, 0.29, 29), (5, 0, 0)])
def test_each_voter_is_padded_with_floor_pt_other_buckets(count, p, padded):
    padding = cx.Partition(count, p).padding
    assert padding.sum(1).tolist() == [padded] * count
    assert not padding.diagonal().any()


def test_an_edit_changes_one_voter_even_with_edge_attributes():
    def model(x, edge_index, edge_attr, batch):
        return constant_model(x, edge_index, batch)

    voter, graph = cx.XGNNCert(model, endpoint_scorer, 6, p=0.7), random_graphs(1)[0]
    for column in graph.edge_index.t()[: graph.num_edges // 2]:
        edited = graph.edge_subgraph((graph.edge_index.t().sort().values != column).any(1))
        changed = [
            not (a.edge_index.equal(b.edge_index) and a.edge_attr.equal(b.edge_attr))
            for a, b in zip(voter.subgraphs(graph), voter.subgraphs(edited))
        ]
        assert sum(changed) == 1


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    count=st.integers(1, 30),
    p=st.sampled_from([0, 0.3, 0.8]),
    gamma=st.sampled_from([0.05, 0.3, 1]),
    k=st.integers(1, 12),
    name=st.sampled_from(HASHES),
    threat=st.sampled_from(["any", "spare-explanation"]),
)
@pytest.mark.filterwarnings("ignore:The explainer's scores collapsed")
def test_erratic_voters_match_the_literal_algorithm(seed, count, p, gamma, k, name, threat):
    erratic, graphs = Erratic(seed, loyalty=0.9, levels=9), random_graphs(3, seed, (1, 9))
    voter = cx.XGNNCert(erratic.model, erratic.explainer, count, p, gamma, name, seed)
    for graph, certificate in zip(graphs, voter.certify(graphs, k, threat)):
        assert as_literal(certificate) == certify_literally(voter, graph, k, threat)


@pytest.mark.parametrize("architecture", ["gcn", "gin", "sage"])
def test_tuned_general_and_literal_paths_agree(architecture, device):
    voter, graphs = built_in_voter(architecture, device), random_graphs(8, seed=1)
    assert voter.decider().runner.tuned is voter.model
    wrapped = cx.XGNNCert(
        lambda x, e, b: voter.model(x.to(device), e.to(device), b.to(device)).cpu(),
        lambda *arguments: voter.explainer(*(a.to(device) for a in arguments)),
        **voter.settings,
    )
    tuned = voter.certify(graphs, 3)
    assert summary(tuned) == summary(wrapped.certify(graphs, 3))
    assert list(map(as_literal, tuned)) == [certify_literally(voter, g, 3) for g in graphs]
    assert voter.predict(graphs).tolist() == tuned.label.tolist()


def test_an_altered_built_in_model_leaves_the_tuned_path():
    voter, graphs = built_in_voter(), random_graphs(5)
    before = voter.predict(graphs)
    voter.model.register_forward_hook(lambda module, inputs, logits: -logits)
    assert voter.predict(graphs).tolist() == (1 - before).tolist()


def test_small_graphs_get_short_explanations(voter):
    x = torch.eye(4)
    graphs = [graph_of(1, [], x[:1]), graph_of(2, [(0, 1)], x[:2]), graph_of(2, [], x[:2])]
    certificates = voter.certify(graphs, k=3)
    assert [tuple(c.edges.shape) for c in certificates] == [(2, 0), (2, 1), (2, 0)]
    assert [c.radius for c in certificates] == [[], [0], []]
    assert all("k = 3 is clipped" in str(c) for c in certificates)
    assert voter.certify(graphs, k=10**9)[1].radius == [0]


def test_loops_and_repeats_are_ignored(voter):
    graph = random_graphs(1)[0]
    extra = torch.cat([graph.edge_index, graph.edge_index[:, :2], torch.tensor([[1], [1]])], 1)
    assert summary(voter.certify(Data(graph.x, extra), 3)) == summary(voter.certify(graph, 3))


def test_batches_streams_and_networkx_give_the_same(voter):
    graphs = random_graphs(7)
    expected = summary(voter.certify(graphs, 3))
    assert summary(voter.certify(Batch.from_data_list(graphs), 3)) == expected
    assert [row for b in voter.stream(iter(graphs), 3, block=3) for row in summary(b)] == expected
    network = nx.Graph(graphs[0].edge_index.t().tolist())
    network.add_nodes_from((i, {"x": row.numpy()}) for i, row in enumerate(graphs[0].x))
    assert summary(voter.certify(network, 3)) == expected[:1]


def test_the_largest_graph_works_and_a_larger_one_is_refused_unread():
    calls = []

    def model(x, edge_index, batch):
        calls.append(len(x))
        return constant_model(x, edge_index, batch)

    def ring(n):
        x = torch.arange(n).view(-1, 1) / n
        return graph_of(n, [(i, i + 1) for i in range(n - 1)], x)

    voter = cx.XGNNCert(model, endpoint_scorer, 20, p=0.1)
    with pytest.raises(ValueError, match="Graph 1 has 513 nodes, and the limit is 512"):
        voter.certify([ring(3), ring(MAX_NODES + 1)], 3)
    assert not calls
    certificate = voter.certify(ring(MAX_NODES), 3)[0]
    assert as_literal(certificate) == certify_literally(voter, ring(MAX_NODES), 3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("num_subgraphs", 0),
        ("num_subgraphs", 2.5),
        ("p", 1),
        ("p", float("nan")),
        ("gamma", 0),
        ("hash", "crc"),
        ("seed", -1),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        cx.XGNNCert(constant_model, endpoint_scorer, **{name: value})


@pytest.mark.parametrize("option", [{"k": 0}, {"k": True}, {"threat": "all"}, {"bound": "best"}])
def test_bad_options_are_named(voter, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        voter.certify(random_graphs(1), **{"k": 3} | option)


X, PATH = torch.eye(4), torch.tensor([[0, 1], [1, 0]])


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (Data(X, PATH[:, :1]), r"Graph 1 lists the edge \(0, 1\) in one direction.*ToUndirected"),
        (Data(X, PATH + 3), "Graph 1 has an edge to a node that x lacks"),
        (Data(X, PATH - 1), "Graph 1 has an edge to a node that x lacks"),
        (Data(X, PATH.float()), "Graph 1 needs an integer edge_index"),
        (Data(X, PATH.repeat(2, 1)), r"Graph 1 needs an edge_index tensor of shape \[2"),
        (Data(X), "Graph 1 needs an edge_index"),
        (Data(edge_index=PATH), "Graph 1 has no node features"),
        (Data(X[:0], PATH[:, :0]), "Graph 1 has no nodes"),
        (Data(X / 0, PATH), "Graph 1 has NaN or infinite"),
        (Data(X[:, :3], PATH), r"Graph 1 has features of shape \[3\]"),
        (HeteroData(), "heterogeneous"),
    ],
)
def test_malformed_graphs_are_named(voter, graph, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        voter.certify([Data(X, PATH), graph], 3)


def test_other_mistakes_are_named(voter):
    with pytest.raises(ValueError, match="no graphs"):
        voter.certify([], 3)
    with pytest.raises(ValueError, match="takes 4 features per node, but the graphs have 2"):
        voter.certify(Data(X[:, :2], PATH), 3)
    with pytest.raises(ValueError, match="Regression is not supported"):
        voter.certify(Data(X, PATH, y=torch.tensor([0.37])), 3)
    with pytest.raises(RuntimeError, match="untrained"):
        cx.XGNNCert(voter.model, cx.explainers.PGExplainer(voter.model)).certify(Data(X, PATH), 3)
    with pytest.raises(ValueError, match="one score per edge_index column"):
        cx.XGNNCert(constant_model, lambda x, e, b, t: x[:1, 0]).certify(Data(X, PATH), 3)
    with pytest.raises(ValueError, match="must pool"):
        cx.XGNNCert(lambda x, e, b: x, endpoint_scorer).certify(Data(X, PATH), 3)


def test_collapsed_scores_are_reported(voter):
    constant = cx.XGNNCert(constant_model, lambda x, e, b, t: torch.ones(e.size(1)))
    with pytest.warns(UserWarning, match="scores collapsed"):
        certificate = constant.certify(random_graphs(1), 3)[0]
    assert "collapsed" in str(certificate)
    assert not voter.certify(random_graphs(5, sizes=(9, 12)), 3).collapsed.any()

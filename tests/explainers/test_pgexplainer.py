import warnings

import pytest
import torch
from torch_geometric.data import Data

import certexplain as cx
from certexplain.runtime import seeded
from certexplain.xgnncert.reference import certify_literally


@pytest.fixture(scope="module")
def data():
    return cx.datasets.load("sg-house", size=300)


@pytest.fixture(scope="module")
def model(data):
    with seeded(0):
        model = cx.models.GCN(data.num_features, 32, 2)
    cx.models.train(model, data.train, data.val, partition=None, epochs=40, lr=0.01, batch_size=32)
    return model


def accuracy(model, explainer, data):
    return cx.metrics.explanation_accuracy(cx.Ordinary(model, explainer).explain(data.test, data.k))


@pytest.mark.parametrize("seed", range(4))
def test_every_seed_finds_the_motif(model, data, seed):
    explainer = cx.explainers.PGExplainer(model).fit(data.train, 8, val=data.val, seed=seed)
    assert accuracy(model, explainer, data) > cx.metrics.chance_accuracy(data.test) + 0.15
    assert explainer.fidelity == max(record["fidelity"] for record in explainer.history)


def test_fidelity_turns_an_inverted_mask_round(model, data):
    class UpsideDown(cx.explainers.PGExplainer):
        def loss(self, step):
            return -super().loss(step)

    explainer = UpsideDown(model, size_weights=[0]).fit(data.train, 8, val=data.val)
    assert explainer.sign == -1
    assert accuracy(model, explainer, data) > cx.metrics.chance_accuracy(data.test)


def test_labels_and_ground_truth_are_never_read(model, data):
    bare = [Data(graph.x, graph.edge_index) for graph in data.train]
    first, second = (cx.explainers.PGExplainer(model).fit(g, 2) for g in (data.train, bare))
    assert all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.mark.parametrize("per_class", [True, False])
def test_only_the_original_scorer_ignores_the_class(model, data, per_class, tmp_path):
    explainer = cx.explainers.PGExplainer(model, per_class=per_class).fit(data.train, 1)
    graph = data.test[0]
    inputs = graph.x, graph.edge_index, torch.zeros(graph.num_nodes, dtype=torch.long)
    scores = [explainer(*inputs, torch.tensor([label])) for label in (0, 1)]
    assert torch.equal(*scores) != per_class

    cx.XGNNCert(model, explainer, 10).save(tmp_path / "voter")
    voter = cx.XGNNCert.load(tmp_path / "voter")
    with warnings.catch_warnings(action="ignore"):  # the model was not trained to vote
        certificate = voter.certify(graph, 3)[0]
    assert torch.equal(voter.explainer(*inputs, torch.tensor([1])), scores[1])
    assert [*map(tuple, certificate.edges.t().tolist())] == certify_literally(voter, graph, 3)[2]

"""Decisions depend on their own graph alone: not on the batch, the chunk, the order or the run."""

import sys

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import softmax

import certexplain as cx
from certexplain import decisions, kernels, selection
from certexplain.certify import voting
from certexplain.dense import DenseGraphs
from certexplain.graphs import Graphs
from tests.erratic import graph_of
from tests.zoo import built_in_voter, endpoint_scorer, random_graphs, summary, user_model

pytestmark = pytest.mark.filterwarnings("ignore:The vote differs")


def one_at_a_time(voter, graphs):
    return [summary(voter.certify(graph, 4))[0] for graph in graphs]


def first_class(x, edge_index, batch):
    return torch.tensor([1.0, 0.0], device=x.device).expand(int(batch.max()) + 1, 2)


@pytest.mark.parametrize("architecture", ["gcn", "gin", "sage", "own"])
def test_batch_chunk_and_edge_order_do_not_matter(architecture, device, monkeypatch):
    voter = built_in_voter(user_model("gat") if architecture == "own" else architecture, device)
    graphs = random_graphs(30, seed=2, sizes=(7, 10))
    expected = summary(voter.certify(graphs, 4))
    assert one_at_a_time(voter, graphs[:10]) == expected[:10]
    assert summary(voter.certify(graphs[::-1], 4)) == expected[::-1]
    reordered = [Data(g.x, g.edge_index[:, torch.randperm(g.num_edges)]) for g in graphs]
    assert summary(voter.certify(reordered, 4)) == expected
    for cost in (0, 10**12):  # no sizes are mixed, then all are
        monkeypatch.setattr(voting, "_START_COST_CPU", cost)
        monkeypatch.setattr(voting, "_START_COST_GPU", cost)
        assert summary(voter.certify(graphs, 4)) == expected
    monkeypatch.setattr(voting, "_rows_at_once", lambda *_: 5)
    assert summary(voter.certify(graphs[:5], 4)) == expected[:5]


@pytest.mark.parametrize("architecture", ["gcn", "gin", "sage"])
def test_float32_votes_equal_float64_votes_on_the_cpu(architecture, device):
    voter, graphs = built_in_voter(architecture, device, 70), random_graphs(60, 3, (18, 22))
    single = summary(voter.certify(graphs, 20))
    voter.model.cpu().double()
    assert summary(voter.certify(graphs, 20)) == single


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_the_fused_cuda_kernel_changes_no_vote_and_is_optional(monkeypatch):
    voter, graphs = built_in_voter(device="cuda", num_subgraphs=70), random_graphs(200, 3, (18, 22))
    monkeypatch.setattr(kernels, "_WORTH_COMPILING", 0)
    assert kernels._fused_pair_logits() is not None
    fused = summary(voter.certify(graphs, 20))
    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.delitem(sys.modules, "certexplain.triton_kernels")
    monkeypatch.setattr(kernels, "_fused_pair_logits", kernels._fused_pair_logits.__wrapped__)
    assert kernels._fused_pair_logits() is None
    assert summary(voter.certify(graphs, 20)) == fused


def test_rounding_that_varies_with_the_batch_is_harmless(monkeypatch):
    def scorer(x, edge_index, batch, target):
        # Scores lie right on the edge of a tie, and wobble by a few units of the last place.
        on_the_edge = 1 - selection.TIE * (endpoint_scorer(x, edge_index, batch, target) > 4)
        wobble = torch.sin(edge_index.sum(0) * 1.7 + len(x)) * 4e-7
        return on_the_edge + wobble

    voter, graphs = cx.XGNNCert(first_class, scorer, 8), random_graphs(6, sizes=(8, 9))
    assert summary(voter.certify(graphs, 4)) == one_at_a_time(voter, graphs)

    def batch_decides(self, graphs, select):
        logits, scores = self.outputs(graphs)[0]
        self.num_classes = 2
        return logits.argmax(1), select(scores, graphs, 0)[0]

    monkeypatch.setattr(decisions.Decider, "decide", batch_decides)
    assert summary(voter.certify(graphs, 4)) != one_at_a_time(voter, graphs)


def test_a_scorer_that_reads_the_whole_batch_is_run_alone():
    def scorer(x, edge_index, batch, target):
        value = endpoint_scorer(x, edge_index, batch, target)
        return -(value - value.mean()).abs() + softmax(value, edge_index[0] % 3)

    voter, graphs = cx.XGNNCert(first_class, scorer, 8), random_graphs(5, sizes=(8, 9))
    assert summary(voter.certify(graphs, 4)) == one_at_a_time(voter, graphs)


def test_lower_precision_settings_are_set_aside_and_restored(device):
    voter, graphs = built_in_voter(device=device), random_graphs(20)
    expected = summary(voter.certify(graphs, 4))
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device.type, torch.bfloat16):
            assert summary(voter.certify(graphs, 4)) == expected
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.skipif(not hasattr(torch.backends.mkldnn, "matmul"), reason="needs torch 2.9")
@pytest.mark.parametrize("backend, setting", [("cuda", "tf32"), ("mkldnn", "bf16")])
def test_a_backends_own_precision_is_set_aside_and_restored(backend, setting):
    switch, seen = getattr(torch.backends, backend).matmul, set()

    def scorer(*arguments):
        seen.add(switch.fp32_precision)
        return endpoint_scorer(*arguments)

    before, switch.fp32_precision = switch.fp32_precision, setting
    try:
        cx.XGNNCert(first_class, scorer, 8).certify(random_graphs(2), 4)
        assert seen == {"ieee"} and switch.fp32_precision == setting
    finally:
        switch.fp32_precision = before


def test_running_out_of_memory_shrinks_the_chunk():
    def small_card(x, edge_index, batch, target):
        if len(target) > 3:
            raise torch.OutOfMemoryError
        return endpoint_scorer(x, edge_index, batch, target)

    graphs = random_graphs(3)
    tight, roomy = (cx.XGNNCert(first_class, f, 16) for f in (small_card, endpoint_scorer))
    assert summary(tight.certify(graphs, 4)) == summary(roomy.certify(graphs, 4))


@pytest.mark.parametrize(
    ("model", "explainer", "cause"),
    [
        (lambda x, e, b: torch.rand(int(b.max()) + 1, 2), endpoint_scorer, "model is random"),
        (first_class, lambda x, e, b, t: torch.rand(e.size(1)), "explainer is random"),
        (lambda x, e, b: first_class(x, e, b) * torch.nan, endpoint_scorer, "logits contain NaN"),
        (first_class, lambda x, e, b, t: e[0] / e[0], "scores contain NaN"),
    ],
)
def test_random_and_nan_outputs_are_refused(model, explainer, cause):
    with pytest.raises(ValueError, match=cause):
        cx.XGNNCert(model, explainer).certify(random_graphs(2), 3)


def test_the_global_random_state_is_untouched():
    graphs, state = random_graphs(4), torch.get_rng_state()
    built_in_voter().certify(graphs, 3)
    assert torch.get_rng_state().equal(state)


def test_selections_by_hand():
    star = DenseGraphs.of(Graphs.pack([graph_of(6, [(0, i) for i in range(1, 6)])]))
    scores, band = torch.tensor([[1.0, 3.0, 2.0 - 1e-6, 2.0, 0.0]]), torch.tensor(1e-5)
    chosen, unsure = selection.top_fraction(0.4)(scores, star, band)
    assert (chosen.tolist(), unsure.item()) == ([[False, True, True, True, False]], False)
    chosen, unsure = selection.top_k(2)(scores, star, band)
    assert (chosen.tolist(), unsure.item()) == ([[False, True, True, False, False]], False)
    scores[0, 2] = 2 - 3 * selection.TIE
    assert selection.top_k(2)(scores, star, band)[1].item()

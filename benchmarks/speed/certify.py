"""XGNNCert, from Data objects to certificates, beside the literal algorithm and the floor."""

import dataclasses
from functools import partial

from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv, global_mean_pool

import certexplain as cx
from benchmarks.speed.harness import Bench
from certexplain.xgnncert.reference import certify_literally

#: Operations per Benzene molecule, for 70 voters of a 3 x 128 network and PGExplainer's scorer:
#: every weight matrix once per node, and dense aggregation. GIN has three more 128 x 128
#: matrices than GCN, and GraphSAGE has each of GCN's twice.
FLOPS = {"gcn": 163e6, "gin": 305e6, "sage": 263e6}


class StockGCN(nn.Module):
    """A 3 x 128 GCN as a user would write it."""

    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.ModuleList(GCNConv(width, 128) for width in (14, 128, 128))
        self.head = nn.Linear(128, 2)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        return self.head(global_mean_pool(x, batch))


def benzene(bench: Bench) -> cx.datasets.GraphDataset:
    """Benzene, or for a quick run a little of a dataset that needs no download."""
    if not bench.quick:
        return cx.datasets.load("benzene")
    data = cx.datasets.load("nci-benzene")
    return dataclasses.replace(data, train=data.train[:40], val=data.val[:10], test=data.test[:10])


def briefly_fitted(bench: Bench, data: cx.datasets.GraphDataset, model: object) -> cx.XGNNCert:
    few = dataclasses.replace(data, train=data.train[:2000], val=data.val[:200])
    epochs = 1 if bench.quick else 4
    return cx.fit_voter(few, model, epochs=epochs, explainer_epochs=1, device=bench.device)


def run(bench: Bench) -> None:
    data, on_gpu = benzene(bench), bench.device.type == "cuda"
    graphs, size = data.test + data.val + data.train, 4 if bench.quick else 1000

    def certify(voter: cx.XGNNCert, model: str, count: int, **labels: object):
        flops = FLOPS.get(model, FLOPS["gcn"]) * count
        call = partial(voter.certify, graphs[:count], 6)
        return bench.time(
            "certify", call, size=count, unit="molecules", flops=flops, model=model, **labels
        )

    def literal(voter: cx.XGNNCert, model: str, sample: list[Data]):
        def call() -> list:
            return [certify_literally(voter, graph, 6) for graph in sample]

        certify_literally(voter, sample[0], 6)  # so that the one timed call is warm
        return bench.time(
            "certify",
            call,
            size=len(sample),
            unit="molecules",
            variant="baseline",
            repeats=0,
            model=model,
        )

    # The baseline's cost per molecule does not depend on their number, so it gets a sample.
    sample = graphs[: 1 if bench.quick else 6 if on_gpu else 50]
    voter = briefly_fitted(bench, data, "gcn")
    small, large = certify(voter, "gcn", size), certify(voter, "gcn", 10 * size)
    baseline = literal(voter, "gcn", sample)
    fast = [
        (c.label, c.label_radius, [*map(tuple, c.edges.t().tolist())], c.radius)
        for c in small.result
    ]
    same = sum(ours == theirs for ours, theirs in zip(fast, baseline.result)) / len(sample)
    bench.target("certify gcn, share of certificates equal to the baseline's", same, at_least=0.95)
    bench.target(
        "certify gcn, cost of a molecule at 10 x", large.per_unit / small.per_unit, at_most=1.2
    )

    singles = graphs[: min(size, 100)]
    one = bench.time(
        "certify one at a time",
        lambda: [voter.certify(graph, 6) for graph in singles],
        size=len(singles),
        unit="molecules",
        model="gcn",
    )
    if on_gpu:
        bench.target("certify gcn, molecules a second", 1 / large.per_unit, at_least=50_000)
        bench.target(
            "certify gcn, speed-up over baseline", baseline.per_unit / large.per_unit, at_least=1000
        )
    else:
        bench.target(
            "certify gcn, speed-up over baseline", baseline.per_unit / small.per_unit, at_least=25
        )
        bench.target("certify gcn, over floor", small.seconds / small.floor_seconds, at_most=2)
        bench.target("certify gcn, MB for 1,000 molecules", small.cpu_mb, at_most=2000)
        bench.target(
            "certify gcn, one molecule over its share of a batch",
            one.per_unit / small.per_unit,
            at_most=3,
        )

    for model in ("gin", "sage"):
        voter = briefly_fitted(bench, data, model)
        timings = [certify(voter, model, count, repeats=3) for count in (size, 10 * size)]
        literal(voter, model, sample[: max(1, len(sample) // 3)])
        if not on_gpu:
            bench.target(
                f"certify {model}, over floor",
                timings[0].seconds / timings[0].floor_seconds,
                at_most=3,
            )

    voter = briefly_fitted(bench, data, StockGCN())
    own = [certify(voter, "own gcn", count, repeats=2) for count in (max(1, size // 10), size)][1]
    baseline = literal(voter, "own gcn", sample[: max(1, len(sample) // 3)])
    bench.target(
        "certify own gcn, speed-up over baseline", baseline.per_unit / own.per_unit, at_least=5
    )

    if not bench.quick:  # larger and more varied molecules than any tuning saw
        data = cx.datasets.load("mutagenicity")
        voter, largest = (
            briefly_fitted(bench, cx.datasets.load("mutagenicity", max_atoms=40), "gcn"),
            data.test,
        )
        bench.time(
            "certify Mutagenicity",
            lambda: voter.certify(largest, 4),
            size=len(largest),
            unit="molecules",
            repeats=2,
            model="gcn",
        )

"""Two-edit attacks, beside the same searches made one graph at a time with stock PyG layers."""

from functools import partial
from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.explain.algorithm.utils import set_masks

import certexplain as cx
from benchmarks.speed.certify import StockGCN, benzene, briefly_fitted
from benchmarks.speed.harness import Bench
from certexplain.explainers.masks import sample_mask
from certexplain.graphs import both_directions, pairs_of
from certexplain.pyg import masks_restored
from certexplain.runtime import device_of, frozen

K, BUDGET = 6, 2
Pairs = set[tuple[int, int]]


class Stock:
    """One molecule and an ordinary victim, with every edited copy run alone."""

    def __init__(self, victim: cx.Ordinary, graph: Data) -> None:
        self.model, self.explainer = victim.model, victim.explainer
        self.x = graph.x.to(device_of(self.model))
        self.batch = self.x.new_zeros(len(self.x), dtype=torch.long)
        self.edges, self.pairs = (
            pairs_of(graph.edge_index),
            set(combinations(range(len(self.x)), 2)),
        )
        self.label, self.explanation = self.explain(set())

    def columns(self, edges: Pairs) -> Tensor:
        return both_directions(self.batch.new_tensor(sorted(edges)).t())

    @torch.no_grad()
    def explain(self, edits: Pairs) -> tuple[Tensor, Pairs]:
        inputs = self.x, self.columns(self.edges ^ edits), self.batch
        label = self.model(*inputs).argmax(1)
        best = self.explainer(*inputs, label).view(2, -1).mean(0).topk(K)[1]
        return label, pairs_of(inputs[1][:, best])

    def overlap(self, edits: Pairs) -> int:
        label, explanation = self.explain(edits)
        return len(explanation & self.explanation) if label == self.label else K + 1

    def random(self) -> int:
        pairs = sorted(self.pairs - self.explanation)
        return self.overlap({pairs[i] for i in torch.randperm(len(pairs))[:BUDGET]})

    def greedy(self) -> Pairs:
        edits: Pairs = set()
        for _ in range(BUDGET):
            edits = min(
                (edits | {p} for p in self.pairs - self.explanation - edits), key=self.overlap
            )
        return edits

    def pinned(self, pins: list[tuple[float, float]]) -> int:
        deletions = self.ranking(self.edges, pins, 1)
        insertions = self.ranking(self.pairs - self.edges | self.explanation, pins, -1)
        splits = ({*deletions[:t], *insertions[: BUDGET - t]} for t in range(BUDGET + 1))
        return min(map(self.overlap, splits))

    def ranking(self, seen: Pairs, pins: list[tuple[float, float]], sign: int) -> list:
        pairs, columns, z = sorted(seen), self.columns(seen), self.x
        for depth, conv in enumerate(self.model.convs):
            z = conv(z.relu() if depth else z, columns).detach()
        scorer = nn.Sequential(nn.Linear(2 * z.size(1), 64), nn.ReLU(), nn.Linear(64, 1)).to(z)
        optimiser = torch.optim.Adam(scorer.parameters(), 0.01)
        pinned = self.x.new_tensor([pair in self.explanation for pair in pairs] * 2).bool()
        for _ in range(10):
            logits = scorer(z[columns.t()].flatten(1))[:, 0]
            free, loss = sample_mask(logits, 5), 0
            with frozen(self.model), masks_restored(self.model):
                for level, weight in pins:
                    mask = free.masked_fill(pinned, level)
                    set_masks(self.model, mask, columns, apply_sigmoid=False)
                    error = F.cross_entropy(self.model(self.x, columns, self.batch), self.label)
                    loss = loss + sign * weight * (error + 0.05 * mask.sum())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        order = logits.view(2, -1).sum(0).argsort(descending=True).tolist()
        return [pairs[i] for i in order if pairs[i] not in self.explanation]


BASELINES = {
    "random": Stock.random,
    "loss": partial(Stock.pinned, pins=[(0.7, 1)]),
    "deduction": partial(
        Stock.pinned, pins=[(0.7, 1), (0.8, 1), (0.9, 1), (0.999, 1), (0.001, -4)]
    ),
    "greedy": Stock.greedy,
}


def run(bench: Bench) -> None:
    data = benzene(bench)
    voter, small = briefly_fitted(bench, data, "gcn"), 1 if bench.quick else 10
    ordinary = cx.Ordinary(voter.model, voter.explainer)
    graphs = [graph for graph in data.test if graph.num_edges > 2 * (K + BUDGET)]

    def time(name: str, victim: cx.Ordinary | cx.XGNNCert, model: str, count: int) -> float:
        attack = partial(cx.attacks.ATTACKS[name](), threat="spare-explanation")
        call = partial(attack, victim, graphs[:count], K, BUDGET)
        labels = dict(unit="molecules", attack=name, model=model, repeats=2)
        return bench.time("attack", call, size=len(graphs[:count]), **labels).per_unit

    for name, baseline in BASELINES.items():
        few, many = (time(name, ordinary, "gcn", count) for count in (small, 10 * small))
        bench.target(f"{name} attack, cost of a molecule at 10 x", many / few, at_most=1.2)
        bench.time(
            "attack",
            lambda search=baseline: [search(Stock(ordinary, graph)) for graph in graphs[:small]],
            size=small,
            unit="molecules",
            variant="baseline",
            repeats=0,
            attack=name,
            model="gcn",
        )
        if name == "greedy":
            bench.target("greedy attack on a gcn, seconds a molecule", many, at_most=0.2)

    for count in (small, 10 * small):
        time("greedy", voter, "voter", count)
    own = briefly_fitted(bench, data, StockGCN())
    seconds = time("greedy", cx.Ordinary(own.model, own.explainer), "own gcn", small)
    bench.target("greedy attack on one's own gcn, seconds a molecule", seconds, at_most=0.2)

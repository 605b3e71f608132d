"""GNNExplainer and PGExplainer, which are PyG's own, and PGM-Explainer."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch_geometric import explain as pyg
from torch_geometric.data import Data
from torch_geometric.explain.algorithm.utils import set_masks

from certexplain.calling import Model
from certexplain.checks import fraction, whole_number
from certexplain.graphs import canonical_edges
from certexplain.nodes.explainer import EdgeExplainer, NodeExplainer, Nodes, node_ids
from certexplain.nodes.models import predict
from certexplain.nodes.rows import Rows
from certexplain.pyg import Logits, masks_restored
from certexplain.runtime import device_of, frozen, progress, seeded

_CONFIG = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
_CERTAIN = 750  # past the -log p of any float64, and a node's score for itself


class _MaskExplainer(EdgeExplainer):
    def __init__(self, model: Model, graph: Data, hops: int, seed: int) -> None:
        self.logits = predict(model, graph)
        self.device = self.logits.device
        graph = Data(graph.x, graph.edge_index.long(), graph.edge_attr).to(self.device)
        super().__init__(graph, hops)
        self.model, self.wrapped, self.seed, self.x = model, Logits(model), seed, graph.x
        # One order of columns, whatever the caller's. Layers move self-loops last, so do that too.
        (source, target), n = graph.edge_index, len(graph.x)
        order = (((source == target) * n + source) * n + target).argsort()
        self.edge_index = graph.edge_index[:, order]
        self.edge_attr = None if graph.edge_attr is None else graph.edge_attr[order]
        self.edge_of_column = canonical_edges(self.edge_index, n)[1]

        with self._borrowed(seed):
            mask = torch.ones(len(order), device=self.device, requires_grad=True)
            set_masks(self.wrapped, mask, self.edge_index, apply_sigmoid=False)
            if not self.wrapped(self.x, self.edge_index, self.edge_attr).requires_grad:
                raise ValueError(
                    "Edge masks do not reach the model, as it never calls PyG's propagate. "
                    "DnX, FastDnX and PGMExplainer need only its outputs."
                )

    @contextmanager
    def _borrowed(self, seed: int) -> Iterator[None]:
        with (
            frozen(self.wrapped),
            masks_restored(self.wrapped),
            seeded(seed, self.device),
            torch.enable_grad(),
        ):
            yield

    def _inputs(self, node: int, members: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """The columns that `node` depends on, and the arguments of a PyG algorithm on them."""
        near = torch.isin(self.edge_index, members).any(0)
        for columns in (near, torch.ones_like(near)):  # all, for a model that sees past `hops`
            attr = None if self.edge_attr is None else self.edge_attr[columns]
            inputs = {"x": self.x, "edge_index": self.edge_index[:, columns], "edge_attr": attr}
            with frozen(self.wrapped):
                if torch.allclose(self.wrapped(**inputs)[node], self.logits[node], 1e-4, 1e-4):
                    break
        target = self.logits.argmax(1)
        return columns, inputs | {"model": self.wrapped, "target": target, "index": node}

    def _mask(self, algorithm: pyg.ExplainerAlgorithm, node: int, members: Tensor) -> Tensor:
        """Each edge's mean over its columns. Self-loops get no score."""
        columns, inputs = self._inputs(node, members)
        with self._borrowed(self.seed):
            mask = algorithm(**inputs).edge_mask
        edge, scores = self.edge_of_column[columns], mask.new_zeros(self.adjacency.edges.size(1))
        return scores.scatter_reduce_(
            0, edge[edge >= 0], mask[edge >= 0], "mean", include_self=False
        )


def _connected(algorithm: Any, kind: str) -> Any:
    algorithm.connect(pyg.ExplainerConfig(kind, edge_mask_type="object"), _CONFIG)
    return algorithm


class GNNExplainer(_MaskExplainer):
    """PyG's GNNExplainer (Ying et al., 2019), which optimises an edge mask for each node."""

    def __init__(
        self, model: Model, graph: Data, hops: int = 3, *, epochs: int = 100, seed: int = 0
    ) -> None:
        super().__init__(model, graph, hops, seed)
        self.epochs = whole_number("epochs", epochs)

    def for_model(self, model: Model, graph: Data) -> "GNNExplainer":
        return GNNExplainer(model, graph, self.hops, epochs=self.epochs, seed=self.seed)

    def score_edges(self, node: int, members: Tensor) -> Tensor:
        return self._mask(_connected(pyg.GNNExplainer(self.epochs), "model"), node, members)


class PGExplainer(_MaskExplainer):
    """PyG's PGExplainer (Luo et al., 2020). Call `fit` before `explain`."""

    def __init__(self, model: Model, graph: Data, hops: int = 3, *, seed: int = 0) -> None:
        super().__init__(model, graph, hops, seed)
        self.algorithm: Any = None

    def fit(self, nodes: Nodes, epochs: int = 10, lr: float = 0.003) -> "PGExplainer":
        """Train the edge scorer to keep the model's labels of `nodes`, one node a step."""
        ids = node_ids(nodes, len(self.x)).to(self.device)
        ids = ids[self.adjacency.degree[ids] > 0]
        if not len(ids):
            raise ValueError("PGExplainer needs nodes with edges to train on.")
        rows = Rows.join(list(self.adjacency.rows(ids, self.hops)))
        tasks = zip(ids.tolist(), rows.ids.split(rows.counts.tolist()))
        steps = [self._inputs(node, members)[1] for node, members in tasks]
        with self._borrowed(self.seed), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Converting a tensor with requires_grad")
            algorithm = pyg.PGExplainer(whole_number("epochs", epochs), lr).to(self.device)
            _connected(algorithm, "phenomenon")
            for epoch in progress(range(epochs), "PGExplainer"):
                for step in torch.randperm(len(steps)).tolist():
                    algorithm.train(epoch, **steps[step])
        self.algorithm, self._training = algorithm, (ids, epochs, lr)
        return self

    def for_model(self, model: Model, graph: Data) -> "PGExplainer":
        return PGExplainer(model, graph, self.hops, seed=self.seed).fit(*self._training)

    def score_edges(self, node: int, members: Tensor) -> Tensor:
        if self.algorithm is None:
            raise ValueError("PGExplainer is untrained. Call fit(nodes) first.")
        return self._mask(self.algorithm, node, members)


class PGMExplainer(NodeExplainer):
    """PGM-Explainer's test of dependence (Vu and Thai, 2020), without its Bayesian network.

    In each sample, half the nodes have every feature scaled by a random factor from 0 to 2
    (integer features are swapped for another node's). A node's state says whether it was
    perturbed, and whether its own predicted class lost more than `threshold` of probability.
    Node j scores -log p in a chi-squared test of its state against node u's.

    All nodes share the samples. PyG's version draws new ones for each node, and judges every
    neighbour by the explained node's class, so it is not used.
    """

    def __init__(
        self,
        model: Model,
        graph: Data,
        hops: int = 3,
        *,
        samples: int = 800,
        threshold: float = 0.1,
        seed: int = 0,
    ) -> None:
        before, label = predict(model, graph).softmax(1).max(1, keepdim=True)
        device = device_of(model, default=graph.x.device)
        graph = Data(graph.x, graph.edge_index, graph.edge_attr).to(device)
        super().__init__(graph, hops)
        floor, x, states = before - fraction("threshold", threshold), graph.x, []
        with seeded(seed, device):
            for _ in progress(range(whole_number("samples", samples, least=2)), "Sampling"):
                hit = torch.rand(len(x), device=device) < 0.5
                if x.is_floating_point():
                    noisy = 2 * torch.rand_like(x) * x
                else:
                    noisy = x[torch.randperm(len(x), device=device)]
                graph.x = torch.where(hit.view(-1, *[1] * (x.dim() - 1)), noisy, x)
                fell = predict(model, graph).softmax(1).gather(1, label) < floor
                states.append(2 * hit.byte() + fell.flatten())
        self.model, self.states = model, torch.stack(states, dim=1)
        self._options: dict[str, Any] = {"samples": samples, "threshold": threshold, "seed": seed}

    def for_model(self, model: Model, graph: Data) -> "PGMExplainer":
        return PGMExplainer(model, graph, self.hops, **self._options)

    def score(self, nodes: Tensor, rows: Rows) -> Tensor:
        centre, step = nodes[rows.owner], max(1, 2**22 // self.states.size(1))
        scores = torch.cat(list(map(self._surprise, centre.split(step), rows.ids.split(step))))
        return scores.masked_fill_(centre == rows.ids, _CERTAIN)

    def _surprise(self, first: Tensor, second: Tensor) -> Tensor:
        cell = (4 * self.states[first] + self.states[second]).long()
        ones = torch.ones(1, device=cell.device).expand_as(cell)
        table = ones.new_zeros(len(cell), 16).scatter_add_(1, cell, ones).view(-1, 4, 4).double()
        down, across = table.sum(2, keepdim=True), table.sum(1, keepdim=True)
        expected = down * across / cell.size(1)
        statistic = ((table - expected) ** 2 / expected).nansum((1, 2))
        freedom = ((down > 0).sum((1, 2)) - 1) * ((across > 0).sum((1, 2)) - 1)
        p = torch.special.gammaincc(freedom.clamp(min=1).double() / 2, statistic / 2)
        return p.log().neg().clamp(max=_CERTAIN - 1)

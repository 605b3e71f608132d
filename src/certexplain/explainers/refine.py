"""ReFine (Wang et al., 2021): one scorer per class, which can be fine-tuned on each graph."""

import copy
import math
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import ARMAConv, BatchNorm

from certexplain import checks
from certexplain.calling import Model
from certexplain.dense import DenseGraphs
from certexplain.explainers.layers import flat_features, normalised_adjacency
from certexplain.explainers.learned import LearnedExplainer, Step
from certexplain.explainers.masks import edge_mean, entropy, sample_mask
from certexplain.graphs import canonical_edges
from certexplain.kernels import linear, pair_sums
from certexplain.models.classifiers import NodeStates
from certexplain.runtime import frozen, repeatable
from certexplain.selection import top_fraction


class ReFine(LearnedExplainer):
    """Scores edges from the raw features, with a small GNN for each class.

    A fidelity loss keeps the model's label likely under the mask. A contrastive loss makes the
    best-scored subgraphs of one class look alike to the model, and unlike those of other classes.

    Args:
        model: The classifier to explain. It is never changed.
        hidden: Width of each scorer.
        contrastive_weight: Weight of the contrastive loss.
        ratio: The share of a graph's edges that makes up its best-scored subgraph.
        fine_tune_steps: If above 0, every graph is explained by a copy of its class's scorer that
            has taken this many steps on that graph alone. The authors take 20. It is slow, above
            all under voting, where each hybrid subgraph is a graph.
        fine_tune_lr: Adam's learning rate for those steps.
        edge_dim: The width of `edge_attr`, if the scorers are to read it as the model does.
    """

    default_lr = 0.001

    def __init__(
        self,
        model: Model,
        hidden: int = 50,
        contrastive_weight: float = 5.0,
        ratio: float = 0.4,
        fine_tune_steps: int = 0,
        fine_tune_lr: float = 1e-4,
        edge_dim: int = 0,
    ) -> None:
        super().__init__(
            model,
            hidden=checks.whole_number("hidden", hidden),
            contrastive_weight=checks.non_negative("contrastive_weight", contrastive_weight),
            ratio=checks.fraction("ratio", ratio, zero=False),
            fine_tune_steps=checks.whole_number("fine_tune_steps", fine_tune_steps, 0),
            fine_tune_lr=checks.fraction("fine_tune_lr", fine_tune_lr, zero=False),
            edge_dim=checks.whole_number("edge_dim", edge_dim, 0),
        )
        self._fitting = False

    def fit(self, *arguments: Any, **options: Any) -> Self:
        """Pre-train the scorers, as `LearnedExplainer.fit` describes. Nothing is fine-tuned yet."""
        try:
            self._fitting = True
            return super().fit(*arguments, **options)
        finally:
            self._fitting = False

    def build(self, features: int, width: int, classes: int) -> nn.Module:
        sizes = features, self.settings["hidden"], self.settings["edge_dim"]
        return nn.ModuleList(_Scorer(*sizes) for _ in range(classes))

    def directed_logits(
        self, graphs: DenseGraphs, states: NodeStates | None, target: Tensor
    ) -> Tensor:
        x = flat_features(graphs.x, self.sign, 2)
        logits = x.new_zeros(*graphs.held.shape, 2)
        if self.settings["fine_tune_steps"] and not self._fitting:
            for row, (label, held) in enumerate(zip(target.tolist(), graphs.held)):
                own = graphs.x[row] if graphs.nodes is None else graphs.x[row, graphs.nodes[row]]
                attr = None if graphs.edge_attr is None else graphs.edge_attr[row, held]
                logits[row, held] = self._fine_tune(own, graphs.ends[row, held], attr, label).to(x)
            return logits
        for label in target.unique().tolist():
            rows = (target == label).nonzero()[:, 0]
            logits[rows] = self.net[label].dense(graphs[rows])
        return logits

    def sparse_logits(
        self, x: Tensor, edge_index: Tensor, batch: Tensor, target: Tensor, edge_attr: Tensor | None
    ) -> Tensor:
        owner = batch[edge_index[0]]
        if not self.settings["fine_tune_steps"]:
            every = torch.stack([scorer(x, edge_index, edge_attr) for scorer in self.net])
            return every.gather(0, target[owner][None])[0]
        logits = self.sign.new_zeros(len(owner))
        for graph, label in enumerate(target.tolist()):
            own = (owner == graph) & (edge_index[0] != edge_index[1])
            columns = edge_index[:, own] - (batch < graph).sum()
            edges, edge = canonical_edges(columns, len(x))
            column = edge.new_empty(edges.size(1)).scatter_(0, edge, own.nonzero()[:, 0])
            attr = None if edge_attr is None else edge_attr[column]
            tuned = self._fine_tune(x[batch == graph], edges.t(), attr, label)
            logits[own] = tuned[edge, (columns[0] > columns[1]).long()]
        return logits

    def loss(self, step: Step) -> Tensor:
        logits = self.directed_logits(step.graphs, step.states, step.target)
        mask = sample_mask(logits * math.log(2), math.log(2))  # noise with base-2 logarithms
        loss = _fidelity_loss(step.model(step.graphs, mask)[0], step.target, mask, step.graphs)
        if weight := self.settings["contrastive_weight"]:
            best = _best_subgraph(step.graphs, mask, self.settings["ratio"])
            states = step.model(best, mask)[1]
            assert states is not None
            loss = loss + weight * contrastive_loss(states.pooled(best), step.target)
        return loss

    def _fine_tune(self, x: Tensor, ends: Tensor, attr: Tensor | None, label: int) -> Tensor:
        """`[edges, 2]` logits for one graph. They never depend on a batch, even in rounding."""
        x = x.to(self.sign.dtype) if x.is_floating_point() else x
        held = torch.ones(1, len(ends), dtype=torch.bool, device=x.device)
        graph = DenseGraphs(x[None].clone(), ends[None], held, None if attr is None else attr[None])
        scorer = copy.deepcopy(self.net[label]).eval().requires_grad_()
        optimiser = torch.optim.Adam(scorer.parameters(), self.settings["fine_tune_lr"], fused=True)
        target = torch.tensor([label], device=x.device)
        with frozen(self.model), repeatable(), torch.enable_grad():
            for _ in range(self.settings["fine_tune_steps"] if len(ends) else 0):
                mask = (self.sign * scorer.dense(graph)).sigmoid()
                best = _best_subgraph(graph, mask, self.settings["ratio"])
                optimiser.zero_grad()
                _fidelity_loss(self._runner(best, mask)[0], target, mask, graph).backward()
                optimiser.step()
            return scorer.dense(graph)[0].detach()


def contrastive_loss(embeddings: Tensor, target: Tensor) -> Tensor:
    """Low when the graphs that a graph resembles are those of its own class."""
    unit = F.normalize(embeddings, dim=1)
    similarity = (unit @ unit.t()).relu()
    own_class = (similarity * (target[:, None] == target)).sum(1)
    return -(own_class / similarity.sum(1).clamp(min=1e-6) / 0.1).logsumexp(0)


def _fidelity_loss(logits: Tensor, target: Tensor, mask: Tensor, graphs: DenseGraphs) -> Tensor:
    penalty = edge_mean(1e-4 * mask + 1e-2 * entropy(mask), graphs).mean()
    return penalty - logits.softmax(1).gather(1, target[:, None]).sum()


def _best_subgraph(graphs: DenseGraphs, mask: Tensor, ratio: float) -> DenseGraphs:
    """The best `ratio` of each graph's edges, with their endpoints alone."""
    scores = mask.detach().mean(2) * graphs.held
    return graphs.subgraph(top_fraction(ratio)(scores, graphs, scores.new_zeros(()))[0])


class _Scorer(nn.Module):
    """A linear layer, two ARMA convolutions, then a tanh MLP on each edge's endpoints."""

    def __init__(self, features: int, hidden: int, edge_dim: int) -> None:
        super().__init__()
        self.embed = nn.Linear(features, hidden)
        self.convs: Any = nn.ModuleList(ARMAConv(hidden, hidden) for _ in range(2))
        self.norms: Any = nn.ModuleList(
            BatchNorm(hidden, allow_single_element=True) for _ in range(2)
        )
        self.first, self.last = nn.Linear(2 * hidden, hidden), nn.Linear(hidden, 1)
        self.edge = nn.Linear(edge_dim, hidden, bias=False) if edge_dim else None

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None) -> Tensor:
        h = self.embed(flat_features(x, self.last.bias)).relu()
        for conv, norm in zip(self.convs, self.norms):
            h = norm(conv(h, edge_index))  # the convolution ends in a ReLU
        sums = self.first(h[edge_index.t()].flatten(1))
        if self.edge is not None:
            sums = sums + self.edge(self._attributes(edge_attr, 1))
        return self.last(sums.tanh())[:, 0]

    def dense(self, graphs: DenseGraphs) -> Tensor:
        h = flat_features(graphs.x, self.last.bias, 2)
        mixing = normalised_adjacency(replace(graphs, x=h), self_loops=False)
        h = linear(h, self.embed.weight, self.embed.bias, relu=True)
        for conv, norm in zip(self.convs, self.norms):
            weight = torch.cat([conv.init_weight[0].t(), conv.root_weight[0, 0].t()], dim=1)
            h = linear(torch.cat([mixing @ h, h], dim=2), weight, conv.bias.flatten(), relu=True)
            h = self._normalise(norm, h, graphs.nodes)
        # tanh(s) = 2 sigmoid(2 s) - 1, and on some processors the sigmoid is several times faster.
        weight = 2 * torch.cat(self.first.weight.chunk(2, dim=1))
        doubled = pair_sums(linear(h, weight, self.first.bias.repeat(2)), graphs.ends)
        if self.edge is not None:
            attr = self._attributes(graphs.edge_attr, 2).to(h.dtype)
            doubled = doubled + linear(attr, 2 * self.edge.weight)[:, :, None]
        last = self.last.weight[0].to(h.dtype)
        return doubled.sigmoid_() @ (2 * last) + (self.last.bias - last.sum())

    def _normalise(self, norm: BatchNorm, h: Tensor, nodes: Tensor | None) -> Tensor:
        if not self.training:
            kept = norm.module
            scale = kept.weight * (kept.running_var + kept.eps).rsqrt()
            return torch.addcmul(kept.bias - kept.running_mean * scale, h, scale)
        if nodes is None:
            return norm(h.flatten(0, 1)).view_as(h)
        return torch.zeros_like(h).index_put((nodes,), norm(h[nodes]))

    def _attributes(self, edge_attr: Tensor | None, dim: int) -> Tensor:
        assert self.edge is not None
        attr = None if edge_attr is None else flat_features(edge_attr, self.edge.weight, dim)
        if attr is None or attr.size(-1) != self.edge.in_features:
            raise ValueError(
                f"edge_dim={self.edge.in_features} needs graphs with an edge_attr of that width, "
                "and a model that reads it."
            )
        return attr.to(self.edge.weight.dtype)

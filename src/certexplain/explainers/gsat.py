"""GSAT (Miao et al., 2022), applied after training so that the model stays as it is."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import InstanceNorm

from certexplain import checks
from certexplain.calling import Model
from certexplain.dense import DenseGraphs
from certexplain.explainers.learned import LearnedExplainer, Step
from certexplain.explainers.masks import bernoulli_kl, edge_mean, sample_mask
from certexplain.kernels import linear, pair_sums
from certexplain.models.classifiers import NodeStates


class GSAT(LearnedExplainer):
    """Learns which edges must stay while every other edge is left to chance.

    The loss is the cross-entropy of the model's own label under a sampled mask, plus the mask's
    mean KL divergence from a coin of bias r. There is no size penalty. r starts at 0.9 and falls
    in steps of 0.1.

    Args:
        model: The classifier to explain. It is never changed.
        hidden: The scorer's layers have widths `4 * hidden` and `hidden`. Its authors use the
            model's own width, which costs many times more per edge.
        kl_weight: Weight of the KL term.
        final_r: Where r stops falling.
        decay_interval: Epochs between falls of r. By default a tenth of the run, as in the
            authors' 100 epochs.
        dropout: Within the scorer, in training only.
    """

    default_lr = 0.001
    signs = (1,)  # a bottleneck fixes which way up the scores are

    def __init__(
        self,
        model: Model,
        hidden: int = 16,
        kl_weight: float = 1.0,
        final_r: float = 0.7,
        decay_interval: int | None = None,
        dropout: float = 0.5,
    ) -> None:
        if decay_interval is not None:
            decay_interval = checks.whole_number("decay_interval", decay_interval)
        super().__init__(
            model,
            hidden=checks.whole_number("hidden", hidden),
            kl_weight=checks.non_negative("kl_weight", kl_weight),
            final_r=checks.fraction("final_r", final_r, zero=False, one=False),
            decay_interval=decay_interval,
            dropout=checks.fraction("dropout", dropout, one=False),
        )

    def prior(self, epoch: int, epochs: int) -> float:
        """The bias r in `epoch`, counted from 0, of a run of `epochs`."""
        interval = self.settings["decay_interval"] or max(1, epochs // 10)
        return max(self.settings["final_r"], 0.9 - 0.1 * (epoch // interval))

    def build(self, features: int, width: int, classes: int) -> nn.Module:
        return _Extractor(width, self.settings["hidden"], self.settings["dropout"])

    def directed_logits(
        self, graphs: DenseGraphs, states: NodeStates | None, target: Tensor
    ) -> Tensor:
        return self.net.dense(states, graphs)

    def sparse_logits(
        self, x: Tensor, edge_index: Tensor, batch: Tensor, target: Tensor, edge_attr: Tensor | None
    ) -> Tensor:
        return self.net(self._runner.sparse(x, edge_index, batch, edge_attr)[1], edge_index, batch)

    def loss(self, step: Step) -> Tensor:
        mask = sample_mask(self.directed_logits(step.graphs, step.states, step.target), 1)
        kl = edge_mean(bernoulli_kl(mask, self.prior(step.epoch, step.epochs)), step.graphs)
        logits = step.model(step.graphs, mask.mean(2))[0]
        return F.cross_entropy(logits, step.target) + self.settings["kl_weight"] * kl.mean()


class _Extractor(nn.Module):
    """An MLP on `[z_u, z_v]` whose hidden layers are normalised over each graph's own edges."""

    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        # Normalisation would cancel a bias in these two.
        self.first = nn.Linear(2 * width, 4 * hidden, bias=False)
        self.second = nn.Linear(4 * hidden, hidden, bias=False)
        self.last = nn.Linear(hidden, 1)
        self.norm, self.dropout = InstanceNorm(1), nn.Dropout(dropout)

    def forward(self, z: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        h, owner = z[edge_index.t()].flatten(1), batch[edge_index[0]]
        for layer in (self.first, self.second):
            h = self.dropout(self.norm(layer(h), owner, int(batch[-1]) + 1).relu())
        return self.last(h)[:, 0]

    def dense(self, states: NodeStates, graphs: DenseGraphs) -> Tensor:
        weight = torch.cat(self.first.weight.chunk(2, dim=1))
        halves = states.project(weight, weight.new_zeros(len(weight)))
        h = pair_sums(self._normalise_pairs(halves, graphs), graphs.ends).relu_()
        h = linear(self.dropout(h), self.second.weight).flatten(1, 2)

        share = graphs.held.repeat_interleave(2, dim=1).to(h.dtype)
        share = (share / share.sum(1, keepdim=True).clamp(min=1))[:, None]
        h = h - share @ h
        # The ReLU commutes with the positive scale, which can then join the last layer's weight.
        weight = (share @ h.square() + self.norm.eps).rsqrt() * self.last.weight.to(h.dtype)
        logits = weight @ self.dropout(h.relu()).mT + self.last.bias
        return logits.view(*graphs.held.shape, 2)

    def _normalise_pairs(self, halves: Tensor, graphs: DenseGraphs) -> Tensor:
        """Shift and scale each node's two terms so that their sums over edges are standardised.

        The moments over edges follow from the adjacency matrix, without a pass over the edges.
        """
        share = graphs.adjacency().to(halves.dtype)
        share /= share.sum((1, 2), keepdim=True).clamp(min=1)
        degree = share.sum(1, keepdim=True)
        halves = halves - degree @ halves
        source, target = halves.chunk(2, dim=2)
        squares = (degree @ halves.square()).unflatten(2, (2, -1)).sum(2)
        variance = squares + 2 * (source * (share @ target)).sum(1, keepdim=True)
        return halves * (variance.clamp(min=0) + self.norm.eps).rsqrt().repeat(1, 1, 2)

"""V-InfoR (Wang et al., 2023): an explainer meant to withstand corrupted edges, without proof."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import GCNConv

from certexplain import checks
from certexplain.calling import Model
from certexplain.dense import DenseGraphs
from certexplain.explainers.layers import flat_features, normalised_adjacency
from certexplain.explainers.learned import LearnedExplainer, Step
from certexplain.explainers.masks import bernoulli_kl, edge_sum, sample_mask
from certexplain.explainers.pair_scorer import PairScorer
from certexplain.kernels import linear
from certexplain.models.classifiers import NodeStates


class VInfoR(LearnedExplainer):
    """Scores an edge from its endpoints' codes in a variational graph autoencoder.

    The first half of the epochs trains the autoencoder alone. The rest adds an information
    bottleneck: the masked model should keep its probabilities, while each mask entry stays near
    a fair coin. Once trained, it uses each code's mean and samples nothing.

    The encoder's heads are linear. With the ReLU of the authors' code, no two means can have a
    negative product, so on sparse graphs training drives them all to zero.

    Args:
        model: The classifier to explain. It is never changed.
        hidden: Width of the encoder and of the scorer.
        latent: Size of a node's code.
        vae_weight: Weight of the autoencoder's loss.
        kl_weight: Weight of the mask's KL divergence, which is summed over the edges. At the
            authors' weight of 1, it holds every entry so near the coin that little is learned.
    """

    signs = (1,)  # a bottleneck fixes which way up the scores are

    def __init__(
        self,
        model: Model,
        hidden: int = 64,
        latent: int = 16,
        vae_weight: float = 1.0,
        kl_weight: float = 0.01,
    ) -> None:
        super().__init__(
            model,
            hidden=checks.whole_number("hidden", hidden),
            latent=checks.whole_number("latent", latent),
            vae_weight=checks.non_negative("vae_weight", vae_weight),
            kl_weight=checks.non_negative("kl_weight", kl_weight),
        )

    def warm_up(self, epochs: int) -> int:
        return epochs // 2

    def build(self, features: int, width: int, classes: int) -> nn.Module:
        return _Network(features, self.settings["hidden"], self.settings["latent"])

    def directed_logits(
        self, graphs: DenseGraphs, states: NodeStates | None, target: Tensor
    ) -> Tensor:
        return self.net.scorer.dense(NodeStates(self.net.encode(graphs)[0]), graphs)

    def sparse_logits(
        self, x: Tensor, edge_index: Tensor, batch: Tensor, target: Tensor, edge_attr: Tensor | None
    ) -> Tensor:
        return self.net(flat_features(x, self.sign), edge_index)

    def loss(self, step: Step) -> Tensor:
        graphs = step.graphs
        mean, log_scale = self.net.encode(graphs)
        z = mean + log_scale.exp() * torch.randn_like(mean)
        loss = self.settings["vae_weight"] * _autoencoder_loss(graphs, z, mean, log_scale)
        if step.epoch < self.warm_up(step.epochs):
            return loss
        # The authors' noise has base-2 logarithms, at a temperature of 0.3.
        logits = self.net.scorer.dense(NodeStates(z), graphs)
        mask = sample_mask(logits * math.log(2), 0.3 * math.log(2)).clamp(0.01, 0.99)
        kl = edge_sum(bernoulli_kl(mask, 0.5), graphs).mean()
        fidelity = F.cross_entropy(step.model(graphs, mask)[0], step.logits.softmax(1))
        return loss + fidelity + self.settings["kl_weight"] * kl


def _autoencoder_loss(graphs: DenseGraphs, z: Tensor, mean: Tensor, log_scale: Tensor) -> Tensor:
    """The error in rebuilding each pair, plus the codes' divergence from a standard normal."""
    nodes = graphs.held.new_ones(z.shape[:2]) if graphs.nodes is None else graphs.nodes
    pairs = (nodes[:, :, None] & nodes[:, None]).triu(1)
    errors = F.binary_cross_entropy_with_logits(
        z @ z.mT, graphs.adjacency().to(z), reduction="none"
    )
    rebuilt = (errors * pairs).sum((1, 2)) / pairs.sum((1, 2)).clamp(min=1)
    kl = ((mean.square() + (2 * log_scale).exp() - 1) / 2 - log_scale).sum(2)
    return (rebuilt + (kl * nodes).sum(1) / nodes.sum(1).square()).mean()


class _Network(nn.Module):
    """Three GCN layers, of which the last gives both means and log scales, and a pair scorer."""

    def __init__(self, features: int, hidden: int, latent: int) -> None:
        super().__init__()
        widths = [(features, hidden), (hidden, hidden), (hidden, 2 * latent)]
        self.convs: Any = nn.ModuleList(GCNConv(*sizes) for sizes in widths)
        self.scorer = PairScorer(latent, hidden)

    def forward(self, h: Tensor, edge_index: Tensor) -> Tensor:
        for depth, conv in enumerate(self.convs):
            h = conv(h.relu() if depth else h, edge_index)
        return self.scorer(h.chunk(2, dim=1)[0], edge_index)

    def encode(self, graphs: DenseGraphs) -> tuple[Tensor, Tensor]:
        h = flat_features(graphs.x, self.scorer.last.bias, 2)
        mixing = normalised_adjacency(replace(graphs, x=h), self_loops=True)
        for conv in self.convs:
            h = linear(mixing @ h, conv.lin.weight, conv.bias, relu=conv is not self.convs[-1])
        mean, log_scale = h.chunk(2, dim=2)
        return mean.contiguous(), log_scale.clamp(max=5)  # large features would overflow exp

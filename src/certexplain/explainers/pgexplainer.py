"""PGExplainer (Luo et al., 2020)."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional as F

from certexplain import checks
from certexplain.calling import Model
from certexplain.dense import DenseGraphs
from certexplain.explainers.learned import LearnedExplainer, Step
from certexplain.explainers.masks import edge_mean, edge_sum, entropy, sample_mask
from certexplain.explainers.pair_scorer import PairScorer
from certexplain.models.classifiers import NodeStates


class PGExplainer(LearnedExplainer):
    """Scores an edge from its endpoints' last-layer embeddings.

    It learns a small, decisive mask under which the model keeps its prediction.

    Args:
        model: The classifier to explain. It is never changed.
        hidden: Width of the scorer.
        size_weights: Penalties on the sum of the mask. The restarts of `fit` take them in turn.
        entropy_weight: Penalty on the mask's mean entropy.
        per_class: Give the scorer one output per class. False is the original, with one output.
            The evidence for one class is then the evidence against another, and the ranking
            often comes out upside down.
    """

    def __init__(
        self,
        model: Model,
        hidden: int = 64,
        size_weights: Sequence[float] = (1e-4, 1e-2),
        entropy_weight: float = 1e-3,
        per_class: bool = True,
    ) -> None:
        super().__init__(
            model,
            hidden=checks.whole_number("hidden", hidden),
            size_weights=[checks.fraction("size_weights", weight) for weight in size_weights],
            entropy_weight=checks.fraction("entropy_weight", entropy_weight),
            per_class=bool(per_class),
        )

    def build(self, features: int, width: int, classes: int) -> PairScorer:
        return PairScorer(
            width, self.settings["hidden"], classes if self.settings["per_class"] else 1
        )

    def directed_logits(
        self, graphs: DenseGraphs, states: NodeStates | None, target: Tensor
    ) -> Tensor:
        return self.net.dense(states, graphs, self._output(target))

    def sparse_logits(
        self, x: Tensor, edge_index: Tensor, batch: Tensor, target: Tensor, edge_attr: Tensor | None
    ) -> Tensor:
        embeddings = self._runner.sparse(x, edge_index, batch, edge_attr)[1]
        return self.net(embeddings, edge_index, self._output(target[batch[edge_index[0]]]))

    def _output(self, target: Tensor) -> Tensor | None:
        return target if self.settings["per_class"] else None

    def loss(self, step: Step) -> Tensor:
        temperature = 5 * (2 / 5) ** (step.epoch / step.epochs)
        mask = sample_mask(self.directed_logits(step.graphs, step.states, step.target), temperature)
        size_weights = self.settings["size_weights"]
        penalty = size_weights[step.restart % len(size_weights)] * edge_sum(mask, step.graphs)
        penalty += self.settings["entropy_weight"] * edge_mean(entropy(mask), step.graphs)
        return F.cross_entropy(step.model(step.graphs, mask)[0], step.target) + penalty.mean()

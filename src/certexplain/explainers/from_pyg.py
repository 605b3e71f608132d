"""PyG's explainers as base explainers."""

import torch
from torch import Tensor, nn
from torch_geometric.explain import Explainer, ExplainerAlgorithm
from torch_geometric.nn import MessagePassing

from certexplain import checks
from certexplain.calling import Model
from certexplain.pyg import Logits, masks_restored
from certexplain.runtime import frozen, seeded


class FromPyG(nn.Module):
    """Runs a `torch_geometric.explain` algorithm on each graph alone, from the same seed.

    That makes a random algorithm, such as GNNExplainer, a fixed function of its graph, as a
    certificate needs. It costs one run of the algorithm for each voter.

    Args:
        model: The classifier to explain.
        algorithm: A PyG `ExplainerAlgorithm` (trained, if it needs training), or an `Explainer`.
        seed: Seeds every run.
    """

    model: Model

    def __init__(
        self, model: Model, algorithm: ExplainerAlgorithm | Explainer, seed: int = 0
    ) -> None:
        super().__init__()
        parts = model.modules() if isinstance(model, nn.Module) else ()
        if not any(isinstance(part, MessagePassing) for part in parts):
            raise ValueError(
                "PyG's explainers work through edge masks, but masks do not reach this model: it "
                "has no PyG layer. Use a black-box explainer, such as cx.explainers.Occlusion."
            )
        self.__dict__["model"] = model  # referred to, not owned
        self.algorithm = getattr(algorithm, "algorithm", algorithm)
        self.seed = checks.whole_number("seed", seed, 0)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor,
        target: Tensor,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        explainer = Explainer(
            Logits(self.model),
            self.algorithm,
            explanation_type="phenomenon",
            edge_mask_type="object",
            model_config=dict(
                mode="multiclass_classification", task_level="graph", return_type="raw"
            ),
        )
        scores = torch.zeros(edge_index.size(1), device=x.device)
        owner = batch[edge_index[0]]
        with frozen(self.model), masks_restored(self.model), torch.enable_grad():
            for graph in owner.unique():
                nodes, columns = (batch == graph).nonzero()[:, 0], owner == graph
                extra = {} if edge_attr is None else {"edge_attr": edge_attr[columns]}
                local = edge_index[:, columns] - nodes[0]
                with seeded(self.seed, x.device):
                    mask = explainer(x[nodes], local, target=target[graph, None], **extra).edge_mask
                scores[columns] = mask.detach().to(scores)
        return scores


def as_scorer(model: Model, explainer: Model) -> Model:
    """`explainer` itself or, if it is one of PyG's, its `FromPyG`."""
    is_pyg = isinstance(explainer, ExplainerAlgorithm | Explainer)
    return FromPyG(model, explainer) if is_pyg else explainer

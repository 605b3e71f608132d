"""What it takes to use `torch_geometric.explain`, in either direction."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch_geometric.explain import ExplainerAlgorithm
from torch_geometric.nn import MessagePassing

from certexplain.calling import Classifier, Model


class Logits(nn.Module):
    """Any classifier, behind the one signature that PyG's explainers call."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, self.call = model, Classifier(model)
        self.training = False  # PyG restores this mode on the whole tree

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> Tensor:
        return self.call(x, edge_index, edge_attr=edge_attr)


class Algorithm(ExplainerAlgorithm):
    """A method of ours for PyG's `Explainer`. Each explains a classifier's own label."""

    level: str  #: PyG's `task_level`
    node_masks: tuple[str | None, ...] = (None, "object")

    def supports(self) -> bool:
        model, config = self.model_config, self.explainer_config
        if model.mode.value == "regression":
            raise ValueError("This method explains classifiers. Regression is not supported.")
        if model.task_level.value != self.level:
            raise ValueError(f"This method needs task_level={self.level!r}.")
        if config.explanation_type.value != "model":
            raise ValueError("This method explains a prediction. Use explanation_type='model'.")
        if getattr(config.node_mask_type, "value", None) not in self.node_masks:
            allowed = " or ".join(map(repr, self.node_masks))
            raise ValueError(f"This method needs node_mask_type={allowed}.")
        return True


def refuse_heterogeneous(x: object) -> None:
    if isinstance(x, dict):
        raise TypeError("Heterogeneous graphs are not supported.")


@contextmanager
def masks_restored(model: object) -> Iterator[None]:
    """Let a PyG explainer install masks on `model`, and remove every trace of them afterwards.

    PyG leaves `_edge_mask` registered as a parameter, which cuts the gradient of any later mask.
    Such a leftover is dropped on entry too.
    """
    parts = model.modules() if isinstance(model, nn.Module) else ()
    layers = [part for part in parts if isinstance(part, MessagePassing)]

    def clear() -> None:
        for layer in layers:
            layer._parameters.pop("_edge_mask", None)
            layer._edge_mask = layer._loop_mask = None
            layer._apply_sigmoid = True
            if layer.explain:  # False is the model's own choice never to be masked
                layer.explain = None

    clear()
    try:
        yield
    finally:
        clear()

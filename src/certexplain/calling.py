"""Calling a user's model, whichever of the usual signatures it has."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch_geometric.data import Batch

Model = Callable[..., Tensor]

_EDGE_ATTR_PREFIXES = ("edge_attr", "edge_feat")


class Caller:
    """Calls `function` with those of `x, edge_index, batch, edge_attr, target` that it takes.

    The first two parameters get `x` and `edge_index`. Later ones are recognised by name; a
    required one with another name gets `batch`, then `target`. A function of one argument gets
    a PyG `Batch`.
    """

    def __init__(self, function: Model, *, with_target: bool = False) -> None:
        if not callable(function):
            raise TypeError(f"Expected a module or a function, not {type(function).__name__}.")
        self.function = function
        signature = inspect.signature(getattr(function, "forward", function))
        named = [
            p
            for p in signature.parameters.values()
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        if any(p.name.endswith("_dict") for p in named):
            raise TypeError("Heterogeneous models (x_dict, edge_index_dict) are not supported.")
        required = [p.name for p in named if p.default is p.empty]
        self._takes_data = len(required) == 1 and "edge_index" not in signature.parameters
        offered = ["batch", "target"] if with_target else ["batch"]
        self._positional = [] if named else offered
        self._roles = {} if self._takes_data else _roles(named[2:], offered)
        self._needs_edge_attr = any(self._roles.get(name) == "edge_attr" for name in required)

    @property
    def reads_edge_attr(self) -> bool:
        return self._takes_data or "edge_attr" in self._roles.values()

    def __call__(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_attr: Tensor | None = None,
        target: Tensor | None = None,
    ) -> Tensor:
        if batch is None:
            batch = edge_index.new_zeros(len(x))
        if self._takes_data:
            return self.function(_as_batch(x, edge_index, batch, edge_attr))
        if self._needs_edge_attr and edge_attr is None:
            raise ValueError("The model needs edge_attr, but the graphs have none.")
        values = {"batch": batch, "edge_attr": edge_attr, "target": target}
        keywords = {n: values[role] for n, role in self._roles.items() if values[role] is not None}
        return self.function(x, edge_index, *(values[r] for r in self._positional), **keywords)


def _roles(parameters: list[inspect.Parameter], offered: list[str]) -> dict[str, str]:
    """Map parameter names to the values that they should get."""
    roles = {p.name: p.name for p in parameters if p.name in offered}
    roles |= {p.name: "edge_attr" for p in parameters if p.name.startswith(_EDGE_ATTR_PREFIXES)}
    spare = [role for role in offered if role not in roles]
    for p in parameters:
        wanted = p.default is p.empty or (p.name.startswith("batch") and p.name != "batch_size")
        if p.name in roles or not wanted:
            continue
        if not spare or p.name.startswith("edge_"):
            raise TypeError(
                f"Cannot supply the argument {p.name!r}. Supported signatures are "
                "(x, edge_index, batch), (x, edge_index, edge_attr, batch) and (data)."
            )
        roles[p.name] = spare.pop(0)
    return roles


def _as_batch(x: Tensor, edge_index: Tensor, batch: Tensor, edge_attr: Tensor | None) -> Batch:
    ptr = nn.functional.pad(batch.bincount().cumsum(0), (1, 0))
    return Batch(x=x, edge_index=edge_index, edge_attr=edge_attr, batch=batch, ptr=ptr)


class Classifier(Caller):
    """A graph or node classifier that always returns `[rows, classes]` logits.

    A single logit z becomes the two logits (0, z).
    """

    _checked = False

    def __call__(self, *arguments: Any, **keywords: Any) -> Tensor:
        with nullcontext() if self._checked else _Sigmoids() as sigmoids:
            logits = super().__call__(*arguments, **keywords)
        self._checked = True
        if not isinstance(logits, Tensor) or logits.dim() > 2:
            found = list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise TypeError(f"The model must return one row of logits per item, not {found}.")
        if logits.dim() == 2 and logits.size(1) > 1:
            return logits
        if sigmoids and sigmoids.produced(logits):
            raise ValueError(
                "The model's single output is a probability, which would always read as class 1. "
                "Return the logit instead: leave out the final sigmoid."
            )
        logit = logits.reshape(-1)
        return torch.stack([torch.zeros_like(logit), logit], dim=1)


class _Sigmoids(TorchFunctionMode):
    """Remembers the last sigmoid computed, to tell a probability from a logit."""

    last: Tensor | None = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") in ("sigmoid", "sigmoid_"):
            self.last = result
        return result

    def produced(self, output: Tensor) -> bool:
        return self.last is not None and self.last.data_ptr() == output.data_ptr()

"""What a saved voter holds, and how its parts are built again."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn

from certexplain.calling import Model
from certexplain.distillation import PooledFastDnX
from certexplain.explainers import LEARNED, LearnedExplainer, Occlusion
from certexplain.files import read_file, write_file
from certexplain.models import ARCHITECTURES
from certexplain.models.runner import Runner
from certexplain.runtime import seeded

#: The explainers that can be asked for, and saved, by name.
EXPLAINERS: dict[str, type] = {**LEARNED, "fastdnx": PooledFastDnX, "occlusion": Occlusion}


def write(
    path: str | Path, model: Model, explainer: Model, settings: dict[str, Any], padding: Tensor
) -> None:
    tensors = {"padding": padding}
    for role, part in (("model", model), ("explainer", explainer)):
        state = part.state_dict() if isinstance(part, nn.Module) else {}
        tensors |= {f"{role}.{name}": value for name, value in state.items()}
    description = {
        "voter": settings,
        "model": _describe(model, ARCHITECTURES if Runner(model).tuned else {}),
        "explainer": _describe(explainer, EXPLAINERS if _explains(explainer, model) else {}),
        "trained_for": getattr(model, "trained_for", None),
    }
    write_file(path, description, tensors)


def read(
    path: str | Path, model: Model | None, explainer: Model | None
) -> tuple[Model, Model, dict[str, Any], Tensor]:
    """The model, explainer, voter settings and padding. Given parts receive the saved weights."""
    description, tensors = read_file(path, "voter")
    with seeded(0):  # building layers draws weights
        if model is None:
            model = _kind(description, "model", ARCHITECTURES)(**description["model"]["settings"])
            model.to(tensors["model.head.weight"].dtype)
        if explainer is None:
            kind = _kind(description, "explainer", EXPLAINERS)
            settings = description["explainer"]["settings"]
            explainer = (
                kind.from_settings(**settings) if kind is PooledFastDnX else kind(model, **settings)
            )
        if isinstance(explainer, LearnedExplainer) and "shapes" in description["explainer"]:
            explainer.shapes = description["explainer"]["shapes"]
            explainer.net = explainer.build(**explainer.shapes).to(explainer.sign.device)
            explainer.to(tensors["explainer.sign"].dtype).eval()

    states = {role: _state(role, part, tensors) for role, part in _modules(model, explainer)}
    for role, part in _modules(model, explainer):
        part.load_state_dict(states[role])
    if isinstance(model, nn.Module) and description["trained_for"]:
        model.trained_for = description["trained_for"]
    return model, explainer, description["voter"], tensors["padding"]


def _explains(explainer: Model, model: Model) -> bool:
    return getattr(explainer, "model", model) is model


def _modules(model: Model, explainer: Model) -> list[tuple[str, nn.Module]]:
    parts = (("model", model), ("explainer", explainer))
    return [(role, part if isinstance(part, nn.Module) else nn.Module()) for role, part in parts]


def _describe(part: Any, built_in: dict[str, Any]) -> dict[str, Any]:
    description: dict[str, Any] = {"name": getattr(part, "__name__", type(part).__name__)}
    for kind, candidate in built_in.items():
        if type(part) is candidate:
            description |= {"kind": kind, "settings": getattr(part, "settings", {})}
    if isinstance(part, LearnedExplainer):
        if part.net is None:
            raise ValueError("The explainer is untrained. Call its fit() before saving.")
        description["shapes"] = part.shapes
    return description


def _kind(description: dict[str, Any], role: str, built_in: dict[str, Any]) -> Any:
    saved = description[role]
    if saved.get("kind") not in built_in:
        raise ValueError(
            f"This voter's {role} is your own ({saved['name']}), and the file holds no code. "
            f"Build one as before and pass it: XGNNCert.load(path, {role}=...)."
        )
    return built_in[saved["kind"]]


def _state(role: str, part: nn.Module, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The saved weights of `part`, checked first so that a misfit changes nothing."""
    saved = {n.removeprefix(f"{role}."): t for n, t in tensors.items() if n.startswith(f"{role}.")}
    own = part.state_dict()
    misfits = set(saved) ^ set(own) or {
        name
        for name, value in own.items()
        if not nn.parameter.is_lazy(value)
        and (value.shape, value.dtype) != (saved[name].shape, saved[name].dtype)
    }
    if misfits:
        raise ValueError(f"The {role} given does not fit the saved weights: see {min(misfits)!r}.")
    return saved

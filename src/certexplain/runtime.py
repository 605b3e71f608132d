"""Borrowing the caller's model, device and random state, and leaving them as found."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from itertools import chain
from typing import Any, ParamSpec, TypeVar

import torch
from torch import nn
from tqdm import tqdm

P = ParamSpec("P")
R = TypeVar("R")

_shrink = ContextVar("shrink", default=1)
_MOST_SHRINKING = 1 << 20


def device_of(*owners: object, default: torch.device | None = None) -> torch.device:
    """The device of the first parameter or buffer among `owners`, else `default`, else the CPU."""
    for owner in owners:
        if isinstance(owner, nn.Module):
            for tensor in chain(owner.parameters(), owner.buffers()):
                return tensor.device
    return default or torch.device("cpu")


@contextmanager
def in_mode(*owners: object, training: bool) -> Iterator[None]:
    """Put modules in training or evaluation mode, then restore each submodule's own mode."""
    modules = [owner for owner in owners if isinstance(owner, nn.Module)]
    modes = [(part, part.training) for module in modules for part in module.modules()]
    try:
        if any(mode != training for _, mode in modes):
            for module in modules:
                module.train(training)
        yield
    finally:
        for part, mode in modes:
            if part.training != mode:
                part.training = mode


@contextmanager
def frozen(*owners: object) -> Iterator[None]:
    """Evaluation mode, with no gradient reaching the modules' parameters."""
    modules = [owner for owner in owners if isinstance(owner, nn.Module)]
    trainable = [p for module in modules for p in module.parameters() if p.requires_grad]
    try:
        for parameter in trainable:
            parameter.requires_grad_(False)
        with in_mode(*modules, training=False):
            yield
    finally:
        for parameter in trainable:
            parameter.requires_grad_(True)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch on the CPU and on `device`, then restore the global random state."""
    gpus = [device] if device is not None and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def repeatable() -> Iterator[None]:
    """Fix the order of sums, which a GPU's scatter otherwise leaves to chance."""
    mode = torch.get_deterministic_debug_mode()
    try:
        torch.set_deterministic_debug_mode(max(mode, 1))
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)


@contextmanager
def full_precision() -> Iterator[None]:
    """Multiply in true float32, whatever the caller has chosen for speed."""
    # Since torch 2.9 each backend has a switch of its own. Using one makes the getter refuse.
    backends: Any = torch.backends
    separate = hasattr(backends.mkldnn, "matmul")
    switches = [backends.cuda.matmul, backends.mkldnn.matmul] if separate else []
    overall, settings = "highest", [switch.fp32_precision for switch in switches]
    with suppress(RuntimeError):
        overall = torch.get_float32_matmul_precision()
    try:
        torch.set_float32_matmul_precision("highest")
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for switch, setting in zip(switches, settings):
            switch.fp32_precision = setting


def redraw(model: nn.Module, seed: int) -> None:
    """Give `model` fresh random weights, in place."""
    with seeded(seed, device_of(model)):
        for part in model.modules():
            if callable(reset := getattr(part, "reset_parameters", None)):
                reset()
            else:
                for parameter in part.parameters(recurse=False):
                    nn.init.normal_(parameter, std=0.1)


def chunk_size(size: int) -> int:
    """`size`, or less while a `shrinking` call is being tried again."""
    return max(1, size // _shrink.get())


def shrinking(work: Callable[P, R]) -> Callable[P, R]:
    """Run `work` again with a smaller `chunk_size` whenever the GPU runs out of memory."""

    @wraps(work)
    def attempts(*arguments: P.args, **options: P.kwargs) -> R:
        before = _shrink.get()
        try:
            while _shrink.get() < _MOST_SHRINKING:
                with suppress(torch.OutOfMemoryError):
                    return work(*arguments, **options)
                _shrink.set(_shrink.get() * 4)
            return work(*arguments, **options)
        finally:
            _shrink.set(before)

    return attempts


def progress(steps: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """A bar that appears once work has lasted a second. `TQDM_DISABLE=1` turns all bars off."""
    return tqdm(steps, desc=description, delay=1, leave=False, **options)

"""From a dataset to a fitted voter, or to its ordinary counterpart, in one call."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from certexplain import checks
from certexplain.calling import Model
from certexplain.certify.ordinary import Ordinary
from certexplain.datasets import GraphDataset, as_graphs, split
from certexplain.distillation import PooledFastDnX, distill
from certexplain.explainers import LearnedExplainer
from certexplain.models import ARCHITECTURES, train
from certexplain.partition import Partition
from certexplain.runtime import seeded
from certexplain.xgnncert.storage import EXPLAINERS
from certexplain.xgnncert.voter import XGNNCert


def fit_voter(
    data: Any,
    model: str | type | nn.Module = "gcn",
    explainer: str | Model = "pgexplainer",
    *,
    num_subgraphs: int = 70,
    p: float = 0.3,
    gamma: float = 0.3,
    hash: str = "md5",
    seed: int = 0,
    **training: Any,
) -> XGNNCert:
    """Train a classifier for voting, fit an explainer to it, and return their voter.

    Args:
        data: A `GraphDataset`, whose test graphs are not read, or labelled graphs to split.
        model: `"gcn"`, `"gin"` or `"sage"`; a class that takes (in, hidden, out); or a module of
            your own, which is trained in place.
        explainer: `"pgexplainer"`, `"refine"`, `"gsat"`, `"vinfor"`, `"fastdnx"` or `"occlusion"`;
            a class that takes the model; or any edge scorer. A learned one is fitted once the
            model is trained.
        num_subgraphs: As in `XGNNCert`, as are `p`, `gamma` and `hash`.
        seed: Fixes the weights, the training and the padding.
        **training: `epochs`, `explainer_epochs`, `hidden`, `device` or `cache`, as in
            `fit_ordinary`.
    """
    partition = Partition(num_subgraphs, p, hash, seed)
    checks.fraction("gamma", gamma, zero=False)
    parts = fit_ordinary(data, model, explainer, partition=partition, seed=seed, **training)
    assert parts.explainer is not None
    return XGNNCert(parts.model, parts.explainer, num_subgraphs, p, gamma, hash, seed)


def fit_ordinary(
    data: Any,
    model: str | type | nn.Module = "gcn",
    explainer: str | Model = "pgexplainer",
    *,
    epochs: int = 30,
    explainer_epochs: int = 10,
    hidden: int = 128,
    partition: Partition | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    cache: Callable[..., object] | None = None,
) -> Ordinary:
    """Train a classifier and fit an explainer to it, for use without voting.

    Args:
        data: As in `fit_voter`, as are `model`, `explainer` and `seed`.
        epochs: Epochs for the classifier.
        explainer_epochs: Epochs for each restart of a learned explainer.
        hidden: Width of a classifier that is built here.
        partition: Voters whose subgraphs the classifier should also learn.
        device: Where to train. By default the CPU, or wherever your own model is.
        cache: `cx.benchmark.cached`, to load what an identical call has already trained.
    """
    checks.whole_number("explainer_epochs", explainer_epochs)
    run = cache or (lambda module, fit, *arguments, **options: fit(*arguments, **options))
    if isinstance(explainer, str):
        explainer = EXPLAINERS[checks.one_of("explainer", explainer, EXPLAINERS)]
    if isinstance(model, str):
        model = ARCHITECTURES[checks.one_of("model", model, ARCHITECTURES)]
    if not isinstance(data, GraphDataset):
        data = split(as_graphs(data), seed=seed)
    with seeded(seed):
        built = (
            model(data.num_features, hidden, data.num_classes) if isinstance(model, type) else model
        )
    built.to(device)
    run(built, train, built, data.train, data.val, partition=partition, epochs=epochs, seed=seed)

    if explainer is PooledFastDnX:
        explainer = PooledFastDnX(distill(built, data.train))
    elif isinstance(explainer, type):
        explainer = explainer(built)
    if isinstance(explainer, LearnedExplainer):
        run(
            explainer,
            explainer.fit,
            data.train,
            explainer_epochs,
            val=data.val,
            k=data.k,
            seed=seed,
        )
    return Ordinary(built, explainer)

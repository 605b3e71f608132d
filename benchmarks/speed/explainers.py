"""Fitting each learned explainer, beside a stock PyG loop, and certifying with it."""

import copy
from functools import partial

import torch
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.loader import DataLoader

import certexplain as cx
from benchmarks.speed.certify import benzene, briefly_fitted
from benchmarks.speed.harness import Bench
from certexplain.explainers.masks import sample_mask
from certexplain.pyg import masks_restored
from certexplain.runtime import frozen


def stock_epoch(explainer: cx.explainers.LearnedExplainer, graphs: list[Data]) -> None:
    """The same network on PyG's loader, layers and masks, at the same batch size.

    It has the cross-entropy alone and no validation, so it does less work than `fit`.
    """
    model, device = explainer.model, explainer.sign.device
    student = copy.copy(explainer)
    student._modules = {"net": copy.deepcopy(explainer.net).train()}
    optimiser = torch.optim.Adam(student.net.parameters())
    with frozen(model):
        for batch in DataLoader(graphs, 256):
            inputs = batch.x.to(device), batch.edge_index.to(device), batch.batch.to(device)
            target = model(*inputs).argmax(1)
            mask = sample_mask(student.sparse_logits(*inputs, target, None), 1)
            with masks_restored(model):
                set_masks(model, mask, inputs[1], apply_sigmoid=False)
                loss = F.cross_entropy(model(*inputs), target)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()


def run(bench: Bench) -> None:
    data = benzene(bench)
    model, small = briefly_fitted(bench, data, "gcn").model, len(data.train) // 10
    certifying = {}
    for name, kind in cx.explainers.LEARNED.items():
        explainer, epochs = kind(model), []
        time = partial(bench.time, unit="molecules", explainer=name)
        for count in (small, 10 * small):
            graphs, val = data.train[:count], data.val[: max(1, count // 10)]
            fit = partial(explainer.fit, graphs, 1, val=val, restarts=1)
            epochs.append(time("fit explainer, one epoch", fit, size=count, repeats=1))
            stock = partial(stock_epoch, explainer, graphs)
            time("fit explainer, one epoch", stock, size=count, variant="baseline", repeats=1)
        growth = epochs[1].per_unit / epochs[0].per_unit
        bench.target(f"fit {name}, cost of a molecule at 10 x", growth, at_most=1.2)

        fit = partial(explainer.fit, data.train, 1 if bench.quick else 10, val=data.val)
        whole = time("fit explainer, as fit_voter does", fit, size=len(data.train), repeats=0)
        bench.target(f"fit {name} on Benzene, seconds", whole.seconds, at_most=120)

        graphs = data.test[:1000]
        certify = partial(cx.XGNNCert(model, explainer).certify, graphs, 6)
        certifying[name] = time(
            "certify by explainer", certify, size=len(graphs), repeats=3
        ).seconds
    for name in ("refine", "gsat"):
        ratio = certifying[name] / certifying["pgexplainer"]
        bench.target(f"certify with {name}, over pgexplainer", ratio, at_most=2)

    tuning = cx.explainers.ReFine(model, fine_tune_steps=20).fit(data.train[:small], 1, restarts=1)
    graphs = data.test[: 1 if bench.quick else 20]
    explain = partial(cx.Ordinary(model, tuning).explain, graphs, 6)
    bench.time(
        "fine-tune", explain, size=len(graphs), unit="molecules", explainer="refine", repeats=0
    )

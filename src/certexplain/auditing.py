"""One table that sets a voter or an explainer beside the controls that it should beat."""

import copy
import warnings
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from certexplain import controls, metrics, nodecert, nodes
from certexplain.certify.certificate import Certificates
from certexplain.certify.ordinary import Ordinary
from certexplain.datasets import GraphDataset
from certexplain.datasets.fingerprints import fingerprints
from certexplain.graphs import class_labels
from certexplain.models import train
from certexplain.runtime import redraw, seeded
from certexplain.xgnncert.voter import XGNNCert


def audit(system: Any, data: Any, *, k: int | None = None, seed: int = 0) -> pd.DataFrame:
    """Score a voter or an explainer on a dataset's test split, beside its controls.

    Args:
        system: An `XGNNCert` or an `Ordinary(model, explainer)`. A node explainer gets the table
            of `cx.nodes.audit` instead, and a `NodeCert` that of `cx.nodecert.score`.
        data: A `GraphDataset`, whose training split trains the edge-free control. For nodes, the
            graph with its splits.
        k: Edges per explanation; the dataset's by default.
        seed: Fixes the controls.

    Returns:
        A row for the system and one for each control. `accuracy` and `balanced_accuracy` score
        the labels; `same_label` is the share of labels that equal the system's; and
        `explanation_accuracy` is the share of explanation edges in the ground truth. The last
        row's accuracy is the share of test graphs that a copy in the training split answers.
    """
    if isinstance(system, nodes.NodeExplainer):
        return nodes.audit(system, data, k=k, seed=seed)
    if isinstance(system, nodecert.NodeCert):
        return nodecert.score(system, data, k=getattr(data, "k", 5) if k is None else k)
    if not isinstance(system, XGNNCert | Ordinary) or not isinstance(data, GraphDataset):
        raise TypeError(
            "audit takes an XGNNCert or an Ordinary with a GraphDataset, or a node explainer."
        )
    k, test = data.k if k is None else k, data.test
    labels, seen_labels = class_labels(test), class_labels(data.train)
    subject = _explain(system, test, k)

    def label_scores(predicted: torch.Tensor) -> dict[str, float]:
        return {
            "accuracy": float(metrics.accuracy(predicted, labels)),
            "balanced_accuracy": float(metrics.balanced_accuracy(predicted, labels)),
            "same_label": float(metrics.accuracy(predicted, subject.label)),
        }

    def edge_score(results: Certificates) -> dict[str, float]:
        return {"explanation_accuracy": float(metrics.explanation_accuracy(results))}

    def scores(results: Certificates) -> dict[str, float]:
        return label_scores(results.label) | edge_score(results)

    with seeded(seed):
        edge_free = controls.EdgeFree(data.train[0].x[0].numel(), 32, data.num_classes)
    bare = controls.without_edges(data.train)
    train(edge_free, bare, partition=None, epochs=15, lr=0.02, seed=seed)

    voting = isinstance(system, XGNNCert)
    rows = {"voter" if voting else "model and explainer": scores(subject)}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # controls are misuse
        if voting:
            rows["its model, without voting"] = scores(
                Ordinary(system.model, system.explainer).explain(test, k)
            )
        rows["all edges removed"] = label_scores(system.predict(controls.without_edges(test)))
        rows["node order shuffled"] = scores(_explain(system, controls.shuffled(test, seed), k))
        if isinstance(system.model, nn.Module) and list(system.model.parameters()):
            twin = copy.deepcopy(system)
            redraw(twin.model, seed)  # type: ignore[arg-type]
            rows["random weights"] = scores(_explain(twin, test, k))
    rows["edge-free model"] = scores(
        Ordinary(edge_free, edge_free.endpoint_scores).explain(test, k)
    )
    rows["majority class"] = label_scores(seen_labels.mode().values.expand(len(test)))
    rows["random edges"] = {"explanation_accuracy": float(metrics.chance_accuracy(test))}
    for name, scorer in (
        ("lowest-numbered edges", controls.lowest_numbered),
        ("model-free S^3", controls.walk_weight),
    ):
        rows[name] = edge_score(Ordinary(edge_free, scorer).explain(test, k))
    duplicates = np.isin(fingerprints(test), fingerprints(data.train))
    rows["duplicates across splits"] = {"accuracy": float(duplicates.mean())}
    return pd.DataFrame(rows.values(), index=list(rows))


def _explain(system: XGNNCert | Ordinary, graphs: list, k: int) -> Certificates:
    return system.certify(graphs, k) if isinstance(system, XGNNCert) else system.explain(graphs, k)

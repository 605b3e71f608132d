"""`distill`: fitting a linear surrogate to a model's own predictions."""

import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.utils import scatter

from certexplain.calling import Classifier, Model
from certexplain.checks import non_negative, one_of, whole_number
from certexplain.datasets import as_graphs
from certexplain.distillation.features import Encoder
from certexplain.distillation.fit import LinearFit, fit_kl
from certexplain.distillation.surrogate import PooledSurrogate, Report, Surrogate
from certexplain.graphs import Graphs, check_graph
from certexplain.nodes.adjacency import Adjacency
from certexplain.nodes.models import predict
from certexplain.runtime import device_of, in_mode

# The first did well by KL on held-out nodes. The second is the weight decay of Pereira et al.
# (2023): degree columns are nearly collinear, and a weaker penalty lowered validation fidelity.
RIDGES = {"model": 1e-7, "degree": 5e-6}


def distill(
    model: Model,
    graph: Data | Iterable[Data],
    hops: int = 3,
    *,
    features: str = "model",
    ridge: float | None = None,
) -> Any:
    """Fit softmax(S^hops X W + b) to a model's predictions, by KL divergence, to convergence.

    Only the model's outputs are used; no label or ground truth is read. If the surrogate agrees
    with the model no better than the majority class does, its `report` and a warning say so.

    Args:
        model: A classifier that returns logits, log-probabilities or rows of probabilities.
            A single output is read as a logit.
        graph: One PyG `Data` for a node classifier. Several graphs for a graph classifier: the
            surrogate then pools its nodes by their mean or sum, whichever fits better.
        hops: The power L of S. The model's number of layers is a good choice.
        features: `"model"` is the model's own `x`, with integer columns made one-hot. `"degree"`
            is one-hot degrees, as in Pereira et al. (2023), beside any columns of `x` that vary.
        ridge: The penalty on the squared weights, with each feature scaled to a range of 1.
            By default it is 1e-7, or 5e-6 with degree features.

    Returns:
        A `Surrogate` for one graph, or a `PooledSurrogate` for several, on the model's device.
    """
    hops = whole_number("hops", hops)
    default = RIDGES[one_of("features", features, RIDGES)]
    ridge = default if ridge is None else non_negative("ridge", ridge)
    surrogate: Surrogate | PooledSurrogate
    with torch.no_grad():
        if isinstance(graph, Data | HeteroData) and not isinstance(graph, Batch):
            surrogate = _distill_nodes(model, graph, hops, features, ridge)
        else:
            surrogate = _distill_graphs(model, as_graphs(graph), hops, features, ridge)
    if surrogate.report is not None and surrogate.report.caveat:
        warnings.warn(surrogate.report.caveat, stacklevel=2)
    return surrogate


def _distill_nodes(model: Model, graph: Data, hops: int, features: str, ridge: float) -> Surrogate:
    check_graph(graph)
    device = device_of(model, default=graph.x.device)
    x = graph.x.to(device)
    adjacency = Adjacency.of(graph.edge_index.to(device), len(x))
    encoder = Encoder.fit(x, adjacency.degree, features)
    targets = probabilities(predict(model, graph))
    inputs = encoder(x, adjacency.degree)
    fit, report = _fit(adjacency.propagate(inputs, hops), targets, ridge * _span(inputs) ** 2)
    surrogate = Surrogate(encoder, fit.weight, fit.bias, hops, x, adjacency)
    surrogate.report = report
    surrogate.origin = model, partial(distill, hops=hops, features=features, ridge=ridge)
    return surrogate


def _distill_graphs(
    model: Model, graphs: list[Data], hops: int, features: str, ridge: float
) -> PooledSurrogate:
    if not graphs:
        raise ValueError("There are no graphs.")
    classifier, device = Classifier(model), device_of(model, default=graphs[0].x.device)
    packed = Graphs.pack(graphs, device, classifier.reads_edge_attr)
    with in_mode(model, training=False):
        parts = torch.arange(len(packed), device=device).split(1024)
        logits = torch.cat([classifier(*packed[part].as_pyg()) for part in parts])
    if len(logits) != len(packed):
        raise ValueError(
            f"The model returned {len(logits)} rows for {len(packed)} graphs. For a node "
            "classifier, pass one Data, not a list."
        )
    if not logits.isfinite().all():
        raise ValueError("The model returned NaN or infinite logits.")

    x, edge_index, batch, _ = packed.as_pyg()
    adjacency = Adjacency.of(edge_index, len(x))
    encoder = Encoder.fit(x, adjacency.degree, features)
    inputs = encoder(x, adjacency.degree)
    weighted = inputs * adjacency.propagate(torch.ones_like(inputs[:, :1]), hops)
    targets, penalty = probabilities(logits), ridge * _span(inputs) ** 2
    fits = {
        pool: _fit(scatter(weighted, batch, reduce=pool), targets, penalty)
        for pool in ("mean", "sum")
    }
    pool = min(fits, key=lambda pool: fits[pool][0].kl)
    fit, report = fits[pool]
    surrogate = PooledSurrogate(encoder, fit.weight, fit.bias, hops, pool)
    surrogate.report = report
    return surrogate


def probabilities(outputs: Tensor) -> Tensor:
    """The softmax of a model's outputs, unless every row is a distribution already."""
    outputs = outputs.float()
    if (outputs >= 0).all() and ((outputs.sum(1) - 1).abs() < 1e-4).all():
        return outputs
    return outputs.softmax(1)


def _fit(inputs: Tensor, targets: Tensor, penalty: Tensor) -> tuple[LinearFit, Report]:
    fit = fit_kl(inputs, targets, penalty)
    return fit, Report.compare(inputs.float() @ fit.weight + fit.bias, targets, fit.converged)


def _span(inputs: Tensor) -> Tensor:
    """Each column's range or, if it is constant, its size."""
    low, high = (end.double() for end in inputs.aminmax(dim=0))
    span = torch.where(high > low, high - low, high.abs())
    return span.masked_fill(span == 0, 1)

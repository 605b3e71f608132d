"""Unfaithfulness under feature noise, and its bounds (Pereira et al., 2023).

An explanation E replaces X by diag(E) X. With a the row of S^L, that moves the surrogate's logits
by (a * (1 - E)) X W, and softmax at most halves a Euclidean distance. The constants are ours.
"""

import math

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from certexplain.calling import Model
from certexplain.checks import fraction, non_negative, whole_number
from certexplain.distillation.distilling import probabilities
from certexplain.distillation.surrogate import Surrogate
from certexplain.graphs import both_directions
from certexplain.nodes.explanation import NodeExplanation
from certexplain.nodes.models import predict
from certexplain.nodes.rows import Rows
from certexplain.runtime import progress


def faithfulness(
    explanation: NodeExplanation,
    surrogate: Surrogate,
    model: Model | None = None,
    *,
    k: int | None = None,
    noise: float = 0.1,
    copies: int = 10,
    confidence: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """Measure each explained node's unfaithfulness, and bound it.

    Unfaithfulness is the distance between the predicted probabilities with and without the
    explanation applied, averaged over the graph and noisy copies of it. Edges are never changed.

    Args:
        explanation: Of nodes of the surrogate's graph, by any explainer.
        surrogate: From `distill`.
        model: Its model, which runs once for each node and copy. It must read the same real
            features as the surrogate, and no edge attributes.
        k: E is 1 on the k best nodes. By default E is the scores, which must be from 0 to 1.
        noise: The standard deviation of the normal noise on each of the surrogate's features.
        copies: The number K of noisy copies.
        confidence: The probability with which `likely_bound` holds.
        seed: Draws the noise.

    Returns:
        A row for each node. `surrogate` is its unfaithfulness and `surrogate_bound` is `gamma`
        times `delta` (Lemma 1). `likely_bound` bounds it for noise not yet drawn. With a model,
        `model` is its unfaithfulness, and `model_bound` adds twice `alpha` (Theorem 1). Alpha is
        the largest distillation error on the inputs used, masked ones included.
    """
    from scipy.stats import chi2  # slow to import, and needed only here

    copies = whole_number("copies", copies, least=0)
    confidence = fraction("confidence", confidence, zero=False, one=False)
    noise = non_negative("noise", noise)
    adjacency, nodes = surrogate.adjacency, explanation.nodes
    if not torch.equal(adjacency.edges, explanation.adjacency.edges):
        raise ValueError("The explanation and the surrogate are of different graphs.")
    if model is not None and not surrogate.encoder.is_identity:
        raise ValueError(
            "The model's bound needs the model and the surrogate to read the same real features. "
            "Distil with features='model', or pass no model."
        )
    masks = _masks(explanation, k)
    a = Rows.join(list(adjacency.rows(nodes, surrogate.hops)))
    place = masks.find(a.owner, a.ids)
    whole = a.values.double()
    kept = whole * masks.values[place] * (place >= 0)
    delta = a.total((whole - kept) ** 2).sqrt()

    clean, weight = surrogate.encoder(surrogate.x, adjacency.degree), surrogate.weight.double()
    generator = torch.Generator().manual_seed(seed)
    norms, moved, model_moved, errors = [], [], [], []
    for number in progress(range(copies + 1), "Faithfulness"):
        x = clean + torch.randn(clean.shape, generator=generator).to(clean) * noise * (number > 0)
        terms = (x.double() @ weight)[a.ids]
        gram = a.total(terms[:, :, None] * terms[:, None])
        norms.append(torch.linalg.eigvalsh(gram)[:, -1].clamp(min=0).sqrt())
        logits = torch.stack([a.total(row[:, None] * terms) for row in (whole, kept)])
        outputs = (logits + surrogate.bias).softmax(2)
        moved.append((outputs[0] - outputs[1]).norm(dim=1))
        if model is not None:
            theirs = _model_outputs(model, surrogate, x, nodes, masks).to(outputs)
            model_moved.append((theirs[0] - theirs[1]).norm(dim=1))
            errors.append((theirs - outputs).norm(dim=2).amax(0))

    gamma = torch.stack(norms).mean(0) / 2
    quantile = chi2.ppf(confidence, copies * len(weight)) if copies else 0
    spread = noise * math.sqrt(copies * quantile) / (copies + 1)
    table = {
        "delta": delta,
        "gamma": gamma,
        "surrogate": torch.stack(moved).mean(0),
        "surrogate_bound": gamma * delta,
        "likely_bound": delta * (norms[0] + torch.linalg.matrix_norm(weight, 2) * spread) / 2,
    }
    if model is not None:
        table["alpha"] = torch.stack(errors).amax(0)
        table["model"] = torch.stack(model_moved).mean(0)
        table["model_bound"] = gamma * delta + 2 * table["alpha"]
    index = pd.Index(nodes.tolist(), name="node")
    return pd.DataFrame({name: column.cpu().numpy() for name, column in table.items()}, index)


def _masks(explanation: NodeExplanation, k: int | None) -> Rows:
    if k is not None:
        best = explanation.best(k)
        return best.with_values(torch.ones_like(best.values))
    masks = explanation.best(int(explanation.sizes.max()))
    if masks.values.min() < 0 or masks.values.max() > 1 + 1e-5:
        raise ValueError("These scores are not weights from 0 to 1. Pass k to keep the k best.")
    return masks


def _model_outputs(
    model: Model, surrogate: Surrogate, x: Tensor, nodes: Tensor, masks: Rows
) -> Tensor:
    """`[2, nodes, classes]`: the probabilities on `x`, then on each node's masked `x`."""
    edge_index = both_directions(surrogate.adjacency.edges)

    def run(x: Tensor) -> Tensor:
        return probabilities(predict(model, Data(x.view_as(surrogate.x), edge_index)))

    counts, masked = masks.counts.tolist(), []
    for node, ids, values in zip(nodes, masks.ids.split(counts), masks.values.split(counts)):
        masked.append(run(torch.zeros_like(x).index_put_((ids,), x[ids] * values[:, None]))[node])
    return torch.stack([run(x)[nodes], torch.stack(masked)])

"""Scores of labels and explanations against the truth."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch_geometric.data import Data

from certexplain.certify.certificate import Certificates
from certexplain.graphs import canonical_edges, pairs_of


def true_edges(graph: Data) -> Tensor:
    """The `[2, m]` edges that `graph.edge_truth` marks; none if it has no ground truth."""
    truth = getattr(graph, "edge_truth", None)
    if truth is None:
        return graph.edge_index.new_zeros(2, 0).cpu()
    marked = graph.edge_index[:, truth.bool()].cpu()
    return marked[:, marked[0] < marked[1]].unique(dim=1)


def explanation_accuracy(certificates: Certificates, *, mean: bool = True) -> Tensor:
    """The share of explanation edges that are in the ground truth.

    Graphs with nothing to find are left out of the mean. With `mean=False` they score NaN.
    """
    shares = torch.tensor(list(map(true_share, certificates.edges, certificates.graphs)))
    return shares.nanmean() if mean else shares


def true_share(edges: Tensor, graph: Data) -> float:
    """The share of `[2, m]` edges that are in the ground truth of `graph`; NaN if it has none."""
    truth, found = pairs_of(true_edges(graph)), pairs_of(edges) - {(-1, -1)}
    return len(found & truth) / max(len(found), 1) if truth else torch.nan


def chance_accuracy(graphs: Sequence[Data]) -> Tensor:
    """The expected `explanation_accuracy` of edges picked at random."""
    counts = [(true_edges(graph).size(1), graph) for graph in graphs]
    shares = [m / canonical_edges(g.edge_index, g.num_nodes)[0].size(1) for m, g in counts if m]
    return torch.tensor(shares).mean()


def accuracy(predicted: Tensor, labels: Tensor) -> Tensor:
    return (predicted == labels).float().mean()


def balanced_accuracy(predicted: Tensor, labels: Tensor) -> Tensor:
    """The mean recall of the classes that occur. A rare class counts as much as a common one."""
    return torch.stack(
        [(predicted[labels == c] == c).float().mean() for c in labels.unique()]
    ).mean()

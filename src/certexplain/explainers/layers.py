"""Dense pieces that the scorers with networks of their own have in common."""

from torch import Tensor

from certexplain.dense import DenseGraphs


def flat_features(x: Tensor, like: Tensor, dim: int = 1) -> Tensor:
    """One floating-point vector per node or edge, which `x` indexes by its first `dim` axes."""
    x = x[..., None].flatten(dim)
    return x if x.is_floating_point() else x.to(like.dtype)


def normalised_adjacency(graphs: DenseGraphs, *, self_loops: bool) -> Tensor:
    """`[rows, n, n]`: each entry over the square root of its two degrees."""
    adjacency = graphs.adjacency()
    adjacency.diagonal(dim1=1, dim2=2).add_(self_loops)
    scale = adjacency.sum(2, keepdim=True).clamp_(min=1).rsqrt_()
    return adjacency.mul_(scale).mul_(scale.mT)

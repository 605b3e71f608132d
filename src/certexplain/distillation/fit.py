"""The convex fit at the heart of distillation: softmax(X W + b) to given probabilities, by KL."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import torch
from torch import Tensor

_TOLERANCE = 1e-6  # on the largest gradient, in whitened features
_NEWTON_WORK = 3e9  # the most multiplications for which a Hessian is worth building
_CACHED = 1 << 17  # the features that a CPU's cache holds


@dataclass(frozen=True)
class LinearFit:
    weight: Tensor  #: `[features, classes]`; each row sums to zero
    bias: Tensor  #: `[classes]`; it sums to zero
    kl: float  #: the mean KL divergence from the targets, in nats
    converged: bool


def fit_kl(
    features: Tensor, targets: Tensor, ridge: float | Tensor = 0.0, max_steps: int = 1000
) -> LinearFit:
    """Minimise mean KL(targets, softmax(features W + b)) + sum_i ridge_i |W_i|^2 / 2.

    KL is blind to a shift shared by all classes, so W and b are centred across classes.

    Args:
        features: `[rows, features]`.
        targets: `[rows, classes]` probabilities.
        ridge: One penalty, or one for each feature. The bias is free.
        max_steps: The most steps of Newton's method or, for large problems, of L-BFGS.
    """
    with torch.inference_mode(False), torch.no_grad():
        problem = _Whitened(features, targets, ridge)
        unknowns = problem.start.numel()
        small = max(len(features), unknowns) * unknowns**2 <= _NEWTON_WORK
        theta = (_newton if small else _lbfgs)(problem, max_steps)
        loss, gradient, _ = problem.evaluate(theta)

    coefficients = theta @ problem.contrasts.T
    weight = problem.basis @ coefficients[1:]
    return LinearFit(
        weight.float(),
        (coefficients[0] - problem.mean @ weight).float(),
        kl=max(0.0, float(loss - (problem.penalty * theta**2).sum() / 2)),
        converged=bool(gradient.abs().max() < 10 * _TOLERANCE),
    )


class _Whitened:
    """The same problem in float64, with uncorrelated features and classes - 1 free columns."""

    def __init__(self, features: Tensor, targets: Tensor, ridge: float | Tensor) -> None:
        x, targets = features.to(torch.float64, copy=True), targets.double()
        size = torch.linalg.vector_norm(x, dim=0) / len(x) ** 0.5
        size = size.masked_fill(size == 0, 1)
        self.mean = x.mean(0)
        x.sub_(self.mean).div_(size)
        # Directions that vary no more than float32 rounding does carry no signal.
        covariance, ridges = x.T @ x / len(x), torch.diag(ridge / size**2)
        spread, axes = torch.linalg.eigh(covariance + ridges)
        axes = axes[:, spread > 1e-12] * spread[spread > 1e-12].rsqrt()
        # Rotate once more, so that the penalty too is diagonal.
        penalty, rotation = torch.linalg.eigh(axes.T @ ridges @ axes)
        self.basis = axes @ rotation / size[:, None]
        self.penalty = torch.cat([x.new_zeros(1), penalty.clamp(min=0)])[:, None]
        self.x = torch.cat([x.new_ones(1, len(x)), (axes @ rotation).T @ x.T])  # [1 + axes, rows]

        classes = targets.size(1)
        centring = torch.eye(classes, dtype=x.dtype, device=x.device) - 1 / classes
        self.contrasts = torch.linalg.qr(centring[:, :-1]).Q
        self.targets = (targets / targets.sum(1, keepdim=True)).T.contiguous()
        self.entropy = -torch.xlogy(self.targets, self.targets).sum() / len(x)
        self.start = x.new_zeros(len(self.x), classes - 1)

    def evaluate(self, theta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, its gradient, and the `[classes, rows]` probabilities."""
        rows = self.x.size(1)
        log_p = ((self.contrasts @ theta.T) @ self.x).log_softmax(0)
        cross_entropy = -torch.dot(self.targets.flatten(), log_p.flatten()) / rows
        p = log_p.exp_()
        gradient = (self.x @ (p - self.targets).T) @ self.contrasts / rows + self.penalty * theta
        return cross_entropy - self.entropy + (self.penalty * theta**2).sum() / 2, gradient, p

    def hessian(self, p: Tensor) -> Tensor:
        (width, rows), free = self.x.shape, self.contrasts.size(1)
        hessian = p.new_zeros(width, free, width, free)
        step = max(1024, _CACHED // width) if p.is_cpu else rows
        for x, q in zip(self.x.split(step, 1), p.split(step, 1)):
            mean = self.contrasts.T @ q
            for i, j in combinations_with_replacement(range(free), 2):
                curvature = (self.contrasts[:, i] * self.contrasts[:, j]) @ q - mean[i] * mean[j]
                hessian[:, i, :, j] += (x * curvature) @ x.T / rows
                hessian[:, j, :, i] = hessian[:, i, :, j]
        hessian = hessian.view(width * free, -1)
        hessian.diagonal().add_(self.penalty.expand(-1, free).flatten() + 1e-12)
        return hessian


def _newton(problem: _Whitened, max_steps: int) -> Tensor:
    theta = problem.start
    loss, gradient, p = problem.evaluate(theta)
    for _ in range(max_steps):
        if gradient.abs().max() < _TOLERANCE:
            break
        step = torch.linalg.solve(problem.hessian(p), gradient.flatten()).view_as(theta)
        for _ in range(50):
            trial = problem.evaluate(theta - step)
            if trial[0] <= loss - 1e-4 * (gradient * step).sum():
                break
            step = step / 2
        else:
            break
        theta, (loss, gradient, p) = theta - step, trial
    return theta


def _lbfgs(problem: _Whitened, max_steps: int) -> Tensor:
    theta = problem.start.clone()

    def closure() -> Tensor:
        loss, theta.grad, _ = problem.evaluate(theta)
        return loss

    torch.optim.LBFGS(
        [theta],
        max_iter=max_steps,
        tolerance_grad=_TOLERANCE,
        tolerance_change=1e-15,
        history_size=20,
        line_search_fn="strong_wolfe",
    ).step(closure)
    return theta

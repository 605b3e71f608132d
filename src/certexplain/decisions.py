"""From real-valued outputs to a label and a set of edges, independently of the batch.

Every certificate needs a decision to depend on its own graph alone, but rounding varies with
the rest of the batch. So the large batch is only a filter. A decision that it leaves within
rounding of a boundary is made again with care: in float64 for the built-in networks, and on
that graph alone for any other. The careful results also measure the batch's error, and the
band that counts as rounding widens if the error comes near it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor
from torch_geometric.data import Data

from certexplain.calling import Caller, Model
from certexplain.dense import DenseGraphs, run_cost
from certexplain.graphs import Graphs
from certexplain.models.runner import Runner
from certexplain.runtime import chunk_size, frozen, full_precision, in_mode, repeatable, shrinking
from certexplain.selection import Selection, best_class, close_call

_ROUNDING = 128  # the first guess at a batch's error, in units of its largest value's last place
_PROBES = 3


class Decider:
    """Runs a model and its explainer on dense rows. Each row is explained for its own label.

    An explainer with a `score_dense(graphs, states, target)` method takes the tuned path, unless
    its `model` is another model. That method returns `[rows, slots]`, each row a function of its
    own graph alone, in the precision of `graphs.x` (see `kernels.linear`).

    Attributes:
        num_classes: Known after the first decision.
    """

    def __init__(self, model: Model, explainer: Model | None = None) -> None:
        self.runner = Runner(model)
        self.explainer = explainer
        self.num_classes = 0
        self._score_dense = _tuned_scorer(model, explainer)
        general = self._score_dense is None
        self._call = (
            Caller(explainer, with_target=True) if general and explainer is not None else None
        )

    def pack(self, graphs: Sequence[Data]) -> Graphs:
        """Validate graphs and put them on the model's device, with `edge_attr` if it is read."""
        read = self._call is not None and self._call.reads_edge_attr
        return self.runner.pack(graphs, read)

    @contextmanager
    def ready(self) -> Iterator[None]:
        """The context to decide in: evaluation mode, no gradients, and full float32 products."""
        parts = self.runner.model, self.explainer, getattr(self.explainer, "model", None)
        # The dense route has no modes and takes no gradients, so the model needs no guarding.
        guard = in_mode(self.explainer, training=False) if self._all_tuned(True) else frozen(*parts)
        with guard, torch.no_grad(), full_precision():
            yield

    def decide(self, graphs: DenseGraphs, select: Selection | None = None) -> tuple[Tensor, Tensor]:
        """Each row's label, and the slots that `select` chooses (none without it)."""
        labels, chosen, _ = self.decide_with_outputs(graphs, select)
        return labels, chosen

    def decide_with_outputs(
        self, graphs: DenseGraphs, select: Selection | None
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """`decide`, and the logits and scores behind it, which do vary by rounding."""
        explain = select is not None and graphs.held.size(1) > 0

        def judge(rows: DenseGraphs, outputs: list[Tensor], bands: Tensor) -> list[Tensor]:
            labels, unsure = best_class(outputs[0]), close_call(outputs[0], bands[0])
            if select is None or not explain:
                return [labels, torch.zeros_like(rows.held), unsure]
            chosen, close = select(outputs[1], rows, bands[1])
            return [labels, chosen, unsure | close]

        rough, precision = self.outputs(graphs, explain)
        largest = torch.stack([part.abs().max() for part in rough])
        _refuse_nan(largest)
        self.num_classes = rough[0].size(1)
        bands = _ROUNDING * precision * largest
        # The last of the fullest rows are always checked: they show any reliance on the batch.
        fullness = graphs.held.sum(1) * len(graphs) + torch.arange(len(graphs), device=bands.device)
        probes = fullness.topk(min(_PROBES, len(graphs)))[1]

        while True:
            labels, chosen, unsure = judge(graphs, rough, bands)
            index = unsure.index_fill_(0, probes, True).nonzero()[:, 0]
            rows = graphs[index]
            careful = self._careful_outputs(rows, explain)
            error, worst = _gaps([part[index] for part in rough], careful).max(1)
            _refuse_nan(error)
            if not (within := bool((4 * error <= bands).all())):
                self._refuse_randomness(rows[worst], explain, bands)
            if within or len(index) == len(graphs):
                labels[index], chosen[index], _ = judge(rows, careful, bands)
                for part, better in zip(rough, careful):
                    part[index] = better.to(part.dtype)
                return labels, chosen, rough
            bands = torch.maximum(bands, 16 * error.to(bands.dtype))

    @shrinking
    def outputs(self, graphs: DenseGraphs, explain: bool = True) -> tuple[list[Tensor], float]:
        """The batch's own logits and, to `explain`, slot scores; then their relative precision."""
        parts = [self._chunk(graphs[rows], explain) for rows in self._chunks(graphs)]
        joined = [torch.cat(column) for column in zip(*parts)]
        precision = max(torch.finfo(part.dtype).eps for part in joined)
        return [part if part.dtype == torch.float64 else part.float() for part in joined], precision

    def _chunks(self, graphs: DenseGraphs) -> list[slice]:
        """Equal runs of rows that fit a CPU's cache, or that fill a GPU."""
        budget = 1 << (14 if graphs.x.is_cpu else 21)
        cost = run_cost(graphs.n, graphs.held.size(1))
        count = -(-len(graphs) // chunk_size(budget // cost))
        size = -(-len(graphs) // count)
        return [slice(start, start + size) for start in range(0, len(graphs), size)]

    def _chunk(self, graphs: DenseGraphs, explain: bool) -> list[Tensor]:
        logits, states = self.runner(graphs)
        logits = _floating(logits)
        if not explain:
            return [logits]
        target = best_class(logits)
        if self._score_dense is not None:
            return [logits, self._score_dense(graphs, states, target).masked_fill(~graphs.held, 0)]

        assert self._call is not None
        x, edge_index, batch, edge_attr = graphs.as_pyg()
        columns = edge_index.size(1)
        scores = self._call(x, edge_index, batch, edge_attr, target) if columns else logits[:0, 0]
        if not isinstance(scores, Tensor) or scores.shape not in ((columns,), (columns, 1)):
            found = list(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
            raise ValueError(
                f"The explainer must return one score per edge_index column ({columns}), "
                f"not {found}."
            )
        means = _floating(scores).to(x.device).reshape(2, -1).mean(0)
        return [logits, means.new_zeros(graphs.held.shape).masked_scatter_(graphs.held, means)]

    def _all_tuned(self, explain: bool) -> bool:
        return self.runner.tuned is not None and (not explain or self._score_dense is not None)

    def _careful_outputs(self, graphs: DenseGraphs, explain: bool) -> list[Tensor]:
        if self._all_tuned(explain):
            return self.outputs(replace(graphs, x=graphs.x.double()), explain)[0]
        with repeatable():
            alone = [self._chunk(graphs[i : i + 1], explain) for i in range(len(graphs))]
        return [torch.cat(column).double() for column in zip(*alone)]

    def _refuse_randomness(self, graphs: DenseGraphs, explain: bool, bands: Tensor) -> None:
        gaps = _gaps(*(self._careful_outputs(graphs, explain) for _ in range(2))).amax(1)
        for name, gap, band in zip(("model", "explainer"), gaps.tolist(), bands.tolist()):
            if 4 * gap > band:
                raise ValueError(
                    f"The {name} is random: it gave two answers for one graph, so nothing can be "
                    "certified. Turn off its dropout or sampling in evaluation mode."
                )


def _tuned_scorer(model: Model, explainer: Model | None) -> Callable[..., Tensor] | None:
    """`explainer.score_dense`, unless a subclass or a hook has changed what `forward` does."""
    if getattr(explainer, "model", model) is not model or getattr(
        explainer, "_forward_hooks", False
    ):
        return None
    for kind in type(explainer).__mro__:
        if "score_dense" in vars(kind):
            return vars(kind)["score_dense"].__get__(explainer)
        if "forward" in vars(kind) or "__call__" in vars(kind):
            break
    return None


def _floating(values: Tensor) -> Tensor:
    return values.detach() if values.is_floating_point() else values.float()


def _gaps(first: list[Tensor], second: list[Tensor]) -> Tensor:
    """`[outputs, rows]`: the largest difference in each."""
    return torch.stack([(a - b).abs().amax(1) for a, b in zip(first, second)])


def _refuse_nan(magnitudes: Tensor) -> None:
    for name, size in zip(("model's logits", "explainer's scores"), magnitudes.tolist()):
        if not size < torch.inf:
            raise ValueError(f"The {name} contain NaN or infinity, so they cannot be ranked.")

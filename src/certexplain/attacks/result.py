"""What an attack returns: its edits, and the victim's answers before and after them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
from torch import Tensor

from certexplain.certify.certificate import Certificate
from certexplain.graphs import pairs_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class AttackResult:
    """One attack on one graph. Everything is read from the victim's own two answers."""

    before: Certificate  #: the answer on the clean graph, `before.graph`
    after: Certificate  #: the answer on the edited graph, `after.graph`
    edits: Tensor  #: `[2, cost]` pairs u < v that were flipped
    goal: str = "explanation"  #: or `"label"`

    @property
    def cost(self) -> int:
        """The number of edits."""
        return self.edits.size(1)

    @property
    def overlap(self) -> int:
        """How many of the explanation's edges are still in it."""
        return len(pairs_of(self.before.edges) & pairs_of(self.after.edges))

    @property
    def changed(self) -> float:
        """The fraction of the explanation's edges that it lost."""
        size = self.before.edges.size(1)
        return (size - self.overlap) / max(size, 1)

    @property
    def label_changed(self) -> bool:
        return self.before.label != self.after.label

    @property
    def success(self) -> bool:
        """Whether the label changed or, for the explanation, it lost an edge and the label held."""
        if self.goal == "label":
            return self.label_changed
        return self.changed > 0 and not self.label_changed

    def breaks(self, lam: int) -> bool:
        """Whether the edits undo what a radius for lam promises: the label, and lam edges."""
        return self.label_changed or self.overlap < lam

    def __repr__(self) -> str:
        label = f"class {self.before.label} " + (
            f"becomes {self.after.label}" if self.label_changed else "holds"
        )
        edits = f"{self.cost} edit{'' if self.cost == 1 else 's'}"
        size = self.before.edges.size(1)
        return f"AttackResult({edits}: {self.overlap} of {size} edges survive, {label})"

    def draw(self, axes: "Sequence[Axes] | None" = None) -> "Sequence[Axes]":
        """Draw the explanation before and after, on two axes.

        Explanations are orange. Insertions are dashed green, and deletions are dotted red.
        """
        import matplotlib.pyplot as plt

        from certexplain.plot import draw_graph

        if axes is None:
            axes = plt.subplots(1, 2, figsize=(8, 3.3), layout="constrained")[1]
        graph, size = self.before.graph, self.before.edges.size(1)
        draw_graph(graph, self.before.edges, title=f"before: class {self.before.label}", ax=axes[0])
        title = (
            f"after {self.cost} edit{'' if self.cost == 1 else 's'}: class {self.after.label}, "
            f"{self.overlap} of {size} edges survive"
        )
        draw_graph(graph, self.after.edges, edits=self.edits, title=title, ax=axes[1])
        return axes


class AttackResults(list[AttackResult]):
    """One `AttackResult` per graph, in order."""

    def __repr__(self) -> str:
        return f"AttackResults({len(self)} graphs, {sum(r.success for r in self)} succeeded)"

    def to_frame(self) -> pd.DataFrame:
        """One row per graph: `cost`, `overlap`, `changed`, `label_changed` and `success`."""
        columns = ("cost", "overlap", "changed", "label_changed", "success")
        return pd.DataFrame({name: [getattr(r, name) for r in self] for name in columns})

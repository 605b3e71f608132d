"""Sparse rows of unequal length, such as the scores of each node's neighbourhood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from certexplain.graphs import ranges, starts


@dataclass(frozen=True)
class Rows:
    """Rows of (id, value) entries, laid end to end."""

    counts: Tensor  #: `[rows]`, the entries in each row
    ids: Tensor  #: `[entries]`, in no set order within a row
    values: Tensor  #: `[entries]`, float32

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(torch.cat, zip(*((p.counts, p.ids, p.values) for p in parts))))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: Tensor | slice) -> "Rows":
        counts = self.counts[rows]
        entries = ranges(starts(self.counts)[rows], counts)
        return Rows(counts, self.ids[entries], self.values[entries])

    @property
    def owner(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.counts, output_size=len(self.ids))

    def with_values(self, values: Tensor) -> "Rows":
        return replace(self, values=values.float())

    def total(self, values: Tensor) -> Tensor:
        """The sum over each row of `[entries, ...]` values."""
        return values.new_zeros(len(self), *values.shape[1:]).index_add_(0, self.owner, values)

    def split(self, work: Tensor, budget: int) -> Iterator["Rows"]:
        """Runs of rows whose `work`, given per entry, is about `budget`, or else one row."""
        if work.sum() <= budget:
            yield self
            return
        first = starts(self.counts)
        _, lengths = (starts(work)[first] // budget).unique_consecutive(return_counts=True)
        for counts, start in zip(self.counts.split(lengths.tolist()), first[starts(lengths)]):
            entries = slice(int(start), int(start + counts.sum()))
            yield Rows(counts, self.ids[entries], self.values[entries])

    def blocks(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Rows of like length as rectangles: the rows, their entries, and which are padding.

        Padding repeats a row's last entry.
        """
        first = starts(self.counts)
        # Lengths in a block differ by a factor of 2, or 4 where calls cost more than padding.
        octaves = 2 if len(self.ids) < 2**16 else 1
        size_class = self.counts.clamp(min=32).log2().add_(octaves - 1).div_(octaves).ceil_()
        size_class.masked_fill_(self.counts == 0, 0)
        for size in size_class[size_class > 0].unique().tolist():
            rows = (size_class == size).nonzero().flatten()
            last = self.counts[rows, None] - 1
            place = torch.arange(int(last.max()) + 1, device=last.device)
            yield rows, torch.minimum(place, last).add_(first[rows, None]), place > last

    def best(self, k: int) -> "Rows":
        """Each row's k entries of highest value, best first. Ties go to the smaller id."""
        # One integer orders by value, then by id: a float's bits above, the reversed id below.
        bits = (self.values + 0.0).view(torch.int32)  # adding zero turns -0.0 into 0.0
        keys = flip_negatives(bits).long().mul_(2**32).sub_(self.ids)
        counts = self.counts.clamp(max=k)
        first, total = starts(counts), int(counts.sum())
        chosen = self.ids.new_empty(total + 1)  # the spare place takes the padding
        for rows, entries, padding in self.blocks():
            width = min(k, entries.size(1))
            order = keys.take(entries).masked_fill_(padding, -(2**63)).topk(width).indices
            place = first[rows, None] + torch.arange(width, device=first.device)
            chosen[place.masked_fill_(padding[:, :width], total)] = entries.gather(1, order)
        return Rows(counts, self.ids[chosen[:-1]], self.values[chosen[:-1]])

    def find(self, rows: Tensor, ids: Tensor) -> Tensor:
        """The entry of each (row, id), or -1 where the row lacks that id."""
        if not len(self.ids):
            return torch.full_like(ids, -1)
        keys, order = (self.owner * 2**32 + self.ids).sort()
        wanted = rows * 2**32 + ids
        place = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
        return order[place].masked_fill_(keys[place] != wanted, -1)


def flip_negatives(bits: Tensor) -> Tensor:
    """Between a float's bits and an integer that orders as the float does, either way."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)

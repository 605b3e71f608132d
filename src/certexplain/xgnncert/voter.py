"""XGNNCert (Li et al., 2025): a classifier and an explainer that vote over hybrid subgraphs."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from certexplain import checks
from certexplain.calling import Model
from certexplain.certify.certificate import Certificates
from certexplain.certify.radius import THREATS, majority
from certexplain.certify.theorem import certify_votes
from certexplain.certify.voting import Votes, blocks, count_votes
from certexplain.datasets import as_graphs, iter_graphs
from certexplain.decisions import Decider
from certexplain.dense import DenseGraphs
from certexplain.exact import tighten
from certexplain.explainers.from_pyg import as_scorer
from certexplain.graphs import Graphs, refuse_regression
from certexplain.partition import MAX_NODES, Partition, check_size
from certexplain.runtime import progress, shrinking
from certexplain.xgnncert import storage
from certexplain.xgnncert.to_pyg import CertifiedAlgorithm


class XGNNCert:
    """A voter: `model` and `explainer` run on T hybrid subgraphs, and their answers are counted.

    Certificates are about this voter, not about `model` on the whole graph. Nodes, their
    numbering and their features stay fixed; edges may be inserted or deleted. Padding and
    inserted edges have an `edge_attr` of zeros. A graph may have 512 nodes at most.

    Args:
        model: A graph classifier, such as `model(x, edge_index, batch) -> [graphs, classes]`.
            Work runs on its device. Train it with `cx.models.train`.
        explainer: `(x, edge_index, batch, target) -> [columns]`. An edge's score is the mean of
            its two directions. Return logits rather than saturated probabilities. One of PyG's
            explainers is wrapped in `cx.explainers.FromPyG`.
        num_subgraphs: The number T of voters.
        p: The share of the buckets with which each voter is padded.
        gamma: The share of its edges for which each voter votes.
        hash: `"md5"`, `"sha1"` or `"sha256"`.
        seed: Draws the padding.
    """

    def __init__(
        self,
        model: Model,
        explainer: Model,
        num_subgraphs: int = 70,
        p: float = 0.3,
        gamma: float = 0.3,
        hash: str = "md5",
        seed: int = 0,
    ) -> None:
        if explainer is None:
            raise TypeError("The explainer must be a module or a function, not None.")
        self.model, self.explainer = model, as_scorer(model, explainer)
        self.partition = Partition(num_subgraphs, p, hash, seed)
        self.gamma = checks.fraction("gamma", gamma, zero=False)
        _ = self.decider().runner.call  # refuses an unusable signature now, not at first use

    def __repr__(self) -> str:
        parts = [getattr(f, "__name__", type(f).__name__) for f in (self.model, self.explainer)]
        parts += [f"{name}={value!r}" for name, value in self.settings.items()]
        return f"XGNNCert({', '.join(parts)})"

    @property
    def settings(self) -> dict[str, Any]:
        return self.partition.settings | {"gamma": self.gamma}

    @shrinking
    def certify(
        self,
        graphs: Any,
        k: int,
        threat: str = "any",
        bound: str = "theorem",
        **limits: Any,
    ) -> Certificates:
        """Explain each graph by k edges, and prove how many edits each overlap survives.

        Args:
            graphs: PyG graphs, NetworkX graphs or SMILES; see `cx.datasets.as_graphs`.
            k: Edges per explanation.
            threat: `"any"` allows every edit. `"spare-explanation"`, the paper's threat model,
                never deletes an edge of the explanation.
            bound: `"theorem"` is quick. `"exact"` finds the true radii, with counterexamples.
            **limits: For `"exact"`: see `certexplain.exact.tighten`.
        """
        k = checks.whole_number("k", k)
        checks.one_of("threat", threat, THREATS)
        checks.one_of("bound", bound, ("theorem", "exact"))
        if limits and bound != "exact":
            raise TypeError(f"Unexpected for bound={bound!r}: {', '.join(limits)}.")
        graphs, decider = as_graphs(graphs), self.decider()
        packed = self.pack(graphs, decider)
        with decider.ready():
            certificates = certify_votes(
                self._poll(packed, decider, self.gamma),
                graphs,
                k=k,
                width=min(k, max(int(packed.num_edges.max()), MAX_NODES)),
                num_voters=self.partition.num_subgraphs,
                threat=threat,
            )
            self._warn_of_misuse(certificates, packed, decider)
        return tighten(self, certificates, **limits) if bound == "exact" else certificates

    def stream(
        self, graphs: Any, k: int, *, block: int = 4096, **options: Any
    ) -> Iterator[Certificates]:
        """`certify` an iterable of any length, `block` graphs at a time, in bounded memory."""
        checks.whole_number("block", block)
        source = iter(progress(iter_graphs(graphs), "Streaming", unit="graph"))
        while part := list(islice(source, block)):
            yield self.certify(part, k, **options)

    @shrinking
    def predict(self, graphs: Any) -> Tensor:
        """The voted label of each graph. The explainer does not run."""
        decider = self.decider()
        packed = self.pack(as_graphs(graphs), decider)
        labels = torch.empty_like(packed.num_nodes)
        with decider.ready():
            for index, votes in self._poll(packed, decider, None):
                labels[index] = majority(votes.classes)[0]
        return labels.cpu()

    def votes(self, graph: Data) -> Votes:
        """The counts behind one graph's certificate."""
        decider = self.decider()
        with decider.ready():
            return count_votes(self._lay_out(graph, decider), self.partition, decider, self.gamma)

    def subgraphs(self, graph: Data) -> list[Data]:
        """The hybrid subgraph that each voter sees."""
        whole = self._lay_out(graph, self.decider())
        voters = torch.arange(self.partition.num_subgraphs, device=whole.x.device)
        rows = (self.partition.hybrids(whole, 0 * v, v)[0].as_pyg() for v in voters.split(1))
        return [Data(x, edge_index, edge_attr) for x, edge_index, _, edge_attr in rows]

    def as_pyg(self, k: int, **options: Any) -> CertifiedAlgorithm:
        """This voter as the `algorithm` of a `torch_geometric.explain.Explainer`.

        The `Explanation` has an `edge_mask` of ones on both directions of the k edges, in the
        caller's column order, and each graph's `label`, `label_radius` and `radius`. The mask
        explains `label`, the vote; PyG's own `target` is the model's label without voting.
        `options` go to `certify`.
        """
        return CertifiedAlgorithm(self, checks.whole_number("k", k), **options)

    def save(self, path: str | Path) -> None:
        """Write the weights, padding and settings to one safetensors file, atomically."""
        storage.write(path, self.model, self.explainer, self.settings, self.partition.padding)

    @classmethod
    def load(
        cls, path: str | Path, model: Model | None = None, explainer: Model | None = None
    ) -> "XGNNCert":
        """Open a saved voter. The file holds no code, and nothing is unpickled.

        Args:
            path: A file that `save` wrote.
            model: For a model of your own, an instance to receive the saved weights.
            explainer: Likewise for an explainer of your own.
        """
        model, explainer, settings, padding = storage.read(path, model, explainer)
        voter = cls(model, explainer, **settings)
        voter.partition.padding = padding
        return voter

    def decider(self) -> Decider:
        """What every voter runs on its subgraph."""
        return Decider(self.model, self.explainer)

    def pack(self, graphs: Sequence[Data], decider: Decider) -> Graphs:
        """Validate graphs and put them on the model's device."""
        packed = decider.pack(graphs)
        size, largest = torch.stack(packed.num_nodes.max(0)).tolist()
        check_size(size, f"Graph {largest}")
        refuse_regression(graphs)
        return packed

    def _lay_out(self, graph: Data, decider: Decider) -> DenseGraphs:
        if len(graphs := as_graphs(graph)) != 1:
            raise ValueError(f"Expected one graph, not {len(graphs)}.")
        return DenseGraphs.of(self.pack(graphs, decider), all_pairs=True)

    def _poll(
        self, graphs: Graphs, decider: Decider, gamma: float | None
    ) -> Iterator[tuple[Tensor, Votes]]:
        with progress(None, "Voting", total=len(graphs), unit="graph") as bar:
            for index, block in blocks(graphs, self.partition):
                yield index, count_votes(block, self.partition, decider, gamma)
                bar.update(len(index))

    def _warn_of_misuse(self, certificates: Certificates, graphs: Graphs, decider: Decider) -> None:
        if certificates.collapsed is not None and certificates.collapsed.float().mean() > 0.5:
            warnings.warn(
                "The explainer's scores collapsed: all edges tie, so the explanations are "
                "arbitrary. Return logits rather than saturated probabilities, or fit it again.",
                stacklevel=4,
            )
        trainable = isinstance(self.model, torch.nn.Module) and any(
            True for _ in self.model.parameters()
        )
        if not trainable or getattr(self.model, "trained_for", None) == self.partition.settings:
            return
        sample = torch.arange(0, len(graphs), -(-len(graphs) // 128))
        own = decider.decide(DenseGraphs.of(graphs[sample.to(graphs.x.device)]))[0].cpu()
        if (differing := int((own != certificates.label[sample]).sum())) > len(sample) / 10:
            warnings.warn(
                f"The vote differs from the model's own label on {differing} of {len(sample)} "
                "graphs checked, and the model is not known to be trained for these voters. "
                "Train it with cx.models.train(model, graphs, partition=voter.partition), or "
                "certify it as it is with cx.verify. cx.audit shows the loss of accuracy.",
                stacklevel=4,
            )

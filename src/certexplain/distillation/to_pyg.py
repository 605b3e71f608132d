"""DnX and FastDnX as algorithms for `torch_geometric.explain.Explainer`."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.explain import Explanation

from certexplain.graphs import canonical_edges
from certexplain.pyg import Algorithm, refuse_heterogeneous


class _Algorithm(Algorithm):
    def __init__(self, explainer: Any) -> None:
        super().__init__()
        self.explainer = explainer

    def _explanation(self, node_scores: Tensor, edge_scores: Tensor, like: Tensor) -> Explanation:
        config, report = self.explainer_config, self.explainer.surrogate.report
        return Explanation(
            node_mask=node_scores[:, None].to(like.device) if config.node_mask_type else None,
            edge_mask=edge_scores.to(like.device) if config.edge_mask_type else None,
            agreement=report and report.agreement,
        )


class NodeAlgorithm(_Algorithm):
    level = "node"

    def forward(
        self,
        model: nn.Module,
        x: Tensor,
        edge_index: Tensor,
        *,
        target: Tensor,
        index: int | Tensor | None = None,
        **unused: Any,
    ) -> Explanation:
        refuse_heterogeneous(x)
        explainer = self.explainer.on(Data(x, edge_index))
        result = explainer.explain(range(len(x)) if index is None else index, keep=len(x))
        nodes, edges = result.scores, result.edge_scores()
        node_scores = nodes.values.new_zeros(len(x)).index_add_(0, nodes.ids, nodes.values)
        # The spare last place scores the self-loops, whose edge is -1.
        edge_scores = nodes.values.new_zeros(result.adjacency.edges.size(1) + 1)
        edge_scores.index_add_(0, edges.ids, edges.values)
        edge_of_column = canonical_edges(edge_index.to(edge_scores.device), len(x))[1]
        return self._explanation(node_scores, edge_scores[edge_of_column], x)


class GraphAlgorithm(_Algorithm):
    level = "graph"

    def forward(
        self,
        model: nn.Module,
        x: Tensor,
        edge_index: Tensor,
        *,
        target: Tensor,
        index: int | Tensor | None = None,
        batch: Tensor | None = None,
        **unused: Any,
    ) -> Explanation:
        refuse_heterogeneous(x)
        batch = edge_index.new_zeros(len(x)) if batch is None else batch
        inputs = x, edge_index, batch, target.view(-1).long()
        wanted = torch.isin(batch, batch if index is None else torch.as_tensor(index).to(batch))
        node_scores = self.explainer.node_scores(*inputs) * wanted
        return self._explanation(node_scores, self.explainer(*inputs) * wanted[edge_index[0]], x)

"""XGNNCert as an algorithm for `torch_geometric.explain.Explainer`."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.explain import Explanation

from certexplain.graphs import starts
from certexplain.pyg import Algorithm, refuse_heterogeneous

if TYPE_CHECKING:
    from certexplain.xgnncert.voter import XGNNCert


class CertifiedAlgorithm(Algorithm):
    """What `XGNNCert.as_pyg` returns."""

    level, node_masks = "graph", (None,)

    def __init__(self, voter: "XGNNCert", k: int, **options: Any) -> None:
        super().__init__()
        self.voter, self.k, self.options = voter, k, options

    def forward(
        self,
        model: nn.Module,
        x: Tensor,
        edge_index: Tensor,
        *,
        target: Tensor,
        index: int | Tensor | None = None,
        batch: Tensor | None = None,
        edge_attr: Tensor | None = None,
        **unused: Any,
    ) -> Explanation:
        refuse_heterogeneous(x)
        if model is not self.voter.model:
            raise ValueError("The Explainer's model must be the voter's model.")
        if unused:
            raise TypeError(f"Voters cannot be given the model argument {min(unused)!r}.")
        batch = edge_index.new_zeros(len(x)) if batch is None else batch
        whole = Data(x, edge_index, edge_attr)
        wanted = batch.unique() if index is None else torch.as_tensor(index).view(-1).to(batch)
        certificates = self.voter.certify(
            [whole.subgraph(batch == graph) for graph in wanted], self.k, **self.options
        )

        edges = certificates.edges.to(batch.device)
        u, v = (edges + starts(batch.bincount())[wanted, None, None]).unbind(1)
        low, high = edge_index.sort(0).values
        chosen = torch.isin(low * len(x) + high, (u * len(x) + v)[edges[:, 0] >= 0])
        return Explanation(
            edge_mask=chosen.float(),
            label=certificates.label,
            label_radius=certificates.label_radius,
            radius=certificates.radius,
            threat=certificates.threat,
        )

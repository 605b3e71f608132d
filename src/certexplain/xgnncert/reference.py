"""The paper's algorithm, literally: stock PyG, one subgraph at a time.

It shares no logic with the fast path. It is the tests' oracle and the benchmarks' baseline.
"""

import hashlib
import math
from collections import Counter
from itertools import combinations

import torch
from torch_geometric.data import Data

from certexplain.runtime import device_of, frozen
from certexplain.selection import TIE
from certexplain.xgnncert.voter import XGNNCert

Pair = tuple[int, int]


def certify_literally(
    voter: XGNNCert, graph: Data, k: int, threat: str = "any"
) -> tuple[int, int, list[Pair], list[int]]:
    """The label, its radius, the explanation and its radii, for the front-door signatures."""
    count, padding = voter.partition.num_subgraphs, voter.partition.padding.tolist()
    real = {(u, v) for u, v in graph.edge_index.t().tolist() if u < v}
    bucket = {
        (u, v): int(hashlib.new(voter.partition.hash, f"{u:04d}{v:04d}".encode()).hexdigest(), 16)
        % count
        for u, v in combinations(range(graph.num_nodes), 2)
    }
    device = device_of(voter.model)
    x, batch = graph.x.to(device), torch.zeros(graph.num_nodes, dtype=torch.long, device=device)

    with frozen(voter.model, voter.explainer), torch.no_grad():
        subgraphs = []
        for i in range(count):
            pairs = [e for e, j in bucket.items() if padding[i][j] or (j == i and e in real)]
            one_way = torch.tensor(pairs, dtype=torch.long, device=device).view(-1, 2).t()
            edge_index = torch.cat([one_way, one_way.flip(0)], dim=1)
            logits = voter.model(x, edge_index, batch)[0].tolist()
            subgraphs.append((pairs, edge_index, _top(logits, 1)[0]))
        n = Counter(vote for _, _, vote in subgraphs)
        y = min(n, key=lambda c: (-n[c], c))

        votes: Counter[Pair] = Counter()
        for pairs, edge_index, vote in subgraphs:
            if vote == y and pairs:
                scores = voter.explainer(x, edge_index, batch, torch.tensor([y], device=device))
                quota = max(1, math.floor(voter.gamma * len(pairs) + 1e-9))
                votes.update(pairs[i] for i in _top(scores.view(2, -1).mean(0).tolist(), quota))

    def ranked(pairs: set[Pair]) -> list[Pair]:
        return sorted(pairs, key=lambda e: (-votes[e], e))

    explanation, others, non_edges = ranked(real)[:k], ranked(real)[k:], ranked(set(bucket) - real)
    label_radius = min((n[y] - n[c] + (y < c) - 1) // 2 for c in range(len(logits)) if c != y)

    def survives(lam: int, edits: int) -> bool:
        for deleted in range(edits + 1 if threat == "any" else 1):
            if lam + deleted > len(explanation):
                return False
            low = explanation[lam + deleted - 1]
            rivals = ranked({*others, *non_edges[: edits - deleted]})
            for high in rivals[k - lam : k - lam + 1]:
                if votes[low] - votes[high] + (low < high) <= 2 * edits:
                    return False
        return edits <= label_radius

    radius = [
        next(edits for edits in range(1, count + 2) if not survives(lam, edits)) - 1
        for lam in range(1, len(explanation) + 1)
    ]
    return y, label_radius, explanation, radius


def _top(scores: list[float], count: int) -> list[int]:
    """The positions of the best `count` scores, and of those that tie with the last."""
    threshold = sorted(scores)[-count] - TIE * max(map(abs, scores))
    return [i for i, score in enumerate(scores) if score >= threshold]

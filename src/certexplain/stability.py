"""How far explanations move: under attack, from run to run, and with the order of the nodes.

Each measure takes a `cx.Ordinary` or a `cx.XGNNCert` and returns a table. Explanation accuracy
is NaN where there is no ground truth, and label accuracy where there are no labels.
"""

import math
from collections.abc import Callable, Iterable
from itertools import permutations
from typing import Any

import pandas as pd

from certexplain import checks, metrics
from certexplain.attacks import Attack
from certexplain.attacks.base import answers
from certexplain.attacks.probes import Victim
from certexplain.certify.certificate import Certificate, Certificates
from certexplain.controls import shuffled
from certexplain.datasets import as_graphs
from certexplain.graphs import class_labels, pairs_of


def under_attack(
    victim: Victim, graphs: Any, k: int, attack: Attack, budget: int = 2, **options: Any
) -> pd.DataFrame:
    """One row per graph: what `attack` changed, and the explanation accuracy before and after.

    The mean of `changed` is the XGNNCert paper's "difference fraction". With `goal="label"`,
    the rows where `label_changed` show what becomes of an explanation when the model is fooled.
    The other arguments are those of an attack's call.
    """
    results = attack(victim, graphs, k, budget, **options)
    return results.to_frame().assign(
        accuracy_before=[metrics.true_share(r.before.edges, r.before.graph) for r in results],
        accuracy_after=[metrics.true_share(r.after.edges, r.before.graph) for r in results],
    )


def across_runs(
    build: Callable[[int], Victim], graphs: Any, k: int, runs: int = 5, seed: int = 0
) -> pd.DataFrame:
    """Explain the same graphs with `build(seed)`, `build(seed + 1)` and so on.

    Returns:
        One row per run: `label_accuracy`, `explanation_accuracy`, then `change_rate` and
        `label_change_rate`. These are the shares of its explanation edges and of its labels
        that another run does not share, averaged over the other runs.
    """
    graphs, runs = as_graphs(graphs), checks.whole_number("runs", runs, 2)
    return _compare(answers(build(seed + run), graphs, k) for run in range(runs))


def across_orders(
    victim: Victim, graphs: Any, k: int, runs: int = 5, seed: int = 0
) -> pd.DataFrame:
    """Explain the same graphs under `runs` random numberings of their nodes.

    Features, edges and ground truth move together, and the victim is not trained again. The
    table is that of `across_runs`, with each edge followed through the renumbering.
    """
    graphs, runs = as_graphs(graphs), checks.whole_number("runs", runs, 2)
    return _compare(answers(victim, shuffled(graphs, seed + run), k) for run in range(runs))


def _compare(explained: Iterable[Certificates]) -> pd.DataFrame:
    runs = list(explained)
    columns = [[_columns(answer) for answer in run] for run in runs]
    labelled = all(graph.y is not None for graph in runs[0].graphs)
    labels = class_labels(runs[0].graphs) if labelled else None
    pairs = pd.DataFrame(
        {
            "run": a,
            "label_accuracy": math.nan
            if labels is None
            else float(metrics.accuracy(runs[a].label, labels)),
            "explanation_accuracy": float(metrics.explanation_accuracy(runs[a])),
            "change_rate": pd.Series(
                len(own - other) / len(own) for own, other in zip(columns[a], columns[b]) if own
            ).mean(),
            "label_change_rate": 1 - float(metrics.accuracy(runs[a].label, runs[b].label)),
        }
        for a, b in permutations(range(len(runs)), 2)
    )
    return pairs.groupby("run").mean()


def _columns(answer: Certificate) -> set[int]:
    """The explanation as one `edge_index` column per edge, which no renumbering moves."""
    column = {(min(e), max(e)): i for i, e in enumerate(answer.graph.edge_index.t().tolist())}
    return {column[pair] for pair in pairs_of(answer.edges)}

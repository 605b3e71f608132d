"""Two node benchmarks in which a node's class can be read from its neighbours alone."""

import numpy as np
import torch
from torch_geometric.data import Data

from certexplain.checks import fraction, non_negative, whole_number
from certexplain.datasets.nodes.task import node_task

_INFORMANT_LINKS = 14 / 24  # the share of a node's own links that go to informants


def informants(
    seed: int = 0,
    num_nodes: int = 3000,
    degree: int = 24,
    noise: float = 0.05,
    classes: int = 2,
    signal: float = 6.0,
) -> Data:
    """A fifth of the nodes are informants, whose features show their class. The rest show noise.

    The other nodes are explained, and they alone are validated and tested on. A node's ground
    truth is its neighbours that are informants of its own class. Informants have more links than
    other nodes, so the degree control finds them; `plurality` has no such shortcut.

    Args:
        seed: Draws the graph and its split.
        num_nodes: The number of nodes.
        degree: The links that each ordinary node draws: 14 in 24 to informants, and the rest to
            ordinary nodes. It also receives links, so its mean degree is about 1.4 times this.
        noise: The chance that a link to an informant goes to one of another class.
        classes: The number of classes, which are equally common.
        signal: What an informant adds to its class's feature. All features have unit normal noise.
    """
    classes = whole_number("classes", classes, least=2)
    num_nodes = whole_number("num_nodes", num_nodes, least=25 * classes)
    degree = whole_number("degree", degree, most=num_nodes - 1)
    noise, signal = fraction("noise", noise), non_negative("signal", signal)

    rng = np.random.default_rng(seed)
    per_class, to_informants = num_nodes // (5 * classes), round(degree * _INFORMANT_LINKS)
    order = rng.permutation(num_nodes)  # so that a node's number says nothing
    roster, ordinary = order[: per_class * classes], np.sort(order[per_class * classes :])
    y = np.empty(num_nodes, dtype=int)
    y[order] = np.arange(num_nodes) % classes
    x = rng.standard_normal((num_nodes, max(8, classes)))
    x[roster, y[roster]] += signal

    askers, callers = ordinary.repeat(to_informants), ordinary.repeat(degree - to_informants)
    detour = (rng.random(len(askers)) < noise) * rng.integers(1, classes, len(askers))
    asked = roster.reshape(per_class, classes)[
        rng.integers(per_class, size=len(askers)), (y[askers] + detour) % classes
    ]
    pairs = np.hstack([[askers, asked], [callers, rng.choice(ordinary, len(callers))]])
    truth = _distinct(askers[detour == 0], asked[detour == 0], num_nodes)

    graph = node_task(x, pairs, y, explained=ordinary, truth_index=truth, k=5, seed=seed)
    graph.informant = torch.from_numpy(np.isin(np.arange(num_nodes), roster))
    graph.train_mask |= graph.informant
    graph.val_mask &= ~graph.informant
    graph.test_mask &= ~graph.informant
    return graph


def plurality(seed: int = 0, num_nodes: int = 3000, degree: int = 32, classes: int = 8) -> Data:
    """Each node shows one colour, and its class is the colour planted among its neighbours.

    A node's own colour is independent of its class, and its ground truth is its neighbours of the
    planted colour. All nodes have one degree (but for the rare repeated link) and features of one
    norm, and each is evidence for some of its neighbours and not for the others. So rankings by
    degree, by S^3 or by a neighbour's features alone stay near chance.

    Args:
        seed: Draws the graph and its split.
        num_nodes: The number of nodes.
        degree: A multiple of 4. A quarter of a node's links go to the planted colour, a quarter
            were planted for other nodes, and half are decoys, planted by colours that no one sees.
        classes: The number of colours, and of classes.
    """
    classes = whole_number("classes", classes, least=2)
    num_nodes = whole_number("num_nodes", num_nodes, least=25 * classes)
    if whole_number("degree", degree, least=4, most=num_nodes - 1) % 4:
        raise ValueError(f"degree must be a multiple of 4, not {degree}.")

    rng = np.random.default_rng(seed)
    nodes = np.arange(num_nodes)
    y, colour, *unseen = (rng.permutation(nodes % classes) for _ in range(4))

    def plant(wanted: np.ndarray, shown: np.ndarray) -> list[np.ndarray]:
        """A permutation: one link from each node to one that shows what it wants."""
        return [np.argsort(kind + rng.random(num_nodes)) for kind in (wanted, shown)]

    # Planted links close more short cycles than random ones, so the decoys are planted too.
    rounds = [plant(*kinds) for kinds in ((y, colour), unseen) for _ in range(degree // 4)]
    x, pairs = np.eye(classes)[colour], np.hstack(rounds)
    node, neighbour = np.hstack([pairs, pairs[::-1]])
    evidence = (colour[neighbour] == y[node]) & (node != neighbour)
    truth = _distinct(node[evidence], neighbour[evidence], num_nodes)
    return node_task(x, pairs, y, explained=nodes, truth_index=truth, k=5, seed=seed)


def _distinct(nodes: np.ndarray, members: np.ndarray, num_nodes: int) -> np.ndarray:
    keys = torch.from_numpy(nodes * num_nodes + members).unique().numpy()
    return np.stack(np.divmod(keys, num_nodes))

"""Distillation, DnX and FastDnX: beside per-node loops and PyG, then on a million nodes."""

import warnings

import torch
from torch_geometric.data import Data
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import GCN, SGConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import remove_self_loops, to_dense_adj, to_undirected

import certexplain as cx
from certexplain.pyg import masks_restored
from certexplain.runtime import seeded

HOPS, K, DNX_STEPS = 3, 5, 50


def dense_power(graph):
    edge_index, weight = gcn_norm(graph.edge_index, num_nodes=graph.num_nodes)
    return torch.linalg.matrix_power(to_dense_adj(edge_index, edge_attr=weight)[0], HOPS)


def fast_dnx_loop(graph, terms, nodes):
    power, tops = dense_power(graph), []
    for node in nodes.tolist():
        contributions = power[node, :, None] * terms
        tops.append((contributions @ contributions.sum(0)).topk(K).indices)
    return tops


def dnx_loop(power, terms, nodes):
    """One Adam loop for each node, on its neighbourhood, with as many steps as `cx.DnX` takes."""
    for node in nodes.tolist():
        contributions = (power[node, :, None] * terms)[power[node] > 0]
        total, logits = contributions.sum(0), torch.zeros_like(contributions[:, 0])
        optimiser = torch.optim.Adam([logits.requires_grad_()], lr=0.1)
        for _ in range(DNX_STEPS):
            optimiser.zero_grad()
            (logits.softmax(0) @ contributions - total).square().sum().backward()
            optimiser.step()
        logits.topk(min(K, len(logits)))


def adam_distillation(model, graph, inputs, epochs):
    """PyG's SGConv with cached propagation, trained as Pereira et al. (2023) train theirs."""
    targets = cx.nodes.predict(model, graph).softmax(1)
    with seeded(0):
        student = SGConv(inputs.size(1), targets.size(1), HOPS, cached=True).to(inputs.device)
    optimiser = torch.optim.Adam(student.parameters(), lr=0.2, weight_decay=5e-6)
    for _ in range(epochs):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(student(inputs, graph.edge_index), targets).backward()
        optimiser.step()


def gnn_explainer(model, graph, nodes):
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model, GNNExplainer(), "model", config, edge_mask_type="object")
    with masks_restored(model), seeded(0, graph.x.device):
        return [explainer(graph.x, graph.edge_index, index=node) for node in nodes.tolist()]


def random_graph(num_nodes, hubs, device):
    """Five edges a node. With `hubs`, degrees follow a Barabási-Albert graph's power law."""
    generator = torch.Generator().manual_seed(0)
    ends = torch.rand(2, 5 * num_nodes, generator=generator, dtype=torch.float64)
    pairs = remove_self_loops((num_nodes * ends ** (2 if hubs else 1)).long())[0]
    x = torch.randn(num_nodes, 16, generator=generator)
    return Data(x.to(device), to_undirected(pairs.to(device), num_nodes=num_nodes))


def houses(bench, model, scale):
    graph = cx.datasets.load_nodes("ba-house", seed=1, scale=scale).to(bench.device)
    nodes = graph.explained
    few = nodes[:: len(nodes) // (1 if bench.quick else 5)]  # these loops cost the same each node

    def time(feature, call, items=nodes, **options):
        return bench.time(feature, call, size=len(items), unit="nodes", graph="ba-house", **options)

    def distill():
        return cx.distill(model, graph, HOPS, features="degree")

    surrogate = time("distill", distill, graph.x).result
    inputs = surrogate.encoder(graph.x, surrogate.adjacency.degree)
    terms = inputs @ surrogate.weight
    power = surrogate.adjacency.propagate(torch.eye(graph.num_nodes).to(terms), HOPS)
    slow = {"variant": "baseline", "repeats": 1}
    epochs = 5 if bench.quick else 1000
    time("distill", lambda: adam_distillation(model, graph, inputs, epochs), graph.x, **slow)

    fast = time("FastDnX", lambda: cx.FastDnX(surrogate).explain(nodes).top_k(K))
    dense = {"variant": "baseline", "repeats": 15 if scale == 1 else 0}
    loop = time("FastDnX", lambda: fast_dnx_loop(graph, terms, nodes), **dense)
    dnx = time("DnX", lambda: cx.DnX(surrogate, DNX_STEPS).explain(nodes).top_k(K))
    adam = time("DnX", lambda: dnx_loop(power, terms, few), few, **slow)
    whole = time("distill and FastDnX", lambda: cx.FastDnX(distill()).explain(nodes).top_k(K))
    if scale == 1:
        pyg = time("distill and FastDnX", lambda: gnn_explainer(model, graph, few), few, **slow)
        bench.target("FastDnX, speed-up on a dense loop", loop.seconds / fast.seconds, at_least=10)
        bench.target("DnX, speed-up on Adam loops", adam.per_unit / dnx.per_unit, at_least=50)
        ratio = pyg.per_unit / whole.per_unit
        bench.target("distill and FastDnX, speed-up on GNNExplainer", ratio, at_least=1000)


def large(bench, num_nodes, hubs):
    graph = random_graph(num_nodes, hubs, bench.device)
    with seeded(0):
        model = GCN(16, 16, HOPS, 4).to(bench.device)  # untrained: only its cost matters here
    nodes = torch.arange(0, num_nodes, 100)
    name = "power-law" if hubs else "uniform"
    options = {"unit": "nodes", "graph": name, "repeats": 0 if graph.x.is_cpu else 1}
    # The model's three layers, the propagation, and one gradient of the fit.
    entries = graph.num_edges + num_nodes
    flops = 2 * entries * (36 + 16 * HOPS) + 2 * num_nodes * 16 * (36 + 8)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fit = bench.time(
            "distill", lambda: cx.distill(model, graph), size=num_nodes, flops=flops, **options
        )

    own = {"variant": "the model alone", "size": num_nodes}
    bench.time("distill", lambda: cx.nodes.predict(model, graph), **own, **options)

    def explain(method):
        def call():
            return method(fit.result).explain(nodes).top_k(K)

        return bench.time(method.__name__, call, size=len(nodes), **options)

    fast = explain(cx.FastDnX)
    if not hubs:
        explain(cx.DnX)
    return name, fit, fast


def run(bench):
    graph = cx.datasets.load_nodes("ba-house").to(bench.device)
    model = cx.nodes.black_box("gcn", graph, epochs=40 if bench.quick else 200)
    for scale in (1,) if bench.quick else (1, 10):
        houses(bench, model, scale)

    size = 2_000 if bench.quick else 1_000_000
    for hubs in (False, True):
        _, small, _ = large(bench, size // 10, hubs)
        name, fit, fast = large(bench, size, hubs)
        what, seconds = f"a million nodes ({name})", fit.seconds + fast.seconds
        growth = fit.seconds / small.seconds
        bench.target(f"distill {what}, over a tenth of them", growth, at_most=15)
        if bench.device.type == "cuda":
            bench.target(f"distill and FastDnX on {what}, seconds", seconds, at_most=2)
        else:
            bench.target(f"distill and FastDnX on {what}, seconds", seconds, at_most=60)
            peak = max(fit.cpu_mb, fast.cpu_mb) / 1000
            bench.target(f"distill and FastDnX on {what}, GB", peak, at_most=8)

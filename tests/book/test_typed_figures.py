"""The few figures that are typed into pages equal what the package and its rows say."""

import re
from statistics import mean

import pytest

import certexplain as cx
from tests.book.project import ROOT

PAGE = (ROOT / "book/datasets.md").read_text()
GENERATED, PUBLISHED = (
    re.findall(r"^\| `([\w-]+)` \| (\d.*) \| [^|]+ \|$", part, re.MULTILINE)
    for part in PAGE.split("## Published datasets")
)


def test_the_datasets_page_lists_every_dataset():
    assert {name for name, _ in GENERATED + PUBLISHED} == set(cx.datasets.names())


@pytest.mark.parametrize(("name", "typed"), GENERATED + PUBLISHED)
def test_the_datasets_page_describes_each_dataset(name, typed, request):
    pytest.importorskip("rdkit")
    if name in dict(PUBLISHED):
        request.getfixturevalue("published_data")
    data = cx.datasets.load(name)
    graphs = data.train + data.val + data.test
    means = mean(g.num_nodes for g in graphs), mean(g.num_edges / 2 for g in graphs)
    figures = [len(graphs), sum(int(g.y) for g in graphs), *(round(m, 1) for m in means), data.k]
    assert [float(cell.replace(",", "")) for cell in typed.split("|")] == figures


def headline_figures():
    runs = cx.benchmark.results("xgnncert").query(
        "dataset == 'benzene' and audit and voting and T == 70"
    )
    paper = cx.benchmark.published("xgnncert").query(
        "dataset == 'benzene' and T == 70 and model == 'gcn' and source in ('Table 1', 'Table 2')"
    )
    ours = runs.groupby("metric").value.mean()
    theirs = paper.query("explainer not in ('refine', 'gsat')").set_index("metric").value
    edge_free = runs.query("metric == 'audit_accuracy' and control == 'edge-free model'").value
    yield f"On Benzene, {ours.same_without_edges:.1%} of its labels"
    yield (
        f"{ours.accuracy:.2f} (paper {theirs.accuracy:.2f}; "
        f"a model without edges {edge_free.mean():.2f})"
    )
    yield (
        f"{ours.explanation_accuracy:.2f}, or {ours.explanation_accuracy_if_right:.2f} where its "
        f"label is right (paper {theirs.explanation_accuracy:.2f}; "
        f"random edges {ours.chance_accuracy:.2f})"
    )
    exact = cx.benchmark.results("exact").query("metric == 'ratio_to_theorem' and threat != 'any'")
    yield f"{exact.value.item():.1f} times the theorem's"

    speed = cx.benchmark.results("speed").query("device == 'cpu' and feature == 'certify'")
    seconds = speed.query("model == 'gcn' and variant == 'ours' and size == 1000").seconds.item()
    targets = cx.benchmark.results("speed_targets").query("device == 'cpu'").set_index("target")
    gain = targets.measured["certify gcn, speed-up over baseline"]
    yield f"{seconds:.2f} ms, {gain:.0f} times as fast"
    million = targets.measured.filter(regex="FastDnX on a million.*seconds")
    yield f"{million.min():.0f} to {million.max():.0f} s for 10,000 nodes"


def test_the_readme_repeats_the_rows():
    readme = " ".join((ROOT / "README.md").read_text().split())
    assert [figure for figure in headline_figures() if figure not in readme] == []

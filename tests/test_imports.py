"""Imports run one way, in the order of the table in CONTRIBUTING.md."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "certexplain"
FILES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imported(node):
    """The modules of ours that `node` imports when it runs, inside functions too."""
    if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "certexplain":
        source = node.module.partition(".")[2]
        names = (f"{source}.{alias.name}".lstrip(".") for alias in node.names)
        return {name if name in FILES else source for name in names}
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return set()
    return set().union(*map(imported, ast.iter_child_nodes(node)))


IMPORTS = {name: imported(ast.parse(path.read_text())) for name, path in FILES.items()}


def test_no_module_imports_itself_by_way_of_others():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(FILES)


def test_each_part_imports_only_those_listed_before_it():
    cells = re.findall(r"^\| (`[^|]+) \|", (ROOT / "CONTRIBUTING.md").read_text(), re.MULTILINE)
    order = re.findall(r"`(\w+)`", " ".join(cells))

    def place(module):
        return order.index(module.partition(".")[0])

    assert [(a, b) for a, used in IMPORTS.items() for b in used if place(b) > place(a)] == []

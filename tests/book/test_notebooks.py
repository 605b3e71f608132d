"""The committed notebooks match their sources, and are fit to publish."""

import re

import pytest

from tests.book.project import CHAPTERS, ROOT, name_of, parameter_cells

jupytext = pytest.importorskip("jupytext")
toc = pytest.importorskip("sphinx_external_toc.parsing")

# Either half of a pair is enough to be listed, so a missing half fails.
PAIRS = sorted(
    {
        path.with_suffix(".py")
        for folder in ("book", "benchmarks")
        for path in (ROOT / folder).rglob("*.*")
        if ".ipynb_checkpoints" not in path.parts
        and (path.suffix == ".ipynb" or (path.suffix == ".py" and "# %%" in path.read_text()))
    }
)
ABSOLUTE_PATH = re.compile(r"(?<![\w./<)\]-])/[\w.-]+/[\w.-]+|\b[A-Z]:\\\w")


@pytest.fixture(params=CHAPTERS, ids=name_of)
def chapter(request):
    return jupytext.read(request.param.with_suffix(".ipynb"))


def contents(path):
    def settings(cell):
        return {key: cell.metadata.get(key) for key in ("tags", "other", "mystnb")}

    return [(cell.cell_type, cell.source, settings(cell)) for cell in jupytext.read(path).cells]


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.parametrize("source", PAIRS, ids=name_of)
def test_notebook_equals_its_source(source):
    advice = f"Run: python scripts/build_notebooks.py {name_of(source)}.py"
    assert contents(source.with_suffix(".ipynb")) == contents(source), advice


def test_every_page_is_in_the_table_of_contents():
    pages = {name_of(path) for path in [*CHAPTERS, *(ROOT / "book").glob("*.md")]}
    assert pages - set(toc.parse_toc_yaml(ROOT / "_toc.yml")) == set()


def test_chapter_ran_from_top_to_bottom(chapter):
    counts = [cell.execution_count for cell in code_cells(chapter)]
    assert counts == list(range(1, len(counts) + 1))


def test_chapter_shows_no_warning_error_or_absolute_path(chapter):
    for cell in code_cells(chapter):
        for output in cell.outputs:
            assert output.output_type != "error" and output.get("name") != "stderr", output
            texts = [v for kind, v in output.get("data", {}).items() if kind.startswith("text/")]
            assert not ABSOLUTE_PATH.findall(" ".join([output.get("text", ""), *texts])), output


def test_every_figure_has_alt_text(chapter):
    for cell in code_cells(chapter):
        if any(kind.startswith("image/") for o in cell.outputs for kind in o.get("data", {})):
            assert cell.metadata.get("mystnb", {}).get("image", {}).get("alt"), cell.source


def test_a_method_chapter_ends_with_a_sweep_and_a_folded_solution(chapter):
    text = "\n".join(cell.source for cell in chapter.cells)
    if not text.startswith(("# Certify a file", "# Your own model")):
        assert re.search(r"## A sweep to try.*```bash.*## Exercise", text, re.DOTALL)
        assert chapter.cells[-1].metadata.mystnb.code_prompt_show == "Show the solution"


def test_chapter_has_one_parameters_cell_that_names_another_setting(chapter):
    [cell] = parameter_cells(chapter)
    defaults, other = {}, cell.metadata["other"]
    exec(cell.source, {}, defaults)
    assert set(other) <= set(defaults), "papermill only warns of an unknown parameter"
    assert defaults | other != defaults

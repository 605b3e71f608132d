"""Running one notebook with one set of parameters, under papermill or in plain Python."""

import contextlib
import gc
import io
import json
import sys
import tempfile
import threading
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from certexplain.benchmark.environment import environment
from certexplain.benchmark.rows import Record, summary_of
from certexplain.benchmark.run import Run, refuse_unknown

# A dask worker has many threads by default, and runs in one process share torch's random state.
_ONE_RUN_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Notebook:
    """A notebook's name and text. It travels to workers, which so need no shared disk."""

    name: str
    text: str

    def code(self, parameters: dict[str, Any]) -> list[str]:
        """The code cells, with the parameters injected where papermill puts them."""
        cells = [cell for cell in json.loads(self.text)["cells"] if cell["cell_type"] == "code"]
        tagged = [i for i, c in enumerate(cells) if "parameters" in c["metadata"].get("tags", ())]
        if not tagged:
            raise ValueError(f"The notebook {self.name} has no cell tagged 'parameters'.")
        code = ["".join(cell["source"]) for cell in cells]
        code.insert(
            tagged[0] + 1, f"globals().update(__import__('json').loads({json.dumps(parameters)!r}))"
        )
        return code

    def checked(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Run only as far as the notebook's `Run`, and return every parameter's value."""
        code = self.code(parameters)
        last = next((i for i, cell in enumerate(code) if "Run(" in cell), -1)
        complete = _run_in(_execute(code[: last + 1], {})).parameters
        refuse_unknown(parameters, complete)
        return complete


def attempt(notebook: Notebook, parameters: dict[str, Any], engine: str) -> Record:
    """Run the whole notebook. An error becomes a failed record."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "record.json")
            last = f"from {__name__} import hand_back\nhand_back(globals(), {str(file)!r})"
            ENGINES[engine](notebook, parameters, last)
            record = Record.from_line(file.read_bytes(), "The notebook's record")
        record.parameters = parameters
        return record
    except (Exception, SystemExit) as error:
        print(f"{notebook.name} failed with {parameters}:", file=sys.stderr)
        traceback.print_exc()
        return failure(parameters, error)


def failure(parameters: dict[str, Any], error: BaseException) -> Record:
    # Papermill wraps the notebook's error. Dask names the dead worker's address.
    kind, message = getattr(error, "ename", type(error).__name__), getattr(error, "evalue", error)
    return Record(parameters, environment(torch.device("cpu")), error=summary_of(kind, message))


def hand_back(namespace: dict[str, Any], file: str) -> None:
    Path(file).write_text(_run_in(namespace).to_record().to_line())


def _under_papermill(notebook: Notebook, parameters: dict[str, Any], last: str) -> None:
    import nbformat
    import papermill

    node = nbformat.reads(notebook.text, as_version=4)
    node.cells.append(nbformat.v4.new_code_cell(last))
    papermill.execute_notebook(node, None, parameters, kernel_name="python3", progress_bar=False)


def _in_plain_python(notebook: Notebook, parameters: dict[str, Any], last: str) -> None:
    namespace: dict[str, Any] = {}
    try:
        _execute([*notebook.code(parameters), last], namespace)
    finally:  # the process lives on, so give back what this run held
        namespace.clear()
        if torch.cuda.is_initialized():
            gc.collect()
            torch.cuda.empty_cache()


ENGINES = {"papermill": _under_papermill, "plain": _in_plain_python}


def _execute(code: list[str], namespace: dict[str, Any]) -> dict[str, Any]:
    namespace["__name__"] = "__main__"
    with _ONE_RUN_AT_A_TIME, contextlib.redirect_stdout(io.StringIO()):
        for number, cell in enumerate(code, 1):
            exec(compile(cell, f"<code cell {number}>", "exec"), namespace)
    return namespace


def _run_in(namespace: dict[str, Any]) -> Run:
    for value in namespace.values():
        if isinstance(value, Run):
            return value
    raise ValueError("A benchmark notebook needs `run = cx.benchmark.Run(globals(), ...)`.")

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import torch

from certexplain.benchmark import failures, read_grid, results, sweep, workers
from certexplain.benchmark.__main__ import main


def started():
    return Path("started.log").read_text().splitlines()


def eventually(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def waiting_process():
    eventually(Path("pid").exists)
    Path("go").touch()
    return psutil.Process(int(Path("pid").read_text()))


def test_a_grid_expands_with_defaults_and_without_repeats(grid):
    _, runs = read_grid(
        grid("parameters: {size: [1, 2]}\nvary: [{}, {loud: true}, {size: [2, 3]}]")
    )
    pairs = [(run["size"], run["loud"]) for run in runs]
    assert pairs == [(1, False), (2, False), (1, True), (2, True), (3, False)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parameters: {sise: 2}", "Did you mean 'size'"),
        ("parameters: {size: [1, 0]}", "size must be a whole number from 1 to 8, not 0"),
        ("parameters: {size: true}", "size must be a whole number"),
        ("parameters: {loud: 'false'}", "loud must be True or False"),
        ("parameters: {trouble: some}", "trouble must be one of"),
        ("parameters: {scorer: 'math:nothing'}", "Cannot find the scorer"),
        ("parameters: {size: []}", "size has no values"),
        ("parameters: {size: 1, size: 2}", "size is given twice"),
        ("paramters: {size: 1}", "Did you mean 'parameters'"),
        ("vary: {size: 1}", "a list of mappings"),
        ("parameters: {size: [1", "bad.yaml"),
    ],
)
def test_a_bad_grid_fails_before_any_work(grid, text, message):
    with pytest.raises(ValueError, match=message):
        sweep(grid(""), grid(text, "bad.yaml"), engine="plain")
    assert not Path("started.log").exists()


def test_a_failure_is_recorded_and_only_it_is_retried(grid, capsys):
    command = ["run", grid("parameters: {trouble: [raise, none]}"), "--engine", "plain"]
    assert main(command) == main(command) == 1
    assert "1 skipped" in capsys.readouterr().out
    assert started() == ["1 raise", "1 none", "1 raise"]
    assert failures("toy", "results").error.tolist() == ["RuntimeError: No luck in data.csv"]
    assert results("toy", "results").value.tolist() == [2]


def test_a_sweep_resumes_from_another_folder_and_merges_back(grid):
    sweep(grid(""), engine="plain")
    larger = grid("parameters: {size: [1, 4], scorer: [double, 'math:sqrt']}")
    assert set(sweep(larger, engine="plain", dry_run=True).status) == {"skipped", "pending"}
    sweep(larger, engine="plain", out="new/rows", skip=["results"])
    assert main(["merge", "new/rows", "results"]) == 0
    assert len(started()) == 4
    assert sorted(results("toy", "results").value) == [1, 2, 2, 8]


def test_both_engines_give_the_same_rows(grid):
    pytest.importorskip("papermill")
    tables = []
    for engine in ("papermill", "plain"):
        sweep(grid("parameters: {size: 3, loud: true}"), engine=engine, out=engine)
        tables.append(results("toy", engine).drop(columns=["run_seconds", "threads"]))
    assert tables[0].equals(tables[1]) and tables[0].value.tolist() == [6]


def test_papermill_alone_refuses_a_misspelt_name(grid):
    papermill = pytest.importorskip("papermill")
    with pytest.raises(papermill.PapermillExecutionError, match="Did you mean 'size'"):
        papermill.execute_notebook("toy.ipynb", None, {"sise": 2}, progress_bar=False)
    assert not Path("started.log").exists()


def test_a_killed_sweep_loses_and_repeats_nothing(grid, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    file = grid("parameters: {trouble: [crash, none, wait]}")
    command = [sys.executable, "-m", "certexplain.benchmark", "run", file]
    with subprocess.Popen([*command, "--engine", "plain", "--workers", "1"]) as process:
        try:
            worker = waiting_process()
        finally:
            process.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert failures("toy", "results").error.str.startswith("BrokenProcessPool").tolist() == [True]
    resumed = sweep(grid("parameters: {trouble: [none, wait]}"), engine="plain")
    assert resumed.status.tolist() == ["skipped", "done"]


def test_a_loopback_cluster_survives_a_killed_worker(grid, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    notebook, runs = read_grid(grid("vary: [{trouble: wait}, {size: [2, 3, 4]}]"))
    jobs = [(notebook, run, "plain") for run in runs]
    settings = [{"CUDA_VISIBLE_DEVICES": name} for name in "67"]

    def kill():
        worker = waiting_process()
        sockets = psutil.Process().net_connections() + worker.net_connections()
        worker.send_signal(signal.SIGKILL)
        return {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN}

    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill)
        figures = [record.figures[0] for _, record in workers.on_dask(jobs, None, settings)]
    assert killing.result() == {"127.0.0.1"}
    assert sorted(figure["value"] for figure in figures) == [2, 4, 6, 8]
    assert {figure["gpu"] for figure in figures} <= {"6", "7"}
    assert started().count("1 wait") == 2
    assert "MKL_NUM_THREADS" not in os.environ  # dask's nannies set it in their parent


def test_a_scheduler_address_is_used(grid):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as c:
        file = grid("parameters: {trouble: [none, raise]}")
        report = sweep(file, engine="plain", scheduler=c.scheduler_address)
        assert c.scheduler.n_tasks == 2
    assert report.status.tolist() == ["done", "failed"]


def test_a_worker_with_many_threads_keeps_each_run_seeded(grid):
    distributed = pytest.importorskip("distributed")
    draw = "__import__('torch').manual_seed(size); time.sleep(0.1); "
    draw += "run.record('score', __import__('torch').rand(()), n=1)  # "
    notebook = Path("toy.ipynb")
    notebook.write_text(notebook.read_text().replace("run.record(", draw))
    file = grid("parameters: {size: [1, 2, 3, 4]}")
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=4, processes=False, **local) as c:
        sweep(file, engine="plain", scheduler=c.scheduler_address)
    expected = [float(torch.rand((), generator=torch.manual_seed(size))) for size in (1, 2, 3, 4)]
    assert results("toy", "results").value.tolist() == pytest.approx(expected, abs=1e-5)


def test_each_worker_gets_one_gpu_and_shares_only_when_asked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    shared = workers.worker_settings(3, share_gpus=True)
    assert [settings["CUDA_VISIBLE_DEVICES"] for settings in shared] == ["4", "6", "4"]
    with pytest.raises(ValueError, match="3 workers need 3 GPUs"):
        workers.worker_settings(3, share_gpus=False)

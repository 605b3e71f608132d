"""Where runs happen: in local processes, or on a dask cluster. Records come back as they finish."""

import logging
import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import torch

from certexplain.benchmark.notebooks import Notebook, attempt, failure
from certexplain.benchmark.rows import Record

Job = tuple[Notebook, dict[str, Any], str]  # the arguments of `attempt`
Finished = Iterator[tuple[Job, Record]]


def worker_settings(count: int, share_gpus: bool) -> list[dict[str, str]]:
    """Each local worker's environment: its share of the cores, and one GPU if there are any."""
    threads = str(max(1, torch.get_num_threads() // count))
    cores = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads)
    found = torch.cuda.device_count()
    if not found:
        return [cores] * count
    if count > found and not share_gpus:
        raise ValueError(
            f"{count} workers need {count} GPUs, and there are {found}. Pass share_gpus "
            "(--share-gpus), or set CUDA_VISIBLE_DEVICES to nothing to work on the CPU."
        )
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(found)))).split(",")
    return [cores | {"CUDA_VISIBLE_DEVICES": gpus[i % found]} for i in range(count)]


def in_processes(jobs: list[Job], settings: list[dict[str, str]]) -> Finished:
    """Each worker is a pool of one, so a crash fails only the run that caused it."""
    waiting = deque(jobs)
    running: dict[Future[Record], tuple[Job, int]] = {}
    spawn = multiprocessing.get_context("spawn")  # CUDA does not survive a fork

    def new_pool(worker: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, spawn, _prepare, (settings[worker],))

    def feed(worker: int) -> None:
        if waiting:
            job = waiting.popleft()
            running[pools[worker].submit(attempt, *job)] = job, worker

    pools = [new_pool(worker) for worker in range(len(settings))]
    try:
        for worker in range(len(pools)):
            feed(worker)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, worker = running.pop(future)
                error = future.exception()
                record = failure(job[1], error) if error else future.result()
                if record.error:  # the process is dead, or its CUDA context may be
                    pools[worker].shutdown(wait=False)
                    pools[worker] = new_pool(worker)
                yield job, record
                feed(worker)
    finally:
        for pool in pools:
            pool.shutdown(wait=not running)


def on_dask(jobs: list[Job], scheduler: str | None, settings: list[dict[str, str]]) -> Finished:
    """Use the scheduler at an address, or else start a cluster that listens on loopback only."""
    from distributed import Client, Nanny, Scheduler, SpecCluster, as_completed

    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(patch.dict(os.environ))  # nannies write their thread limits to it
            local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
            options = local | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.WARNING}
            workers = {
                i: {"cls": Nanny, "options": options | {"env": env}}
                for i, env in enumerate(settings)
            }
            head = {"cls": Scheduler, "options": local | {"port": 0}}
            cluster = SpecCluster(workers, head, silence_logs=logging.WARNING)
            scheduler = stack.enter_context(cluster).scheduler_address
        client = stack.enter_context(Client(scheduler, set_as_default=False))
        futures = {client.submit(attempt, *job, pure=False): job for job in jobs}
        for future in as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            try:
                record = future.result()
            except Exception as error:  # the run killed every worker that tried it
                record = failure(job[1], error)
            future.release()  # or dask would compute it again when its worker dies
            yield job, record


def _prepare(settings: dict[str, str]) -> None:
    from threadpoolctl import threadpool_limits

    os.environ.update(settings | {"TQDM_DISABLE": "1", "MPLBACKEND": "Agg"})
    threads = int(settings["OMP_NUM_THREADS"])
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed sweep must not leave workers holding the GPU."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

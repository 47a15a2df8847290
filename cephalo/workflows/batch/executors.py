"""Run jobs in local processes or on a Dask cluster, yielding each as it ends."""

import logging
import os
import queue
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from cephalo.core.errors import CephaloError, Notice
from cephalo.core.packages import advising_on_packages
from cephalo.core.threads import cores
from cephalo.workflows.batch.job import Job
from cephalo.workflows.batch.worker import CRASHED, Worker, run_alone

Outcomes = Generator[tuple[Job, Notice | None], None, None]
_GIB_A_WORKER = 4


def default_workers() -> int:
    """One for each core that has the memory for a large scan."""
    try:
        gib = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    except (AttributeError, ValueError, OSError):  # Windows does not say.
        gib = 8
    return max(1, min(cores(), round(gib / _GIB_A_WORKER)))


def locally(jobs: Sequence[Job], workers: int | None) -> Outcomes:
    count = max(1, min(workers or default_workers(), len(jobs)))
    team = [Worker(threads=max(1, cores() // count)) for _ in range(count)]
    idle: queue.Queue[Worker] = queue.Queue()
    for worker in team:
        idle.put(worker)

    def work(job: Job) -> tuple[Job, Notice | None]:
        worker = idle.get()
        try:
            return job, worker.run(job)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(count)
    try:
        for future in as_completed([pool.submit(work, job) for job in jobs]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in team:
            worker.close()


def on_cluster(jobs: Sequence[Job], address: str) -> Outcomes:
    with advising_on_packages("dask"):
        import distributed
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise _no_cluster(address) from error
    with client:
        if not client.nthreads():
            print(f"The cluster at {address} has no worker yet; waiting for one.", flush=True)
        futures = {client.submit(run_alone, job, pure=False): job for job in jobs}
        for future in distributed.as_completed(futures, loop=client.loop):
            if future.status == "cancelled":
                raise _no_cluster(address)
            try:
                yield futures[future], future.result()
            except distributed.KilledWorker:
                yield futures[future], CRASHED
            except Exception as error:  # Whatever another machine raised.
                raise _no_cluster(address) from error


def _no_cluster(address: str) -> CephaloError:
    return CephaloError(
        "no-cluster",
        f"The Dask cluster at {address} does not answer or cannot run the cases; check the "
        "address, and that its machines have this version of Cephalo.",
    )

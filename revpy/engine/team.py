"""The cores, and under mpirun the ranks, that chains are spread over. Where a job runs never changes its result."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np

from revpy.errors import RevError, located
from revpy.kernels.crew import available_cores

T = TypeVar("T")
_SECONDS_WORTH_A_THREAD = 3e-4
_LAUNCHER_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


@cache
def world() -> Any:
    """MPI's communicator if this process is one of several ranks, else None."""
    sizes = [os.environ.get(name, "1") for name in _LAUNCHER_SIZES]
    if "PMIX_RANK" in os.environ:
        sizes.append(os.environ.get("SLURM_STEP_NUM_TASKS", "1"))
    if set(sizes) == {"1"}:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise RevError(
            f"running on several ranks needs mpi4py, from the extra 'mpi', and an MPI library ({error})"
        ) from None
    if MPI.COMM_WORLD.size == 1:
        raise RevError(
            "mpi4py sees one rank where the launcher started several: the two belong to different MPI libraries"
        )
    return MPI.COMM_WORLD


class Team:
    """Every rank runs the whole script, so all of them make each call here. Rank 0 leads: it alone touches files."""

    def __init__(self, cores: int = 0, ranks: Any = None) -> None:
        """With `cores` of 0, a lone process takes all that it may, and a rank takes one."""
        self._ranks = ranks
        self.rank: int = ranks.rank if ranks else 0
        self.size: int = ranks.size if ranks else 1
        self.cores = cores or (1 if ranks else available_cores())
        self._pool = ThreadPoolExecutor(self.cores)
        self._last_seconds = np.inf

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def owns(self, job: int) -> bool:
        return job % self.size == self.rank

    def map(self, function: Callable[[int], T], count: int) -> list[T]:
        """The results of jobs 0 to count - 1, on every rank."""
        shares = self.everyone(lambda: self._map_own(function, range(self.rank, count, self.size)))
        return [shares[job % self.size][job // self.size] for job in range(count)]

    def _map_own(self, function: Callable[[int], T], jobs: Sequence[int]) -> list[T]:
        started = time.perf_counter()
        if min(self.cores, len(jobs)) > 1 and self._last_seconds > _SECONDS_WORTH_A_THREAD:
            futures = [self._pool.submit(function, job) for job in jobs]
            for future in futures:
                future.exception()  # no job may still be running when another's error is raised
            results = [future.result() for future in futures]
        else:
            results = [function(job) for job in jobs]
        self._last_seconds = time.perf_counter() - started
        return results

    def everyone(self, function: Callable[[], T]) -> list[T]:
        """Each rank's result, on every rank. An error on one is raised on all."""
        if self._ranks is None:
            return [function()]
        try:
            outcome: tuple[Any, Any] = function(), None
        except Exception as error:
            problem = located(error, None)
            outcome = None, (problem.message, problem.position)
        outcomes = self._ranks.allgather(outcome)
        for _, failure in outcomes:
            if failure:
                raise RevError(*failure)
        return [result for result, _ in outcomes]

    def lead(self, function: Callable[[], T]) -> T:
        """The leader's result, on every rank."""
        result: Any = self.everyone(lambda: function() if self.leads else None)[0]
        return result  # type: ignore[no-any-return]

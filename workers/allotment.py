"""How much of the machine this process was given, by a batch scheduler or a container."""

import math
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
_MEMORY_PER_COMPILER = 1 << 30


def in_batch_job() -> bool:
    return "SLURM_JOB_ID" in os.environ or "PBS_JOBID" in os.environ


def shares_its_node() -> bool:
    """With other batch jobs, perhaps."""
    return in_batch_job() and (_scheduled_cores() or 0) < (os.cpu_count() or 1)


def cores() -> int:
    return min([len(os.sched_getaffinity(0)), *_core_limits()])


def memory() -> int | None:
    """In bytes. None if only the machine limits it."""
    limits = [int(words[0]) for words in _cgroup_settings("memory", "memory.max") if words[0].isdigit()]
    limits += [int(words[0]) for words in _cgroup_settings("memory", "memory.limit_in_bytes")]
    per_core = _number("SLURM_MEM_PER_CPU") * (_number("SLURM_CPUS_ON_NODE") or 1)
    if megabytes := _number("SLURM_MEM_PER_NODE") or per_core:
        limits.append(megabytes << 20)
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min((limit for limit in limits if limit < installed), default=None)


def compilers(wanted: int | None = None) -> int:
    """How many a build runs at once. One configuration serves nodes of all sizes, so `wanted` yields to a limit."""
    fitting = [max(given // _MEMORY_PER_COMPILER, 1)] if (given := memory()) else []
    bound = [cores()] if in_batch_job() or not wanted else _core_limits()
    return min([*filter(None, [wanted]), *bound, *fitting])


@contextmanager
def on_own_cores() -> Iterator[None]:
    """What this thread starts meanwhile sees only as many cores as were given, as `nproc`, Ninja and OpenMP count.

    They are chosen at random, since all the workers of a node would otherwise choose the same.
    """
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, random.sample(sorted(allowed), cores()))
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _core_limits() -> list[int]:
    """Those that the affinity need not show: not every site binds a job to its cores."""
    first_version = zip(*(_cgroup_settings("cpu", f"cpu.cfs_{name}_us") for name in ("quota", "period")), strict=False)
    quotas = [*_cgroup_settings("cpu", "cpu.max"), *(quota + period for quota, period in first_version)]
    limits = [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()]
    return [*limits, *filter(None, [_scheduled_cores()])]


def _scheduled_cores() -> int | None:
    pbs = ("PBS_NUM_PPN", "NCPUS") if "PBS_JOBID" in os.environ else ()
    return next(filter(None, map(_number, ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", *pbs))), None)


def _number(variable: str) -> int:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isdecimal() else 0


def _cgroup_settings(controller: str, name: str) -> list[list[str]]:
    """The words of that file in this process's cgroup, and in each above it: Slurm limits the job, not its task."""
    found = []
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError):
                    found.append((CGROUPS / (controller if controllers else "") / group / name).read_text().split())
    return found

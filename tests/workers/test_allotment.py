"""The cores and memory that a scheduler or a container gives."""

import os

import pytest

from app.config import Limits
from app.errors import MachineError
from app.model.submission import Submission
from workers import allotment
from workers.context import TaskContext
from workers.run.executor import Executor
from workers.run.toolchain import Toolchain

GB = 1 << 30
SLURM, PBS = {"SLURM_JOB_ID": "7"}, {"PBS_JOBID": "7.server"}


@pytest.fixture
def given(monkeypatch, tmp_path):
    """On a machine of 64 cores and 256 GB."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 256, "SC_PAGE_SIZE": GB}.get)
    monkeypatch.setattr(allotment, "CGROUPS", tmp_path)
    monkeypatch.setattr(allotment, "MEMBERSHIP", tmp_path / "membership")
    allotment.MEMBERSHIP.write_text("4:memory:/job/task\n2:cpu,cpuacct:/job/task\n0::/job/task\n")

    def give(settings):
        for name, value in settings.items():
            if name.isupper():
                monkeypatch.setenv(name, value)
            else:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(f"{value}\n")

    return give


@pytest.mark.parametrize(
    ("settings", "cores", "memory", "compilers", "of_100_wanted"),
    [
        ({"NCPUS": "2", "job/cpu.max": "max 100000", "job/memory.max": "max"}, 64, None, 64, 100),
        (SLURM | {"SLURM_CPUS_ON_NODE": "8", "SLURM_MEM_PER_NODE": "0"}, 8, None, 8, 8),
        (SLURM | {"SLURM_CPUS_ON_NODE": "8", "SLURM_CPUS_PER_TASK": " 4\r"}, 4, None, 4, 4),
        (SLURM | {"SLURM_CPUS_ON_NODE": "8", "SLURM_MEM_PER_CPU": "512"}, 8, 4 * GB, 4, 4),
        (SLURM | {"SLURM_CPUS_ON_NODE": "many", "SLURM_MEM_PER_NODE": "512"}, 64, GB // 2, 1, 1),
        (PBS | {"NCPUS": "6"}, 6, None, 6, 6),
        (PBS | {"PBS_NUM_PPN": "200"}, 64, None, 64, 64),
        ({"job/cpu.max": "250000 100000", "job/task/cpu.max": "max 100000"}, 3, None, 3, 3),
        ({"job/memory.max": 8 * GB, "job/task/memory.max": 16 * GB}, 64, 8 * GB, 8, 8),
        ({"cpu/cpu.cfs_quota_us": 200, "cpu/cpu.cfs_period_us": 100}, 2, None, 2, 2),
        ({"memory/job/memory.limit_in_bytes": 2 * GB, "memory/memory.limit_in_bytes": 1 << 62}, 64, 2 * GB, 2, 2),
    ],
)
def test_the_tightest_limit_holds(given, settings, cores, memory, compilers, of_100_wanted):
    given(settings)
    assert (allotment.cores(), allotment.memory()) == (cores, memory)
    assert (allotment.compilers(), allotment.compilers(100)) == (compilers, of_100_wanted)


def test_a_reproducer_keeps_to_what_the_batch_job_was_given(host, monkeypatch, tmp_path):
    def run(command):
        executor = Executor(Submission(command=command).spec, {}, host, Limits(), TaskContext())
        return executor.run(Toolchain(tmp_path, False)).outcome

    own = os.sched_getaffinity(0)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "40")
    assert run("nproc").output == "1\n"
    assert os.sched_getaffinity(0) == own
    with pytest.raises(MachineError, match="more than this worker's 40 MB"):
        run("head -c 300M /dev/zero | tail -c 300M | sleep 600")

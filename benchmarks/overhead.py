"""The service's own time and memory, on a real git history of 100,000 commits whose builds cost next to nothing."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from app.jobs.service import Service
from app.model.result import JobResult
from app.queue import leases
from app.settings import load_settings
from tests.support.inline import InlineNode
from tests.support.projects import BAD, GOOD, make_history
from workers.packages.host import Host

LENGTH, CULPRIT = 100_000, 61_803


def planning(good: str) -> None:
    """The whole transaction: it loads the job, records the evidence, plans, and inserts the work."""
    service = Service(load_settings())
    service.db.migrate()
    node, seconds = InlineNode(service, Host.prepare(service.settings, print)), []
    node.submit(good=good, bad="main")
    while work := node.claim():
        outcome = node.perform(work)
        start = time.perf_counter()
        leases.report(service, work.lease, *outcome)
        seconds.append(time.perf_counter() - start)
    node.retire()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"Planning {len(seconds)} steps: median {median(seconds):.3f} s, longest {max(seconds):.3f} s.")
    print(f"The process that did all of the job's work: at most {peak:.0f} MB.")


def between_steps(good: str, culprit: str) -> None:
    command = [sys.executable, "-m", "culprit", "run", "--good", good, "--bad", "main", "--command", "tool", "--json"]
    job = JobResult.model_validate_json(subprocess.run(command, capture_output=True, check=True).stdout)
    assert job.conclusion.commit == culprit
    whole, working = (job.finished_at - job.created_at).total_seconds(), sum(step.seconds or 0 for step in job.steps)
    count = len(job.steps)
    print(f"`culprit run`, {count} steps: {whole / count:.2f} s each, {(whole - working) / count:.2f} s of it between.")


def generate(folder: Path) -> tuple[str, str]:
    commits = make_history(folder, [GOOD] * CULPRIT + [BAD] * (LENGTH - CULPRIT)).commits
    return commits[0], commits[CULPRIT]


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as apart:  # its memory is not the service's
        folder = Path(name)
        for variable in [key for key in os.environ if key.startswith("CULPRIT_") and key != "CULPRIT_CACHE"]:
            del os.environ[variable]
        (folder / "culprit.toml").write_text('toolkits = []\n[projects.llvm]\nrepo = "repo"\nrelease_channel = ""\n')
        good, culprit = apart.submit(generate, folder / "repo").result()
        os.environ.update(CULPRIT_CONFIG=f"{name}/culprit.toml", CULPRIT_HOME=f"{name}/first")
        planning(good)
        os.environ.update(CULPRIT_HOME=f"{name}/second")
        between_steps(good, culprit)


if __name__ == "__main__":
    main()

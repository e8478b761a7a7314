"""Histories that start from Debian's source of an LLVM release, and a bisection that must find their planted fault."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from app.model.result import JobResult
from app.settings import load_settings
from culprit.showing import show_result
from examples.history import History
from workers.context import TaskContext
from workers.packages.debian import Debian

SUITES = {13: "bookworm", 15: "bookworm", 19: "bookworm", 21: "sid", 23: "sid"}


def imported(major: int) -> History:
    """The tag `start` is the release, without Debian's patches."""
    cache = load_settings().cache
    tree = cache / f"demo-llvm-{major}"
    if not History(tree).git("tag", "--list", "start"):
        print(f"Downloading Debian's source of LLVM {major} (up to 200 MB) into {tree}", flush=True)
        shutil.rmtree(tree, ignore_errors=True)
        version = Debian(cache, SUITES[major], TaskContext()).source(f"llvm-toolchain-{major}", tree)
        history = History(tree)
        # Straight into one pack: a mirror takes minutes to pack 170,000 loose files.
        history.git("-c", "core.bigFileThreshold=1", "-c", "pack.compression=1", "add", "--force", "--all")
        history.git("tag", "start", history.commit(f"Import LLVM {version}"))
    return History(tree)


def with_planted_fault(major: int, generate: Callable[[History], str]) -> Path:
    """`generate` adds the commits, and returns the faulty one."""
    history = imported(major)
    if not history.git("tag", "--list", "planted"):
        history.git("reset", "--quiet", "--hard", "start")
        history.commits = [history.git("rev-parse", "start")]
        history.git("tag", "planted", generate(history))
    return history.folder


def append(history: History, name: str, text: str, subject: str) -> None:
    history.commit(f"{subject} {Path(name).name}", {name: f"{(history.folder / name).read_text()}\n{text}\n"})


def bisect(tree: Path, job_file: Path) -> None:
    command = [sys.executable, "-m", "culprit", "run", "--repo", str(tree), "--good", "start", "--bad", "main"]
    done = subprocess.run([*command, str(job_file), "--json"], stdout=subprocess.PIPE, check=False)
    if done.returncode > 1:
        sys.exit(done.returncode)
    job = JobResult.model_validate_json(done.stdout)
    show_result(job)
    print("\n| Build | Seconds | CPU seconds | Cache hits | Cache misses |\n|---|---|---|---|---|")
    for step in job.steps:
        if step.cpu_seconds is not None:
            cells = (step.title, round(step.seconds), round(step.cpu_seconds), step.cache_hits, step.cache_misses)
            print("|", " | ".join(map(str, cells)), "|")
    planted = History(tree).git("rev-parse", "planted")
    if not job.conclusion or job.conclusion.commit != planted:
        sys.exit(f"That is wrong: the fault was planted in {planted}.")
    print(f"\nThat is the commit in which the fault was planted: {planted}")

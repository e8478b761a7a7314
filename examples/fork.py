"""Bisects a made-up fork of LLVM 19's real source, by building FileCheck: with Culprit, and with `git bisect run`."""

import os
import random
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.errors import CulpritError
from app.model.result import JobResult
from culprit.showing import show_result
from examples.debian_source import append, imported
from examples.history import History

MERGES, PER_MERGE = 4, 16
CONFLICTING, FAULTY = 36, 43  # both come with the third merge
LIBRARY, TOOL = "llvm/lib/FileCheck/FileCheck.cpp", "llvm/utils/FileCheck/FileCheck.cpp"
OVERVIEW = '/*Overview*/ ""'
COMMAND = "echo 'CHECK: a' > check.txt && echo a | FileCheck check.txt"
CULPRIT = [sys.executable, "-m", "culprit"]


def edit(history: History, name: str, old: str, new: str, subject: str) -> str:
    text = (history.folder / name).read_text()
    assert old in text
    return history.commit(subject, {name: text.replace(old, new, 1)})


def upstream_commit(history: History, number: int) -> None:
    if number == CONFLICTING:
        edit(history, TOOL, OVERVIEW, '/*Overview*/ "Checks text"', "Say in its help what FileCheck does")
    elif number == FAULTY:
        loop = "  if (Req.CommentPrefixes.empty())\n    for (const char *Prefix : DefaultCommentPrefixes)\n"
        check = (
            '  for (StringRef Prefix : DefaultCommentPrefixes)\n    assert(all_of(Prefix, isAlpha) && "Not a word");\n'
        )
        faulty = edit(history, LIBRARY, loop, check + loop, "Assert that FileCheck's default prefixes are words")
        history.git("tag", "--force", "planted-upstream", faulty)
    else:
        source = random.Random(number).choice(sorted((history.folder / "llvm/lib/Support").glob("*.cpp")))
        helper = f"unsigned demoHelper{number}() {{ return {number}; }}"
        append(history, str(source.relative_to(history.folder)), helper, "Add a helper to")


def merge_upstream(history: History) -> None:
    with suppress(subprocess.CalledProcessError):
        history.git("merge", "--quiet", "--no-ff", "--no-commit", "upstream")
    if history.git("ls-files", "--unmerged"):
        history.git("checkout", "--ours", TOOL)
        edit(history, TOOL, '"For GPUs"', '"Checks text, for GPUs"', "Merge upstream")
    else:
        history.git("commit", "--quiet", "--message", "Merge upstream")


def prepare() -> History:
    """The branch `fork` has two patches, from the tag `fork-start` on, and merges the branch `upstream`."""
    history = imported(19)
    if history.git("tag", "--list", "fork-end"):
        return history
    history.git("branch", "--force", "upstream", "start")
    history.git("checkout", "--quiet", "--force", "-B", "fork", "start")
    edit(history, LIBRARY, '{"COM", "RUN"}', '{"COM", "RUN", "GPU-NOTE"}', "Let GPU-NOTE start a comment")
    history.git("tag", "--force", "fork-start", edit(history, TOOL, OVERVIEW, '/*Overview*/ "For GPUs"', "Add help"))
    for merge in range(MERGES):
        history.git("checkout", "--quiet", "upstream")
        for number in range(merge * PER_MERGE, (merge + 1) * PER_MERGE):
            upstream_commit(history, number)
        history.git("checkout", "--quiet", "fork")
        merge_upstream(history)
        append(history, "llvm/docs/AMDGPUUsage.rst", f".. Note {merge}.", "Add a note to")
    history.git("tag", "fork-end")
    history.git("checkout", "--quiet", "main")
    return history


@contextmanager
def measured(name: str) -> Iterator[dict[str, str]]:
    """Gives an environment with an empty home: no mirror, no ccache and no stored build."""
    with tempfile.TemporaryDirectory() as home:
        started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        yield os.environ | {"CULPRIT_HOME": home}
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(f"{name} took {time.monotonic() - started:.0f} s, and {cpu:.0f} s of CPU.\n", flush=True)


def with_culprit(history: History) -> str | None:
    ends = ["--repo", str(history.folder), "--good", "fork-start", "--bad", "fork"]
    with measured("Culprit") as env:
        done = subprocess.run([*CULPRIT, "run", *ends, "--command", COMMAND, "--json"], env=env, stdout=subprocess.PIPE)
        job = JobResult.model_validate_json(done.stdout)
        show_result(job)
        print(f"With its trial revert, it made {sum(step.cpu_seconds is not None for step in job.steps)} builds.")
    return job.conclusion and job.conclusion.commit


def with_git_bisect(history: History) -> None:
    """Culprit builds each commit for it, so it has the same flags, workspace and ccache."""
    build = [*CULPRIT, "exec", "--repo", str(history.folder)]
    test = f'{shlex.join(build)} "$(git rev-parse BISECT_HEAD)" -- bash -c {shlex.quote(COMMAND)} || exit 1'
    history.git("bisect", "start", "--no-checkout", "fork", "fork-start")
    with measured("git bisect run") as env, tempfile.TemporaryDirectory() as folder:
        script = f"export GIT_DIR={shlex.quote(str(history.folder))}/.git; cd {shlex.quote(folder)}; {test}"
        env["PYTHONPATH"] = str(Path(__file__).parent.parent)
        subprocess.run(["git", "bisect", "run", "bash", "-c", script], cwd=history.folder, env=env, check=True)
        builds = sum(
            line.startswith(("git bisect good", "git bisect bad")) for line in history.git("bisect", "log").splitlines()
        )
        print(f"It made {builds} builds, and named {history.git('log', '-1', '--format=%h (%s)', 'refs/bisect/bad')}.")
    history.git("bisect", "reset")


def main() -> None:
    print(f"The source is real, but the fork is made up: it merges {MERGES} times {PER_MERGE} commits on LLVM 19.")
    history = prepare()
    found, planted = with_culprit(history), history.git("rev-parse", "planted-upstream")
    with_git_bisect(history)
    if found != planted:
        sys.exit(f"Culprit is wrong: the fault was planted in {planted}.")


if __name__ == "__main__":
    try:
        main()
    except CulpritError as error:
        sys.exit(f"error: {error}")

"""A job's progress, on standard error."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from app.model.result import OPEN_STATES, CommitVerdict, JobResult, WorkStep
from app.model.targets import Tree, root_of
from app.model.wording import shorten
from app.report.merges import entering
from app.report.sentences import commits_left, duration, first_build, suspicion
from culprit.terminal import COLOURS, ERRORS, plain, release_line, say

_SIGN_OF_LIFE_SECONDS = 30


@contextmanager
def activity() -> Iterator[Callable[[str], None]]:
    """Gives a function that shows what is going on: as a live line, or without a terminal twice a minute."""
    spinner, shown_at = Spinner("dots"), time.monotonic()

    def show(line: str) -> None:
        nonlocal shown_at
        spinner.update(text=plain(shorten(line, ERRORS.width - 3), "dim"))
        if line and not ERRORS.is_terminal and time.monotonic() - shown_at > _SIGN_OF_LIFE_SECONDS:
            shown_at = time.monotonic()
            say(f"  {line}")

    with Live(spinner if ERRORS.is_terminal else "", console=ERRORS, transient=True, redirect_stdout=False):
        yield show


def follow(results: Iterable[JobResult], *, with_verdicts: bool) -> JobResult:
    """Show a job's progress until it ends: a live line on a terminal, and plain lines."""
    said: set[object] = set()
    with activity() as show:
        for job in results:
            for key, line in chain(_news(job), _verdicts(job) if with_verdicts else ()):
                if key not in said:
                    said.add(key)
                    ERRORS.print(line)
            running = next((step for step in job.steps if step.state == "running"), None)
            show(" | ".join(filter(None, [commits_left(job.progress), _activity(running)])) if running else "")
    return job


def _news(job: JobResult) -> Iterable[tuple[object, Text]]:
    if job.wait and job.wait.kind != "retry":  # that shows as its step's note
        yield job.waiting_for, plain(f"Waiting for {job.waiting_for}")
    for step in job.steps:
        if step.kind == "resolve" and step.state == "running" and (step.seconds or 0) > 2:
            yield "resolve", plain("Updating the mirror of the repository (the first clone of LLVM is several GB)")
        if step.kind == "build" and step.state == "done":
            yield step.id, plain(_built(step), "yellow" if step.fault else "dim")
        elif step.state in ("pending", "failed") and step.fault and job.state != "failed":
            yield (step.id, step.note), plain(_activity(step), "dim" if step.fault == "conflict" else "yellow")


def _verdicts(job: JobResult) -> Iterable[tuple[object, Text]]:
    for note in job.trial.notes if job.trial else ():
        yield note, plain(note)
    for release in job.releases:
        yield (release.version, release.verdict), release_line(release)
    if job.explanation and not job.spec.only and job.state in OPEN_STATES:
        yield "pass", plain(job.explanation.summary)
    progress = job.progress
    if progress.failure:
        yield (
            progress.failure,
            plain(f"{'Bad means' if job.spec.bad_when else 'Learned the failure'}: {progress.failure}"),
        )
    if progress.first_build:
        yield "first build", plain(first_build(progress.first_build))
    if progress.suspect and job.state in OPEN_STATES:
        yield progress.suspect.commit, plain(f"{suspicion(progress.suspect)} The search goes on.", "bold")
    yield from _on_commits(job, progress.verdicts)
    for merge in progress.merges:
        yield ("merge", merge.commit), plain(entering(merge, job.spec.seeks_fix), "bold")
        yield from _on_commits(job, [v for v in merge.verdicts if v.position not in (0, merge.commits - 1)])


def _on_commits(job: JobResult, verdicts: Iterable[CommitVerdict]) -> Iterable[tuple[object, Text]]:
    progress = job.progress
    failed = (step.target for step in job.steps if step.fault in ("unbuildable", "conflict"))
    failed_here = {root_of(target) for target in failed if isinstance(target, Tree)}  # their steps have said so
    for found in (v for v in verdicts if v.verdict != "unbuildable" or v.commit not in failed_here):
        reason = f"  {shorten(found.reason, 120)}" if found.verdict in ("other", "unbuildable") else ""
        verdict = (f"{found.verdict:5}", COLOURS[found.verdict])
        yield (
            (found.commit, found.verdict),
            Text.assemble(f"{found.commit[:12]}  ", verdict, f"  {commits_left(progress)}", plain(reason)),
        )


def _activity(step: WorkStep) -> str:
    return f"{step.title}: {step.note}" if step.note else step.title


def _built(step: WorkStep) -> str:
    hits, compiles = step.cache_hits or 0, (step.cache_hits or 0) + (step.cache_misses or 0)
    if step.fault:
        return f"{step.target}  {step.note}"
    return f"{step.target}  built in {duration(step.seconds or 0)}, {hits} of {compiles} compiles cached"

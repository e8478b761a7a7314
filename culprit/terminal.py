"""Progress on standard error, results on standard output. Foreign text is never markup or escape codes."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from app.domain.evidence import subject_label
from app.domain.result import JobResult, ReleaseVerdict, WorkStep
from app.domain.wording import duration, evidence, heading

_COLOURS = {"good": "green", "bad": "red", "other": "yellow", "unbuildable": "yellow"}
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_OUTPUT_LINES = 12
_errors = Console(stderr=True, soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub("", text), style)


def say(line: str) -> None:
    _errors.print(plain(line.rstrip()))


def complain(message: str) -> None:
    _errors.print(Text.assemble(("error: ", "bold red"), plain(message)))


def follow(results: Iterable[JobResult]) -> JobResult:
    """Show a job's progress until it ends: a live line on a terminal, and plain lines everywhere."""
    said: set[object] = set()
    spinner = Spinner("dots")
    with Live(spinner if _errors.is_terminal else "", console=_errors, transient=True, redirect_stdout=False):
        for job in results:
            for key, line in _news(job):
                if key not in said:
                    said.add(key)
                    _errors.print(line)
            running = next((step for step in job.steps if step.state == "running"), None)
            activity = f"{running.title}: {running.note or ''}" if running else ""
            spinner.update(text=plain(activity[: _errors.width - 3], "dim"))
            # Without a terminal, a long clone or build still shows a sign of life twice a minute.
            if (
                running
                and not _errors.is_terminal
                and (tick := int(running.seconds or 0) // 30)
                and (running.id, tick) not in said
            ):
                said.add((running.id, tick))
                say(f"  {activity}")
    return job


def _news(job: JobResult) -> Iterable[tuple[object, Text]]:
    if job.waiting_for:
        yield job.waiting_for, plain(f"Waiting for {job.waiting_for}")
    for step in job.steps:
        if step.kind == "resolve" and step.state == "running" and (step.seconds or 0) > 2:
            yield "resolve", plain("Updating the mirror of the repository (the first clone of LLVM is several GB)")
        if step.kind == "build" and step.state == "done":
            yield step.id, plain(_built(step), "dim")
        elif step.state in ("pending", "failed") and step.note and job.state != "failed":
            yield (step.id, step.note), plain(f"{step.title}: {step.note}", "yellow")
    for release in job.releases:
        yield (release.version, release.verdict), release_line(release)
    progress = job.progress
    if progress.failure:
        yield (
            progress.failure,
            plain(f"{'Bad means' if job.spec.bad_when else 'Learned the failure'}: {progress.failure}"),
        )
    for found in progress.verdicts:
        reason = f"  {found.reason[:120]}" if found.verdict == "other" else ""
        left = f"  {progress.commits_left} of {(progress.commits or 1) - 1} commits left"
        verdict = (f"{found.verdict:5}", _COLOURS[found.verdict])
        yield (found.commit, found.verdict), Text.assemble(f"{found.commit[:12]}  ", verdict, left, plain(reason))


def _built(step: WorkStep) -> str:
    hits, compiles = step.cache_hits or 0, (step.cache_hits or 0) + (step.cache_misses or 0)
    outcome = "failed to build" if step.note else "built"
    took = duration(step.seconds or 0)
    return f"{subject_label(step.subject)}  {outcome} in {took}, {hits} of {compiles} compiles cached"


def release_line(release: ReleaseVerdict) -> Text:
    verdict = (f"{release.verdict:5}", _COLOURS[release.verdict])
    return Text.assemble(f"{release.version:12}  ", verdict, plain(f"  {release.reason[:160]}".rstrip()))


def print_lines(lines: Sequence[Text]) -> None:
    Console(soft_wrap=True).print(Text("\n").join(lines))


def show_result(job: JobResult) -> None:
    lines = [plain(f"{heading(job)}: {job.title}", "bold")]
    if conclusion := job.conclusion:
        lines.append(plain(conclusion.summary))
        for commit in conclusion.commits:
            more = len(commit.files) - 5
            details = [commit.subject, f"{commit.author}, {commit.date[:10]}", commit.pull_request_url or commit.url]
            details.append(" ".join(commit.files[:5]) + (f" and {more} more" if more > 0 else ""))
            lines += [Text(), plain(f"  {commit.commit}", "bold"), *(plain(f"  {line}") for line in details if line)]
        lines.append(Text())
        if output := (conclusion.output or "").strip().splitlines():
            lines += [plain(f"  | {line[:200]}", "dim") for line in output[:_OUTPUT_LINES]]
            lines += [plain(f"  | ({len(output) - _OUTPUT_LINES} more lines)", "dim")] * (len(output) > _OUTPUT_LINES)
            lines.append(Text())
        lines += [plain(sentence) for sentence in (*evidence(conclusion), conclusion.advice) if sentence]
        if conclusion.repeat and conclusion.commit:
            lines.append(plain(f"Repeat it: {conclusion.repeat}"))
    cost = job.cost
    lines.append(
        plain(f"Job {job.id}: {cost.builds} builds, {cost.runs} runs, {duration(cost.build_cpu_seconds)} of build CPU.")
    )
    print_lines(lines)


def print_json(text: str) -> None:
    sys.stdout.write(f"{text}\n")

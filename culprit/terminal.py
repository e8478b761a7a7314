"""Progress on standard error, results on standard output. Foreign text is never markup or escape codes."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from app.errors import InputError, MachineError
from app.model.result import OPEN_STATES, Explanation, JobResult, Progress, ReleaseVerdict, WorkStep
from app.model.targets import Commit
from app.report.releases import changed_lines
from app.report.sentences import counted, duration, evidence, first_build, heading, later_answers, suspicion

INTERRUPTED = 130
Detail = Literal["output", "diff"]
_COLOURS = {"good": "green", "bad": "red", "other": "yellow", "unbuildable": "yellow"}
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_OUTPUT_LINES = 12
_SIGN_OF_LIFE_SECONDS = 30
_DIFF_COLOURS = {"+": "red", "-": "green"}  # what the pass adds is what fails
_errors = Console(stderr=True, soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub("", text), style)


def say(line: str) -> None:
    _errors.print(plain(line.rstrip()))


def complain(message: str) -> None:
    _errors.print(Text.assemble(("error: ", "bold red"), plain(message)))


@contextmanager
def activity() -> Iterator[Callable[[str], None]]:
    """Gives a function that shows what is going on: as a live line, or without a terminal twice a minute."""
    spinner, shown_at = Spinner("dots"), time.monotonic()

    def show(line: str) -> None:
        nonlocal shown_at
        spinner.update(text=plain(line[: _errors.width - 3], "dim"))
        if line and not _errors.is_terminal and time.monotonic() - shown_at > _SIGN_OF_LIFE_SECONDS:
            shown_at = time.monotonic()
            say(f"  {line}")

    with Live(spinner if _errors.is_terminal else "", console=_errors, transient=True, redirect_stdout=False):
        yield show


def follow(results: Iterable[JobResult], *, quiet: bool = False) -> JobResult:
    """Show a job's progress until it ends: a live line on a terminal, and plain lines unless `quiet`."""
    said: set[object] = set()
    with activity() as show:
        for job in results:
            for key, line in () if quiet else _news(job):
                if key not in said:
                    said.add(key)
                    _errors.print(line)
            running = next((step for step in job.steps if step.state == "running"), None)
            show(" | ".join(filter(None, [_left(job.progress), _activity(running)])) if running else "")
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
    failed_here = {step.target for step in job.steps if step.fault == "unbuildable"}  # said above
    for found in (v for v in progress.verdicts if v.verdict != "unbuildable" or Commit(v.commit) not in failed_here):
        reason = f"  {found.reason[:120]}" if found.verdict in ("other", "unbuildable") else ""
        verdict = (f"{found.verdict:5}", _COLOURS[found.verdict])
        yield (
            (found.commit, found.verdict),
            Text.assemble(f"{found.commit[:12]}  ", verdict, f"  {_left(progress)}", plain(reason)),
        )


def _left(progress: Progress) -> str:
    if progress.commits_left is None:
        return ""
    time = f", about {duration(progress.seconds_left)}" if progress.seconds_left else ""
    return f"{progress.commits_left} of {(progress.commits or 1) - 1} commits left{time}"


def _activity(step: WorkStep) -> str:
    return f"{step.title}: {step.note}" if step.note else step.title


def _built(step: WorkStep) -> str:
    hits, compiles = step.cache_hits or 0, (step.cache_hits or 0) + (step.cache_misses or 0)
    if step.fault:
        return f"{step.target}  {step.note}"
    return f"{step.target}  built in {duration(step.seconds or 0)}, {hits} of {compiles} compiles cached"


def release_line(release: ReleaseVerdict) -> Text:
    verdict = (f"{release.verdict:5}", _COLOURS[release.verdict])
    return Text.assemble(f"{release.version:12}  ", verdict, plain(f"  {release.reason[:160]}".rstrip()))


def print_lines(lines: Sequence[Text], *, crop: bool = False) -> None:
    """With `crop`, a terminal shows as much of each line as fits."""
    console = Console()
    crop &= console.is_terminal
    console.print(Text("\n").join(lines), soft_wrap=not crop, no_wrap=True, overflow="ellipsis" if crop else "ignore")


def conclude(job: JobResult, resume_command: str, *, as_json: bool) -> int:
    """Show a job that has ended, and what to do next. Returns the exit code, or raises the job's error."""
    if as_json:
        print_json(job.model_dump_json(indent=2))
    elif not job.error or job.cost.builds:
        show_result(job.model_copy(update={"error": None}))
    _raise_error_of(job)
    conclusion = job.conclusion
    if job.spec.only:
        return int(not ((job.explanation and job.explanation.pass_name) or (job.reduction and job.reduction.files)))
    if conclusion is None or job.state == "cancelled" or (conclusion.kind == "range" and not conclusion.commits):
        say(f"Go on with: {resume_command}")
    elif conclusion.kind in ("releases", "suspect"):
        say(f"Find the commit with: {resume_command} --stop-after commit")
    elif conclusion.fixed_in:
        say(f"Search for the fix with: {resume_command} --find fix")
    return 0 if conclusion and conclusion.commit else 1


def conclude_releases(job: JobResult, *, as_json: bool, detail: Detail | None = None) -> int:
    """For `culprit releases`."""
    _raise_error_of(job)
    conclusion, failure = job.conclusion, job.progress.failure
    summary = conclusion.summary if conclusion else f"{heading(job)}."
    if as_json:
        shown = job.model_dump(mode="json", include={"id", "releases", "trial", "spec", "explanation", "reduction"})
        shown |= {"failure": failure, "summary": summary, "fixed_in": conclusion and conclusion.fixed_in}
        print_json(json.dumps(shown, indent=2, ensure_ascii=False))
    else:
        notes = [*(conclusion.notes if conclusion else ()), failure and f"Bad means: {failure}"]
        notes += [*later_answers(job), summary]  # scripts read the last line
        print_lines([*_releases(job.releases, detail), *(plain(note) for note in notes if note)])
        if conclusion and conclusion.advice:
            say(f"{conclusion.advice}\nGo on with: culprit resume {job.id} --stop-after commit")
    return 0 if conclusion and conclusion.kind == "releases" else 1


def conclude_stage(job: JobResult, *, as_json: bool) -> None:
    """For `culprit explain` and `culprit reduce`."""
    if as_json:
        print_json(job.model_dump_json(indent=2))
    _raise_error_of(job)
    if not as_json:
        print_lines([plain(_stage_summary(job)), *_changes(job.explanation)])


def show_follow_up(job: JobResult) -> None:
    """Its failure takes nothing from the conclusion that was shown before."""
    print_lines([plain(job.error.message, "yellow") if job.error else plain(_stage_summary(job))])
    if job.reduction and job.reduction.files:
        say(f"Get it with: culprit export {job.id} --reduced --save FOLDER")


def _stage_summary(job: JobResult) -> str:
    answer = job.explanation or job.reduction or job.conclusion
    return answer.summary if answer else f"{heading(job)}."


def _changes(found: Explanation | None) -> Iterable[Text]:
    if found and found.diff:
        yield from (Text(), *(plain(line, _DIFF_COLOURS.get(line[:1], "")) for line in found.diff.split("\n")), Text())
    if found and found.opt:
        yield plain(f"This alone does the same: {found.opt}")


def _releases(releases: Sequence[ReleaseVerdict], detail: Detail | None) -> Iterable[Text]:
    for before, release in zip([None, *releases], releases, strict=False):
        yield release_line(release)
        lines = release.output.splitlines() if detail else []
        if before and detail == "diff":
            lines = changed_lines(before.output, release.output)
        yield from (plain(f"  | {line}", "dim") for line in lines)


def _raise_error_of(job: JobResult) -> None:
    if job.error:
        raise (InputError if job.error.kind == "input" else MachineError)(job.error.message)


def show_result(job: JobResult) -> None:
    lines = [plain(f"{heading(job)}: {job.title}", "bold")]
    if job.error:
        lines.append(plain(job.error.message, "red"))
    if job.state in OPEN_STATES:
        status = [job.waiting_for and f"Waiting for {job.waiting_for}", _left(job.progress)]
        status += [first_build(cost) for cost in [job.progress.first_build] if cost]
        status += [suspicion(suspect) for suspect in [job.progress.suspect] if suspect]
        status += [_activity(step) for step in job.steps if step.state == "running"]
        lines += [*map(release_line, job.releases), *(plain(line) for line in status if line)]
    if conclusion := job.conclusion:
        lines += map(release_line, () if conclusion.commit else job.releases)
        lines.append(plain(conclusion.summary))
        for commit in conclusion.commits:
            more = len(commit.files) - 5
            details = [
                commit.subject,
                f"{commit.author}, {commit.date[:10]}",
                commit.review_url or commit.pull_request_url or commit.url,
            ]
            details.append(" ".join(commit.files[:5]) + (f" and {more} more" if more > 0 else ""))
            lines += [Text(), plain(f"  {commit.commit}", "bold"), *(plain(f"  {line}") for line in details if line)]
        lines.append(Text())
        if output := (conclusion.output or "").strip().splitlines():
            lines += [plain(f"  | {line[:200]}", "dim") for line in output[:_OUTPUT_LINES]]
            lines += [plain(f"  | ({len(output) - _OUTPUT_LINES} more lines)", "dim")] * (len(output) > _OUTPUT_LINES)
            lines.append(Text())
        lines += [
            plain(sentence) for sentence in (*later_answers(job), *evidence(conclusion), conclusion.advice) if sentence
        ]
        if conclusion.repeat and conclusion.commit:
            lines.append(plain(f"Repeat it: {conclusion.repeat}"))
    cost = job.cost
    spent = f"{counted(cost.builds, 'build')}, {counted(cost.runs, 'run')}, {duration(cost.build_cpu_seconds)}"
    lines.append(plain(f"Job {job.id}: {spent} of build CPU.{f' Started by {job.submitter}.' * bool(job.submitter)}"))
    lines += [plain(f"Not sent to {d.channel}: {d.error}", "yellow") for d in job.deliveries if d.error]
    print_lines([*lines, plain(job.url)] if job.url else lines)


def print_json(text: str) -> None:
    sys.stdout.write(re.sub("[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text) + "\n")

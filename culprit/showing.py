"""Results, on standard output."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import unified_diff
from typing import Literal

from rich.text import Text

from app.criteria.output import excerpt
from app.model.history import CommitInfo
from app.model.result import JobResult, JobSummary, ReleaseVerdict
from app.model.wording import first_few, shorten
from app.report.document import Document, document_of
from culprit.client import Json
from culprit.terminal import plain, print_lines, release_line, say

Detail = Literal["output", "diff"]
_OUTPUT_LINES = 12
_COMPARED_LINES = 2000  # the time of a diff grows with the square
_DIFF_COLOURS = {"+": "red", "-": "green"}  # what the pass adds is what fails


def show_result(job: JobResult, detail: Detail | None = None) -> None:
    """Where the answer is about releases, it is the last line, and scripts read it there."""
    document = document_of(job)
    on_releases = bool(job.conclusion and not job.conclusion.has_commits)
    lines = [] if on_releases else [plain(f"{document.heading}: {document.title}", "bold")]
    if document.error:
        lines.append(plain(document.error, "red"))
    if not (document.culprit or job.spec.only) or on_releases:
        lines += _releases(document.releases, detail)
    lines += map(
        plain, [*document.status, *(f"{step.title} is running." for step in job.steps if step.state == "running")]
    )
    if document.summary and not on_releases:
        lines.append(plain(document.summary))
    lines += _findings(job, document, on_releases)
    if document.advice and not on_releases:
        lines.append(plain(document.advice))
    lines += _footer(job, document)
    print_lines([*lines, plain(document.summary or "", "bold")] if on_releases else lines)
    if document.advice and on_releases:
        say(document.advice)


def _findings(job: JobResult, document: Document, on_releases: bool) -> Iterator[Text]:
    for commit in [document.culprit] if document.culprit else document.candidates:
        yield from _commit(commit)
    if document.ran:
        yield plain(f"This was run: {document.ran}")
    if document.outputs and (document.ran or not on_releases):
        yield from _quoted(document.outputs[0].text)
    if document.failure and on_releases:
        yield plain(f"Bad means: {document.failure}")
    if job.spec.only and (found := job.explanation):
        if found.diff:
            yield from (
                Text(),
                *(plain(line, _DIFF_COLOURS.get(line[:1], "")) for line in found.diff.split("\n")),
                Text(),
            )
        if found.opt:
            yield plain(f"This alone does the same: {found.opt}")
    yield from map(plain, [*document.later_answers, *document.evidence])


def _footer(job: JobResult, document: Document) -> Iterator[Text]:
    if document.culprit and job.conclusion and job.conclusion.repeat:
        yield plain(f"Repeat it: {job.conclusion.repeat}")
    yield plain(f"Job {job.id}: {document.cost}." + (f" Started by {job.submitter}." if job.submitter else ""))
    yield from (plain(f"Not sent to {each.channel}: {each.error}", "yellow") for each in job.deliveries if each.error)
    if job.url:
        yield plain(job.url)


def _commit(commit: CommitInfo) -> list[Text]:
    link = commit.review_url or commit.pull_request_url or commit.url
    details = [commit.subject, f"{commit.author}, {commit.date[:10]}", link, first_few(commit.files, 5, " ")]
    return [Text(), plain(f"  {commit.commit}", "bold"), *(plain(f"  {line}") for line in details if line), Text()]


def _quoted(output: str) -> list[Text]:
    lines = excerpt(output, _OUTPUT_LINES)
    return [plain(f"  | {shorten(line, 200)}", "dim") for line in lines]


def _releases(releases: Sequence[ReleaseVerdict], detail: Detail | None) -> Iterator[Text]:
    for before, release in zip([None, *releases], releases, strict=False):
        yield release_line(release)
        lines = release.output.splitlines() if detail else []
        if before and detail == "diff":
            lines = [
                *unified_diff(before.output.splitlines()[:_COMPARED_LINES], lines[:_COMPARED_LINES], n=2, lineterm="")
            ][2:]
        yield from (plain(f"  | {line}", "dim") for line in lines)


def show_follow_up(job: JobResult) -> None:
    """Its failure takes nothing from the conclusion that was shown before."""
    document = document_of(job)
    said = document.summary or " ".join(document.later_answers) or f"{document.heading}."
    print_lines([plain(document.error, "yellow") if document.error else plain(said)])
    if job.reduction and job.reduction.files:
        say(f"Get it with: culprit export {job.id} --reduced --save FOLDER")


def show_list(jobs: Sequence[Json]) -> None:
    if not jobs:
        return say("No jobs match.")
    return print_lines([_summary_line(JobSummary.model_validate(job)) for job in jobs], crop=True)


def _summary_line(job: JobSummary) -> Text:
    outcome = job.kind if job.state == "finished" and job.kind else job.state
    colour = {"culprit": "green", "failed": "red", "running": "cyan"}.get(outcome, "")
    return Text.assemble(
        f"{job.id}  {job.created_at.astimezone():%Y-%m-%d %H:%M}  ",
        (f"{outcome:16}", colour),
        f"  {(job.commit or '-')[:12]:12}  ",
        plain(" ".join(job.title.split())),
        plain(f"  ({job.submitter})" if job.submitter else "", "dim"),
    )


def show_logs(pieces: Iterable[Json], read_titles: Callable[[], dict[int, str]]) -> None:
    titles: dict[int, str] = {}
    step, text = None, "\n"
    for piece in pieces:
        if piece["step"] != step:
            if (step := piece["step"]) not in titles:
                titles = read_titles()
            gap = "" if text.endswith("\n") else "\n"
            print_lines([plain(f"{gap}==> Step {step}: {titles.get(step, '')}", "bold")])
        sys.stdout.write(text := plain(piece["text"]).plain)
        sys.stdout.flush()

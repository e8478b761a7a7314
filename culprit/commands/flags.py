"""The flags that describe a job, which several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from app.errors import InputError

Json = Annotated[bool, Option("--json", help="Print only the result, as JSON.")]
NoSandbox = Annotated[bool, Option("--no-sandbox", help="Run without isolation. Only for jobs that you trust.")]
Repo = Annotated[Path | None, Option(help="Your own clone, to use in place of a fresh one. It is never changed.")]
Remote = Annotated[bool, Option("--remote", help="On the server at CULPRIT_URL.")]
Good = Annotated[str | None, Option(metavar="REV", help="A hash, tag, branch, release or date that works.")]
Bad = Annotated[str | None, Option(metavar="REV", help="A revision that fails. An absent end is searched for.")]
Find = Annotated[
    str | None, Option(metavar="regression|fix", help="What to look for. For a fix, the bad end is the older one.")
]
StopAfter = Annotated[str | None, Option(metavar="releases|suspect|commit", help="How far to go.")]
Revert = Annotated[list[str] | None, Option(metavar="REV", help="Undo it in each commit that holds it. Repeatable.")]
CherryPick = Annotated[
    list[str] | None, Option(metavar="REV", help="Apply it to each commit that lacks it. Repeatable.")
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=JSON", help="Any other field, such as budget.builds=10. Repeatable.")
]


def bare_id(given: str) -> str:
    """A job's id, from itself or from the job's link."""
    return given.strip().lower().split("#")[0].split("?")[0].rstrip("/").rpartition("/")[2]


def local_repo(repo: Path | None) -> str | None:
    if repo and not repo.expanduser().is_dir():
        raise InputError(f"The folder {repo} does not exist; give --repo the path of a local git repository.")
    return str(repo.expanduser().resolve()) if repo else None


@dataclass(frozen=True)
class JobFlags:
    job_file: Annotated[
        Path | None,
        Argument(
            metavar="[FILE]",
            help="A job file, a report or its URL, a project's folder, a test with RUN: lines, clang's crash script "
            "or lld's archive. Flags override its fields.",
        ),
    ] = None
    command: Annotated[str | None, Option(help="The reproducer, in bash. The revision's tools are first on PATH.")] = (
        None
    )
    file: Annotated[list[Path] | None, Option("--file", "-f", help="An input file, folder or archive. Repeatable.")] = (
        None
    )
    good: Good = None
    bad: Bad = None
    find: Find = None
    run: Annotated[str | None, Option(help="A second step in the same folder. Unlike --command, it gets a GPU.")] = None
    reference: Annotated[str | None, Option(help="Bad if the output or exit code differs from this command's.")] = None
    control: Annotated[str | None, Option(help="A command that must work, or the revision cannot be judged.")] = None
    gpu: Annotated[list[str] | None, Option(help="The GPU that --run needs: sm_80, gfx90a, nvidia or amd.")] = None
    timeout: Annotated[float | None, Option(help="Seconds for each step; by default 120, or 3600 for a project.")] = (
        None
    )
    bad_output: Annotated[list[str] | None, Option(metavar="PATTERN", help="Bad if the output matches.")] = None
    good_output: Annotated[list[str] | None, Option(metavar="PATTERN", help="Good only if the output matches.")] = None
    any_failure: Annotated[bool, Option("--any-failure", help="Every failure and time-out is bad.")] = False
    title: Annotated[str | None, Option(help="A name for the job.")] = None
    project: Annotated[str | None, Option(help="One of the configuration's projects; llvm by default.")] = None
    offline: Annotated[bool, Option("--offline", help="Follow no link in a report.")] = False
    revert: Revert = None
    cherry_pick: CherryPick = None
    set_: Set = None


def with_job_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of JobFlags, and hand them to the command as its first argument."""

    @functools.wraps(command)
    def gather(**given: Any) -> None:
        command(JobFlags(**{field.name: given.pop(field.name) for field in fields(JobFlags)}), **given)

    _, *own = inspect.signature(command).parameters.values()
    parameters = [
        *inspect.signature(JobFlags).parameters.values(),
        *(each.replace(kind=each.KEYWORD_ONLY) for each in own),
    ]
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gather

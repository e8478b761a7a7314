"""Commands that do a job on this machine, with no server."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Argument, Exit, Option, Typer

from app.errors import InputError
from culprit.commands.flags import (
    Bad,
    Find,
    Good,
    JobFlags,
    Json,
    NoSandbox,
    Remote,
    Repo,
    Set,
    StopAfter,
    bare_id,
    local_repo,
    with_job_flags,
)

if TYPE_CHECKING:
    from app.model.result import JobResult
    from culprit.embedded import Start

cli = Typer()


@cli.command()
@with_job_flags
def run(
    flags: JobFlags,
    stop_after: StopAfter = None,
    repo: Repo = None,
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Bisect here and now.

    Exits 0 for a culprit, 1 for another conclusion, 2 for bad input, 3 where the machine cannot do the job.
    """
    from culprit.jobfile import read_submission

    job = read_submission(flags, stop_after=stop_after)
    repository = local_repo(repo)

    from app.jobs.submission import Origin, submit
    from workers.history.repository import require_git

    if job.stop_after != "releases":
        require_git()
    _run_to_end(
        lambda service, owner: submit(service, job, Origin(local_repo=repository, owner=owner)), as_json, no_sandbox
    )


def _run_to_end(start: "Start", as_json: bool, no_sandbox: bool) -> NoReturn:
    from culprit.embedded import run_here
    from culprit.terminal import conclude

    def show(job: "JobResult") -> int:
        return conclude(job, f"culprit resume {job.id}", as_json=as_json)

    raise Exit(run_here(start, sandboxed=not no_sandbox, show=show, as_json=as_json))


@cli.command()
def resume(
    job_id: Annotated[str, Argument(metavar="ID", callback=bare_id)],
    good: Good = None,
    bad: Bad = None,
    find: Find = None,
    overrule: Annotated[
        list[str] | None, Option(metavar="REV=good|bad|skip|withdraw", help="Your verdict. Repeatable.")
    ] = None,
    stop_after: StopAfter = None,
    set_: Set = None,
    repo: Repo = None,
    remote: Remote = False,
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Go on from an earlier job's evidence, with other ends or verdicts if you like."""
    from app.jobs import resuming
    from app.jobs.submission import Origin
    from culprit.jobfile import apply_settings

    fields: dict[str, Any] = {"good": good, "bad": bad, "find": find, "stop_after": stop_after}
    fields["overrule"] = {revision: verdict for revision, _, verdict in (o.partition("=") for o in overrule or [])}
    apply_settings(fields, set_ or [])
    if fixed := sorted(fields.keys() - resuming.Changes.model_fields.keys()):
        raise InputError(f"'{fixed[0]}' cannot change in a job that inherits evidence; start a new one with `run`.")
    changes = resuming.Changes.read(fields, "The changes")
    if remote and repo:
        raise InputError("A server cannot use your --repo; leave out either that or --remote.")
    if remote:
        from culprit.remote import connect, watch_to_end

        with connect() as client:
            job = client.resume(job_id, **changes.model_dump(mode="json", exclude_unset=True, exclude_none=True))
            raise Exit(watch_to_end(client, job["id"], as_json=as_json))

    origin = partial(Origin, local_repo=local_repo(repo))
    _run_to_end(
        lambda service, owner: resuming.resume(service, job_id, changes, origin(owner=owner)), as_json, no_sandbox
    )


@cli.command()
@with_job_flags
def releases(
    flags: JobFlags,
    versions: Annotated[str, Option(metavar="17.0.6,18", help="The newest of each major, if absent.")] = "",
    output: Annotated[bool, Option("--output", help="Show what each release printed.")] = False,
    diff: Annotated[bool, Option("--diff", help="Show how that differs from the release before.")] = False,
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Give the verdict on each prebuilt release. Needs no clone."""
    from app.jobs.submission import Origin, submit
    from culprit.embedded import run_here
    from culprit.jobfile import read_submission
    from culprit.terminal import conclude_releases

    asked = {"versions": versions.replace(",", " ").split()} if versions.strip() else {}
    job = read_submission(flags, stop_after="releases", **asked)
    raise Exit(
        run_here(
            lambda service, owner: submit(service, job, Origin(owner=owner), notify=False),
            sandboxed=not no_sandbox,
            show=partial(conclude_releases, as_json=as_json, detail="diff" if diff else "output" if output else None),
            as_json=as_json,
            quiet=True,
        )
    )

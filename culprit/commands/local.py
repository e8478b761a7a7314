"""Commands that do a job on this machine, with no server."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from app.errors import InputError
from culprit.commands.flags import Bad, Find, Good, JobFlags, Json, NoSandbox, Set, bare_id, with_job_flags

cli = Typer()


@cli.command()
@with_job_flags
def run(
    flags: JobFlags,
    repo: Annotated[Path | None, Option(help="A local git repository, which is never changed.")] = None,
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Bisect here and now.

    Exits 0 for a culprit, 1 for another conclusion, 2 for bad input, 3 where the machine cannot do the job.
    """
    from culprit.jobfile import read_submission

    job = read_submission(flags)
    if repo and not repo.expanduser().is_dir():
        raise InputError(f"The folder {repo} does not exist; give --repo the path of a local git repository.")
    local_repo = str(repo.expanduser().resolve()) if repo else None

    from app.jobs.submission import Origin, submit
    from culprit.embedded import run_here

    raise Exit(
        run_here(
            lambda service, owner: submit(service, job, Origin(local_repo=local_repo, owner=owner)),
            as_json=as_json,
            sandboxed=not no_sandbox,
        )
    )


@cli.command()
def resume(
    job_id: Annotated[str, Argument(metavar="ID", callback=bare_id)],
    good: Good = None,
    bad: Bad = None,
    find: Find = None,
    overrule: Annotated[list[str] | None, Option(metavar="REV=good|bad|skip", help="Your verdict. Repeatable.")] = None,
    set_: Set = None,
    remote: Annotated[bool, Option("--remote", help="On the server at CULPRIT_URL.")] = False,
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Go on from an earlier job's evidence, with other ends or verdicts if you like."""
    from app.jobs import submission
    from culprit.jobfile import apply_settings

    fields: dict[str, Any] = {"good": good, "bad": bad, "find": find}
    fields["overrule"] = {revision: verdict for revision, _, verdict in (o.partition("=") for o in overrule or [])}
    apply_settings(fields, set_ or [])
    if fixed := sorted(fields.keys() - submission.Changes.model_fields.keys()):
        raise InputError(f"'{fixed[0]}' cannot change in a job that inherits evidence; start a new one with `run`.")
    changes = submission.Changes.read(fields, "The changes")
    if remote:
        from culprit.remote import connect, watch_to_end

        with connect() as client:
            job = client.resume(job_id, **changes.model_dump(mode="json", exclude_unset=True))
            raise Exit(watch_to_end(client, job["id"], as_json=as_json))

    from culprit.embedded import run_here

    raise Exit(
        run_here(
            lambda service, owner: submission.resume(service, job_id, changes, submission.Origin(owner=owner)),
            as_json=as_json,
            sandboxed=not no_sandbox,
        )
    )


@cli.command()
@with_job_flags
def releases(
    flags: JobFlags,
    versions: Annotated[str, Option(metavar="17.0.6,18", help="The newest of each major, if absent.")] = "",
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Give the verdict on each prebuilt release. Needs no clone."""
    from culprit import terminal
    from culprit.jobfile import read_submission
    from culprit.survey import survey

    result = survey(read_submission(flags), versions.replace(",", " ").split(), sandboxed=not no_sandbox)
    if as_json:
        terminal.print_json(result.model_dump_json(indent=2))
    else:
        failure = [terminal.plain(f"Bad means: {result.failure}")] if result.failure else []
        terminal.print_lines([*map(terminal.release_line, result.releases), *failure, terminal.plain(result.summary)])

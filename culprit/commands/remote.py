"""Commands that talk to the server at CULPRIT_URL."""

import json
from contextlib import suppress
from itertools import islice
from typing import Annotated

from typer import Argument, Exit, Option, Typer, echo

from app.errors import CulpritError, InputError
from culprit.commands.flags import JobFlags, Json, StopAfter, bare_id, with_job_flags

cli = Typer()


def _recent_jobs(incomplete: str) -> list[tuple[str, str]]:
    from culprit.remote import connect

    with suppress(CulpritError), connect() as client:
        # Some shells evaluate a completion's description, so it holds no title.
        return [(job["id"], job["state"]) for job in islice(client.jobs(), 50) if job["id"].startswith(incomplete)]
    return []


Id = Annotated[str, Argument(metavar="ID", help="Or the job's link.", callback=bare_id, autocompletion=_recent_jobs)]


@cli.command()
@with_job_flags
def submit(
    flags: JobFlags,
    stop_after: StopAfter = None,
    watch: Annotated[bool, Option("--watch", help="Follow the job to its end, and exit as `run` does.")] = False,
    idempotency_key: Annotated[str | None, Option(metavar="KEY", help="A repeat gets the same job.")] = None,
    as_json: Json = False,
) -> None:
    """Start a job on the server at CULPRIT_URL, and print its id."""
    from culprit.jobfile import read_submission
    from culprit.remote import connect, watch_to_end
    from culprit.terminal import print_json, say

    submission = read_submission(flags, stop_after=stop_after)
    fields = submission.model_dump(mode="json", exclude={"files"}, exclude_unset=True)
    with connect() as client:
        job = client.submit(files=submission.files, idempotency_key=idempotency_key, **fields)
        say(f"Submitted {job['url'] or job['id']}")
        if watch:
            raise Exit(watch_to_end(client, job["id"], as_json=as_json))
    say(f"Follow it with: culprit watch {job['id']}")
    print_json(json.dumps(job, indent=2)) if as_json else echo(job["id"])


@cli.command("list")
def list_jobs(
    words: Annotated[list[str] | None, Argument(metavar="[WORD]...", help="In the title, result or id.")] = None,
    state: Annotated[str | None, Option(help="queued, running, finished, cancelled or failed.")] = None,
    kind: Annotated[str | None, Option(help="Of the conclusion, such as culprit or range.")] = None,
    project: str | None = None,
    mine: Annotated[bool, Option("--mine", help="Only those that a token of your name started.")] = False,
    limit: Annotated[int, Option(min=1, max=100_000, help="The most jobs to show.")] = 30,
    as_json: Json = False,
) -> None:
    """List the server's jobs, newest first."""
    from culprit.remote import connect, show_list
    from culprit.terminal import print_json

    with connect() as client:
        found = client.jobs(search=" ".join(words or []), state=state, kind=kind, project=project, mine=mine)
        jobs = list(islice(found, limit))
    print_json(json.dumps({"jobs": jobs}, indent=2)) if as_json else show_list(jobs)


@cli.command()
def show(job_id: Id, as_json: Json = False) -> None:
    """Show a job's result, or how far it has come."""
    from culprit.records import holder_of
    from culprit.remote import show_job

    with holder_of(job_id) as holder:
        show_job(holder.job(job_id, brief=not as_json), as_json=as_json)


@cli.command()
def watch(job_id: Id, as_json: Json = False) -> None:
    """Follow a job to its end, and exit as `run` does."""
    from culprit.remote import connect, watch_to_end

    with connect() as client:
        raise Exit(watch_to_end(client, job_id, as_json=as_json))


@cli.command()
def logs(
    job_id: Id,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the job ends.")] = False,
    step: Annotated[int | None, Option(help="Only this step; its number is in its heading.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print each piece as a line of JSON.")] = False,
) -> None:
    """Print what a job's builds and runs have printed."""
    from culprit.records import holder_of
    from culprit.remote import show_logs

    with holder_of(job_id) as holder:

        def titles() -> dict[int, str]:
            return {found["id"]: found["title"] for found in holder.job(job_id, brief=True)["steps"]}

        if step is not None and step not in titles():
            raise InputError(f"Job {job_id} has no step {step}; `culprit logs {job_id}` shows their numbers.")
        pieces = holder.logs(job_id, step=step, follow=follow)
        if not as_json:
            return show_logs(pieces, titles)
        for piece in pieces:
            echo(json.dumps(piece))
    return None


@cli.command()
def cancel(job_id: Id, as_json: Json = False) -> None:
    """Stop a job. It keeps the range narrowed so far."""
    from culprit.remote import connect, show_job

    with connect() as client:
        show_job(client.cancel(job_id, brief=not as_json), as_json=as_json)

"""Commands about jobs that have been started, on the server at CULPRIT_URL or on this machine."""

import json
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer, echo

from app.errors import CulpritError, InputError
from culprit.commands.flags import Json, bare_id

cli = Typer()


def _recent_jobs(incomplete: str) -> list[tuple[str, str]]:
    from culprit.connecting import names_a_server, open_client

    with suppress(CulpritError), open_client(remote=names_a_server()) as client:
        # Some shells evaluate a completion's description, so it holds no title.
        return [(job["id"], job["state"]) for job in islice(client.jobs(), 50) if job["id"].startswith(incomplete)]
    return []


Id = Annotated[str, Argument(metavar="ID", help="Its id or link.", callback=bare_id, autocompletion=_recent_jobs)]


@cli.command("list")
def list_jobs(
    words: Annotated[list[str] | None, Argument(metavar="[WORD]...", help="Words in the title, result or id.")] = None,
    state: Annotated[str | None, Option(help="Only those queued, running, finished, cancelled or failed.")] = None,
    kind: Annotated[str | None, Option(help="Only those with this conclusion, such as culprit or range.")] = None,
    project: Annotated[str | None, Option(help="Only those of this project.")] = None,
    mine: Annotated[bool, Option("--mine", help="Only those that a token of your name started.")] = False,
    limit: Annotated[int, Option(min=1, max=100_000, help="The most jobs to show.")] = 30,
    as_json: Json = False,
) -> None:
    """List jobs, newest first: the server's, or this machine's where no server is named."""
    from culprit.connecting import names_a_server, open_client
    from culprit.showing import show_list
    from culprit.terminal import print_json

    with open_client(remote=names_a_server()) as client:
        found = client.jobs(search=" ".join(words or []), state=state, kind=kind, project=project, mine=mine)
        jobs = list(islice(found, limit))
    print_json({"jobs": jobs}) if as_json else show_list(jobs)


@cli.command()
def show(job_id: Id, as_json: Json = False) -> None:
    """Show a job's result, or how far it has come."""
    from culprit.connecting import client_of

    with client_of(job_id) as client:
        _show(client.job(job_id, brief=not as_json), as_json)


@cli.command()
def watch(job_id: Id, as_json: Json = False) -> None:
    """Follow a job to its end, and exit as `run` does."""
    from culprit.connecting import client_of
    from culprit.following import Following

    with client_of(job_id) as client:
        raise Exit(Following(client, as_json).to_exit_code(job_id))


@cli.command()
def logs(
    job_id: Id,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the job ends.")] = False,
    step: Annotated[int | None, Option(help="Only this step; its number is in its heading.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print each piece as a line of JSON.")] = False,
) -> None:
    """Print what a job's builds and runs have printed."""
    from culprit.connecting import client_of
    from culprit.showing import show_logs

    with client_of(job_id) as client:

        def titles() -> dict[int, str]:
            return {found["id"]: found["title"] for found in client.job(job_id, brief=True)["steps"]}

        if step is not None and step not in titles():
            raise InputError(f"Job {job_id} has no step {step}; `culprit logs {job_id}` shows their numbers.")
        pieces = client.logs(job_id, step=step, follow=follow)
        if not as_json:
            return show_logs(pieces, titles)
        for piece in pieces:
            echo(json.dumps(piece))
    return None


@cli.command()
def cancel(job_id: Id, as_json: Json = False) -> None:
    """Stop a job. It keeps the range narrowed so far."""
    from culprit.connecting import client_of

    with client_of(job_id) as client:
        _show(client.cancel(job_id, brief=not as_json), as_json)


def _show(job: dict[str, Any], as_json: bool) -> None:
    from app.model.result import JobResult
    from culprit.showing import show_result
    from culprit.terminal import print_json

    print_json(job) if as_json else show_result(JobResult.model_validate(job))

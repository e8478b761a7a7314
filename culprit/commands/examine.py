"""Commands that go past the commit: the guilty pass, a smaller input, and any revision's tools."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from app.errors import InputError
from culprit.commands.flags import JobFlags, Json, NoSandbox, Remote, Repo, bare_id, local_repo, with_job_flags

cli = Typer()
On = Annotated[str | None, Option(metavar="REV", help="The release or commit that fails. The bad end, if absent.")]
Save = Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")]


@cli.command()
@with_job_flags
def explain(
    flags: JobFlags,
    on: On = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Write the IR before and after the pass there.")] = None,
    repo: Repo = None,
    remote: Remote = False,
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Find the pass after which the failure shows. Takes a job, or an earlier job's id.

    Exits 0 if it names a pass, and 1 if not.
    """
    raise Exit(_examine("explain", flags, on, save, repo, remote=remote, as_json=as_json, sandboxed=not no_sandbox))


@cli.command()
@with_job_flags
def reduce(
    flags: JobFlags,
    save: Save,
    on: On = None,
    repo: Repo = None,
    remote: Remote = False,
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Make the input smaller, and save it with a job.toml. Takes a job, or an earlier job's id.

    Ctrl-C keeps the best so far. Exits 1 if the input cannot be reduced.
    """
    raise Exit(_examine("reduce", flags, on, save, repo, remote=remote, as_json=as_json, sandboxed=not no_sandbox))


def _examine(
    only: str,
    flags: JobFlags,
    on: str | None,
    save: Path | None,
    repo: Path | None,
    *,
    remote: bool,
    as_json: bool,
    sandboxed: bool,
) -> int:
    from app.model.result import JobResult
    from culprit.connecting import open_client
    from culprit.folders import require_empty, save_answer
    from culprit.following import INTERRUPTED, Following

    require_empty(save)
    earlier, fields = _asked_for(only, flags, on, repo)
    with open_client(remote=remote, sandboxed=sandboxed, repo=repo) as client:
        job_id = (client.resume(earlier, **fields) if earlier else client.submit(**fields))["id"]
        following = Following(client, as_json, is_worked_on_here=not remote)
        try:
            job = following.to_end(job_id)
        except KeyboardInterrupt:
            job = JobResult.model_validate(client.cancel(job_id))
        code = following.conclude(job)
        save_answer(job, partial(client.artifact, job_id), save)
    return INTERRUPTED if job.state == "cancelled" else code


def _asked_for(only: str, flags: JobFlags, on: str | None, repo: Path | None) -> tuple[str | None, dict[str, Any]]:
    """An earlier job's id and the changes to it, or else a new job."""
    from app.model.revisions import release_in
    from culprit.jobfile import read_changes, read_job

    given = bare_id(str(flags.job_file or ""))
    if not (flags.job_file and re.fullmatch("[0-9a-f]{12}", given)) or flags.job_file.exists():
        job = read_job(flags, only=only, bad=on or None)
        is_on_a_release = not repo and (not job.get("bad") or release_in(job["bad"]))
        return None, job | {"stop_after": "releases" if is_on_a_release else "commit", "versions": []}
    if repo or flags != JobFlags(job_file=flags.job_file, set_=flags.set_):
        raise InputError("An earlier job's reproducer cannot change; give only its id, or start from a job file.")
    return given, read_changes(flags.set_, only=only, bad=on)


@cli.command()
def export(
    job_id: Annotated[str, Argument(metavar="ID", help="A job's id or link.", callback=bare_id)],
    save: Save,
    reduced: Annotated[bool, Option("--reduced", help="With the files that the job has reduced.")] = False,
    remote: Remote = False,
) -> None:
    """Save a job's files, and its good-or-bad test as a script for `git bisect run` and for reducers."""
    from app.report.export import REDUCED
    from culprit.connecting import open_client
    from culprit.folders import require_empty, save_archive
    from culprit.terminal import say

    require_empty(save)
    with open_client(remote=remote) as client:
        names = save_archive(client.artifact(job_id, REDUCED) if reduced else client.export(job_id), save)
    say(f"Saved {', '.join(names)} in {save}.")


@cli.command("exec")
def execute(
    revision: Annotated[str, Argument(metavar="REV", help="A release or commit; with --job also culprit or parent.")],
    command: Annotated[list[str], Argument(metavar="-- COMMAND...", help="What to run.")],
    job: Annotated[str | None, Option(metavar="ID", help="Take that job's project and build.")] = None,
    project: Annotated[str, Option(help="One of the configuration's projects.")] = "llvm",
    repo: Repo = None,
    no_sandbox: Annotated[bool, Option("--no-sandbox", help="For a system that forbids user namespaces.")] = False,
) -> None:
    """Run a command in this folder with a revision's tools, which are fetched or built. Exits as the command does."""
    from culprit import any_revision, terminal
    from culprit.wiring import open_service
    from workers.packages.host import Host

    with open_service() as service:
        if job:
            request = any_revision.request_for_job(service, revision, bare_id(job))
        else:
            request = any_revision.request_for_command(revision, command, project, local_repo(repo))
        host = Host.prepare(service.settings, terminal.say, sandboxed=not no_sandbox)
        raise Exit(any_revision.Shell(service, host, request).run(command))

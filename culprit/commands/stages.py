"""Commands that go past the commit: the guilty pass, a smaller input, and any revision's tools."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from app.errors import InputError
from culprit.commands.flags import JobFlags, Json, NoSandbox, Remote, Repo, bare_id, local_repo, with_job_flags

if TYPE_CHECKING:
    from culprit.stages import Asking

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
    from culprit import stages

    asking = _asking(flags, on, repo, remote, no_sandbox)
    raise Exit(stages.explain(asking, save, as_json=as_json))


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
    from culprit import stages

    asking = _asking(flags, on, repo, remote, no_sandbox)
    raise Exit(stages.reduce(asking, save, as_json=as_json))


def _asking(flags: JobFlags, on: str | None, repo: Path | None, remote: bool, no_sandbox: bool) -> "Asking":
    from culprit.stages import Asking

    given = bare_id(str(flags.job_file or ""))
    is_id = bool(flags.job_file and re.fullmatch("[0-9a-f]{12}", given) and not flags.job_file.exists())
    if is_id and (repo or flags != JobFlags(job_file=flags.job_file, set_=flags.set_)):
        raise InputError("An earlier job's reproducer cannot change; give only its id, or start from a job file.")
    return Asking(flags, given if is_id else None, on, local_repo(repo), remote, not no_sandbox)


@cli.command()
def export(
    job_id: Annotated[str, Argument(metavar="ID", callback=bare_id)],
    save: Save,
    reduced: Annotated[bool, Option("--reduced", help="With the files that the job has reduced.")] = False,
    remote: Remote = False,
) -> None:
    """Save a job's files, and its criterion as a script for `git bisect run` and for reducers."""
    from culprit import stages

    stages.export(job_id, save, reduced=reduced, remote=remote)


@cli.command("exec")
def execute(
    revision: Annotated[str, Argument(metavar="REV", help="A release or commit; with --job also culprit or parent.")],
    command: Annotated[list[str], Argument(metavar="-- COMMAND...")],
    job: Annotated[str | None, Option(metavar="ID", help="Take that job's project and build.")] = None,
    project: Annotated[str, Option(help="From the configuration.")] = "llvm",
    repo: Repo = None,
    no_sandbox: Annotated[bool, Option("--no-sandbox", help="For a system that forbids user namespaces.")] = False,
) -> None:
    """Run a command in this folder with a revision's tools, which are fetched or built. Exits as the command does."""
    from culprit import shell, terminal
    from culprit.wiring import open_service
    from workers.packages.host import Host

    with open_service() as service:
        if job:
            request = shell.request_for_job(service, revision, bare_id(job))
        else:
            request = shell.request_for_command(revision, command, project, local_repo(repo))
        host = Host.prepare(service.settings, terminal.say, sandboxed=not no_sandbox)
        raise Exit(shell.Shell(service, host, request).run(command))

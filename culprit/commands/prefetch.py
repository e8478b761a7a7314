"""The command that fills the cache for nodes with no internet."""

from dataclasses import replace
from typing import Annotated

from typer import Exit, Option, Typer, echo

from culprit.commands.flags import JobFlags, with_job_flags

cli = Typer()


@cli.command()
@with_job_flags
def prefetch(
    flags: JobFlags,
    needs: Annotated[
        list[str] | None,
        Option(
            metavar="clang,opt", help="What jobs will call, as a node names it when it lacks something. Repeatable."
        ),
    ] = None,
    versions: Annotated[
        str, Option(metavar="17.0.6,18", help="Which releases; by default the newest of each major.")
    ] = "",
    history: Annotated[bool, Option("--history", help="Also clone or update the project's repository.")] = False,
    no_sandbox: Annotated[bool, Option("--no-sandbox", help="For nodes that run with that flag.")] = False,
) -> None:
    """Fill the cache for nodes with no internet: the build tools, C-Vise, and a job's releases and GPU toolkits.

    It runs no job. Exits 3 if something could not be fetched.
    """
    from app.errors import InputError
    from culprit import terminal
    from culprit.jobfile import read_job
    from culprit.prefetching import Prefetch
    from culprit.wiring import open_service
    from workers.context import TaskContext
    from workers.packages.host import Host
    from workers.store.stores import Stores
    from workers.workshop import Workshop

    job = None if replace(flags, project=None) == JobFlags() else read_job(flags, stop_after="releases")
    if versions.strip() and not (job or needs):
        raise InputError("--versions needs to know their tools; give a job, or --needs.")
    with open_service() as service:
        host = Host.prepare(service.settings, terminal.say, sandboxed=not no_sandbox)
        project = (job or {}).get("project") or flags.project or "llvm"
        filling = Prefetch(Workshop(Stores(service, host), TaskContext(terminal.say), project))
        if job:
            filling.for_job(job, _words(versions))
        for each in needs or ():
            filling.for_words(_words(each), _words(versions))
        filling.basics()
        if history:
            filling.history()
        echo("\n  ".join([f"Ready for nodes that use {service.settings.cache}, or a copy of it:", *filling.fetched]))
    for problem in filling.problems:
        terminal.complain(problem)
    raise Exit(3 if filling.problems else 0)


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()

"""Commands for the builds that jobs share: the stored ones, and those that are remembered to fail."""

from typing import Annotated

from typer import Argument, Option, Typer, echo

from app.errors import InputError
from culprit.commands.flags import Json

failures = Typer(help="List and forget the builds that are remembered to fail.", no_args_is_help=True)
cli = Typer()
cli.add_typer(failures, name="unbuildable")
stored = Typer(help="List and forget stored builds.", no_args_is_help=True)
cli.add_typer(stored, name="builds")
Hashes = Annotated[list[str] | None, Argument(metavar="[HASH]...", help="Commits' hashes, or their starts.")]
NodeName = Annotated[str, Option(metavar="NAME", help="Only builds by nodes whose names start with this.")]
Everything = Annotated[bool, Option("--all", help="All of them.")]


@stored.command("list")
def list_stored(as_json: Json = False) -> None:
    """List each configuration with its number of builds, and each build that differed from a clean one."""
    from app.builds.stored import overview
    from app.report.stored import overview_lines
    from culprit import terminal
    from culprit.wiring import open_service

    with open_service() as service:
        found = overview(service)
    if as_json:
        terminal.print_json(found.model_dump(mode="json"))
    else:
        terminal.print_lines([*map(terminal.plain, overview_lines(found))])


@stored.command("forget")
def forget_stored(
    commits: Hashes = None,
    node: NodeName = "",
    configuration: Annotated[str, Option(metavar="ID", help="Only this one of `culprit builds list`.")] = "",
    everything: Everything = False,
) -> None:
    """Forget the stored builds that match all that is given, and the runs on them."""
    from app.builds.forgetting import forget_builds
    from app.builds.stored import stored_builds
    from culprit.wiring import open_service

    starts = [commit.strip().lower() for commit in commits or [] if commit.strip()]
    if not (starts or node.strip() or configuration.strip() or everything):
        raise InputError("Nothing is named; give a commit's hash, --node, --configuration or --all.")
    with open_service() as service:
        chosen = stored_builds(service, starts, node.strip(), configuration.strip().lower())
        if not (chosen or everything):
            raise InputError("No stored build matches; see `culprit builds list`.")
        forgotten = forget_builds(service, chosen)
    echo(f"Forgot {forgotten.builds}.", err=True)
    for job_id in forgotten.answers:
        echo(f"The answer of job {job_id} rested on one; check it with: culprit resume {job_id}", err=True)


@failures.command("list")
def list_failures(as_json: Json = False) -> None:
    """List the builds that are remembered to fail, newest first, each with its node and its first error."""
    from app.builds.failures import remembered
    from app.model.builds.errors import BuildError
    from culprit import terminal
    from culprit.wiring import open_service

    with open_service() as service:
        rows = [
            {
                "target": build.target.key,
                "at": f"{build.created_at:%Y-%m-%dT%H:%MZ}",
                "node": build.node,
                "tools": " ".join([*build.needs.tools, *build.needs.backends]),
                "error": BuildError.read(build.output).line,
            }
            for build in remembered(service)
        ]
    if as_json:
        terminal.print_json({"builds": rows})
    elif rows:
        terminal.print_lines([terminal.plain("  ".join(filter(None, row.values()))) for row in rows])
    else:
        terminal.say("No build is remembered to fail.")


@failures.command()
def forget(commits: Hashes = None, node: NodeName = "", everything: Everything = False) -> None:
    """Forget failed builds, so that the next job tries them again."""
    from app.builds import failures as build_failures
    from culprit.wiring import open_service

    starts = [commit.strip().lower() for commit in commits or []]
    if not (starts or node or everything):
        raise InputError("Nothing is named; give a commit's hash, --node or --all.")
    with open_service() as service:
        failed = [build for build in build_failures.remembered(service) if build.node.startswith(node.strip())]
        for start in starts:
            if not any(build.target.key.startswith(start) for build in failed):
                raise InputError(f"No build of {start} is remembered to fail; see `culprit unbuildable list`.")
        chosen = [build for build in failed if not starts or build.target.key.startswith(tuple(starts))]
        build_failures.forget(service, chosen)
    echo(f"Forgot {len(chosen)}.", err=True)

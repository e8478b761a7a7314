"""The command that reads a bug report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from culprit.commands.flags import Json

cli = Typer()


@cli.command()
def draft(
    report: Annotated[str, Argument(metavar="REPORT", help="A file, - for standard input, or an issue's URL.")],
    title: Annotated[str, Option(help="The report's title; some facts stand only there.")] = "",
    offline: Annotated[bool, Option("--offline", help="Follow no link.")] = False,
    save: Annotated[Path | None, Option(metavar="FOLDER", help="Write job.toml and the sources there.")] = None,
    as_json: Json = False,
) -> None:
    """Read a bug report into a job, and list what is missing. Runs nothing."""
    from app.intake.draft import draft_report
    from culprit.drafting import read_report, save_draft, show_draft
    from culprit.terminal import print_json

    found = draft_report(title, read_report(report), offline=offline)
    job_file = save_draft(found, save) if save else None
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        show_draft(found, job_file)

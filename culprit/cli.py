"""The `culprit` command."""

import sys

import typer

from app.errors import CulpritError, InputError
from culprit.commands import builds, draft, examine, jobs, operate, prefetch, start

cli = typer.Typer(
    help="Finds the LLVM commit that broke a reproducer, or fixed it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (start, examine, draft, jobs, operate, prefetch, builds):
    cli.add_typer(commands.cli)


def main() -> None:
    try:
        cli(prog_name="culprit")
    except BrokenPipeError:
        sys.exit(1)
    except (CulpritError, OSError) as error:
        from culprit.terminal import complain

        complain(str(error) if isinstance(error, CulpritError) else f"{error}; check that path and its permissions.")
        sys.exit(2 if isinstance(error, InputError) else 3)

"""The command that reads a bug report."""

from typer import Typer

cli = Typer()

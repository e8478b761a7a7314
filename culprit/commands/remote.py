"""Commands that talk to a server."""

from typer import Typer

cli = Typer()

"""Commands for whoever runs the service."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer, echo

from app.errors import InputError, MachineError
from culprit.commands.flags import NoSandbox

cli = Typer()
tokens = Typer(help="Create and revoke access tokens.", no_args_is_help=True)
cli.add_typer(tokens, name="token")
Name = Annotated[str, Argument(metavar="NAME", help="Whose it is.")]


@cli.command()
def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    no_worker: Annotated[bool, Option("--no-worker", help="Leave the work to `culprit worker`.")] = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Serve the pages and the API, with one worker."""
    from culprit.server import run_server

    run_server(host, port, with_worker=not no_worker, sandboxed=not no_sandbox)


@cli.command()
def worker(no_sandbox: NoSandbox = False) -> None:
    """Build revisions and run reproducers for the service."""
    from culprit.terminal import say
    from culprit.wiring import log_to_stderr, open_service, stop_on_signals
    from workers.node import Worker
    from workers.toolchains.host import Host

    log_to_stderr()
    with open_service() as service:
        node = Worker(service, Host.prepare(service.settings, say, sandboxed=not no_sandbox))
        stop = stop_on_signals()
        with node:
            say(f"Worker {node.id} is ready.")
            while not stop.wait(1):
                if not node.alive:
                    raise MachineError("The worker stopped; check CULPRIT_BROKER_URL.")


@tokens.command()
def create(name: Name) -> None:
    """Print a new token. It cannot be shown again."""
    from app.jobs.tokens import create_token
    from culprit.wiring import open_service

    with open_service() as service:
        echo(create_token(service.db, name))


@tokens.command()
def revoke(name: Name) -> None:
    """Revoke all tokens of that name."""
    from app.jobs.tokens import revoke_tokens
    from culprit.wiring import open_service

    with open_service() as service:
        if not (count := revoke_tokens(service.db, name)):
            raise InputError(f"No token in use is called {name!r}; check the name.")
        echo(f"Revoked {count}.", err=True)


@cli.command()
def migrate() -> None:
    """Bring the database's tables up to date. The embedded database does this by itself."""
    from culprit.wiring import open_service

    with open_service(migrate=True):
        echo("The database is up to date.", err=True)


@cli.command()
def doctor() -> None:
    """Check that this machine can do jobs, and install the build tools if they are missing."""
    from culprit.doctor import examine

    raise Exit(0 if examine() else 3)

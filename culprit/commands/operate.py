"""Commands for whoever runs the service."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer, echo

from app.errors import InputError
from culprit.commands.flags import NoSandbox

cli = Typer()
tokens = Typer(help="Create, list and revoke access tokens.", no_args_is_help=True)
cli.add_typer(tokens, name="token")
Name = Annotated[str, Argument(metavar="NAME", help="Whose token it is.")]
Limit = Annotated[int | None, Option(min=1, max=10**9, metavar="N", help="Its own limit, in place of the server's.")]


@cli.command()
def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    no_worker: Annotated[bool, Option("--no-worker", help="Leave the work to `culprit worker`.")] = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Serve the pages and the API, with one worker."""
    from culprit.server import run_server

    run_server(host, port, with_worker=not no_worker, sandboxed=not no_sandbox)


@cli.command()
def worker(
    idle_exit: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="Exit once there has been no work for this long.")
    ] = None,
    time_limit: Annotated[
        float | None, Option(min=0, metavar="MINUTES", help="Hand back the current step, and exit, within this time.")
    ] = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Build revisions and run reproducers for the service.

    SIGUSR1 drains it: it finishes its current step, and exits. SIGTERM and Ctrl-C hand that step to another worker.
    """
    from culprit.working import Shift, run_worker

    run_worker(Shift.starting_now(idle_exit, time_limit), sandboxed=not no_sandbox)


@tokens.command()
def create(
    name: Name,
    scope: Annotated[
        list[str] | None, Option(metavar="read|submit|admin", help="What it may do; read and submit by default.")
    ] = None,
    reads_per_minute: Limit = None,
    submissions_per_minute: Limit = None,
    open_jobs: Limit = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from app.tokens import USUAL_SCOPES, create_token
    from culprit.wiring import open_service

    scopes = " ".join(scope or []).lower().replace(",", " ").split() or USUAL_SCOPES
    limits = {"reads_per_minute": reads_per_minute, "submissions_per_minute": submissions_per_minute}
    with open_service() as service:
        echo(create_token(service.db, name, scopes, open_jobs=open_jobs, **limits))


@tokens.command("list")
def list_tokens() -> None:
    """List the tokens in use, with their scopes and their own limits."""
    from app.tokens import live_tokens
    from culprit.wiring import open_service

    with open_service() as service:
        for token in live_tokens(service.db):
            names = ("reads_per_minute", "submissions_per_minute", "open_jobs")
            limits = [f"{name}={value}" for name in names if (value := getattr(token, name))]
            echo("  ".join([f"{token.name:20}", f"{token.created_at:%Y-%m-%d}", ",".join(token.scopes), *limits]))


@tokens.command()
def revoke(name: Name) -> None:
    """Revoke all tokens of that name."""
    from app.tokens import revoke_tokens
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

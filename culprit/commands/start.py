"""Commands that start a job."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer, echo

from culprit.commands.flags import (
    Bad,
    CherryPick,
    Find,
    Good,
    JobFlags,
    Json,
    NoSandbox,
    Remote,
    Repo,
    Revert,
    Set,
    StopAfter,
    bare_id,
    with_job_flags,
)

cli = Typer()


@cli.command()
@with_job_flags
def run(
    flags: JobFlags,
    stop_after: StopAfter = None,
    repo: Repo = None,
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Bisect on this machine.

    Exits 0 for a culprit, 1 for another conclusion, 2 for bad input, 3 where the machine cannot do the job.
    """
    from culprit.connecting import open_client
    from culprit.following import Following
    from culprit.jobfile import read_job
    from workers.history.repository import require_git

    job = read_job(flags, stop_after=stop_after)
    if job.get("stop_after") != "releases":
        require_git()
    with open_client(remote=False, sandboxed=not no_sandbox, repo=repo) as client:
        raise Exit(Following(client, as_json, is_worked_on_here=True).to_exit_code(client.submit(**job)["id"]))


@cli.command()
@with_job_flags
def releases(
    flags: JobFlags,
    versions: Annotated[
        str, Option(metavar="17.0.6,18", help="Which releases; by default the newest of each major.")
    ] = "",
    assertions: Annotated[
        bool, Option("--assertions", help="First build them with assertions, and keep them.")
    ] = False,
    repo: Repo = None,
    output: Annotated[bool, Option("--output", help="Show what each release printed.")] = False,
    diff: Annotated[bool, Option("--diff", help="Show how each one's output differs from the one before.")] = False,
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Give the verdict on each prebuilt release. Needs no clone. Exits 1 if none could be judged."""
    from culprit.connecting import open_client
    from culprit.following import Following
    from culprit.jobfile import read_job

    asked = versions.replace(",", " ").split()
    job = read_job(flags, stop_after="releases", versions=asked or None, build_releases=assertions or None)
    with open_client(remote=False, sandboxed=not no_sandbox, repo=repo) as client:
        following = Following(
            client,
            as_json,
            is_worked_on_here=True,
            only_releases=True,
            detail="diff" if diff else "output" if output else None,
        )
        raise Exit(following.to_exit_code(client.submit(**job, notify=False)["id"]))


@cli.command()
@with_job_flags
def submit(
    flags: JobFlags,
    stop_after: StopAfter = None,
    watch: Annotated[bool, Option("--watch", help="Follow the job to its end, and exit as `run` does.")] = False,
    idempotency_key: Annotated[
        str | None, Option(metavar="KEY", help="A repeat with this key gets the same job.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Start a job on the server at CULPRIT_URL, and print its id."""
    from culprit.connecting import open_client
    from culprit.following import Following
    from culprit.jobfile import read_job
    from culprit.terminal import print_json, say

    fields = read_job(flags, stop_after=stop_after)
    with open_client(remote=True) as client:
        job = client.submit(idempotency_key=idempotency_key, **fields)
        say(f"Submitted {job['url'] or job['id']}")
        if watch:
            raise Exit(Following(client, as_json).to_exit_code(job["id"]))
    say(f"Follow it with: culprit watch {job['id']}")
    print_json(job) if as_json else echo(job["id"])


@cli.command()
def resume(
    job_id: Annotated[str, Argument(metavar="ID", help="A job's id or link.", callback=bare_id)],
    good: Good = None,
    bad: Bad = None,
    find: Find = None,
    overrule: Annotated[
        list[str] | None, Option(metavar="REV=good|bad|skip|withdraw", help="Your own verdict on a commit. Repeatable.")
    ] = None,
    stop_after: StopAfter = None,
    revert: Revert = None,
    cherry_pick: CherryPick = None,
    set_: Set = None,
    repo: Repo = None,
    remote: Remote = False,
    as_json: Json = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Start a job that keeps an earlier job's runs, with other ends or verdicts if you like."""
    from culprit.connecting import open_client
    from culprit.following import Following
    from culprit.jobfile import read_changes

    verdicts = {revision: verdict for revision, _, verdict in (each.partition("=") for each in overrule or [])}
    carried = {"revert": revert, "cherry_pick": cherry_pick}
    changes = read_changes(set_, good=good, bad=bad, find=find, stop_after=stop_after, overrule=verdicts, **carried)
    with open_client(remote=remote, sandboxed=not no_sandbox, repo=repo) as client:
        following = Following(client, as_json, is_worked_on_here=not remote)
        raise Exit(following.to_exit_code(client.resume(job_id, **changes)["id"]))

"""A server's jobs, in the terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.text import Text

from app.errors import InputError, MachineError
from app.model.result import JobResult, JobSummary
from culprit import terminal
from culprit.client import Client, ClientError, Json


@contextmanager
def connect() -> Iterator[Client]:
    try:
        with Client(on_outage=lambda error: terminal.say(f"{error} Trying again.")) as client:
            yield client
    except ClientError as error:
        raise (MachineError if error.passing or error.status == 500 else InputError)(str(error)) from None


def watch_to_end(client: Client, job_id: str, *, as_json: bool) -> int:
    """Returns the exit code."""
    try:
        job = terminal.follow(map(JobResult.model_validate, client.watch(job_id, brief=not as_json)))
    except KeyboardInterrupt:
        terminal.say(
            f"The job goes on. Follow it with `culprit watch {job_id}`, or stop it with `culprit cancel {job_id}`."
        )
        return terminal.INTERRUPTED
    return terminal.conclude(job, f"culprit resume {job.id} --remote", as_json=as_json)


def show_job(given: Json, *, as_json: bool) -> None:
    job = JobResult.model_validate(given)
    if as_json:
        return terminal.print_json(job.model_dump_json(indent=2))
    return terminal.show_result(job)


def show_list(jobs: Sequence[Json]) -> None:
    if not jobs:
        return terminal.say("No jobs match.")
    return terminal.print_lines([_summary_line(JobSummary.model_validate(job)) for job in jobs], crop=True)


def _summary_line(job: JobSummary) -> Text:
    outcome = job.kind if job.state == "finished" and job.kind else job.state
    colour = {"culprit": "green", "failed": "red", "running": "cyan"}.get(outcome, "")
    return Text.assemble(
        f"{job.id}  {job.created_at.astimezone():%Y-%m-%d %H:%M}  ",
        (f"{outcome:16}", colour),
        f"  {(job.commit or '-')[:12]:12}  ",
        terminal.plain(" ".join(job.title.split())),
        terminal.plain(f"  ({job.submitter})" if job.submitter else "", "dim"),
    )


def show_logs(pieces: Iterable[Json], read_titles: Callable[[], dict[int, str]]) -> None:
    titles: dict[int, str] = {}
    step, text = None, "\n"
    for piece in pieces:
        if piece["step"] != step:
            if (step := piece["step"]) not in titles:
                titles = read_titles()
            gap = "" if text.endswith("\n") else "\n"
            terminal.print_lines([terminal.plain(f"{gap}==> Step {step}: {titles.get(step, '')}", "bold")])
        sys.stdout.write(text := terminal.plain(piece["text"]).plain)
        sys.stdout.flush()

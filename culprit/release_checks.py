"""Tries each kind of job on each prebuilt release."""

import tomllib
from functools import partial
from importlib.resources import files

from app.jobs.service import Service
from app.jobs.submission import Origin, submit
from app.model.result import JobResult
from app.model.revisions import version_key
from app.model.spec import Submission
from culprit import terminal
from culprit.embedded import own_worker

_CHECKS = tomllib.loads(files("culprit").joinpath("release_checks.toml").read_text(encoding="utf-8"))
_MARKS = {"good": "yes", None: "-"}


def check_releases() -> int:
    """Prints a Markdown table, and on standard error why each release failed. Returns the exit code."""
    rows = {}
    with own_worker(sandboxed=True, quiet=True) as run:
        for kind in _CHECKS:
            terminal.say(f"Trying {kind}")
            if (job := run(partial(_submit, kind))).state == "cancelled":
                return terminal.INTERRUPTED
            _tell_problems(job)
            rows[kind] = {version_key(release.version)[0]: release.verdict for release in job.releases}
    majors = sorted({major for row in rows.values() for major in row})
    lines = [["", *map(str, majors)], ["---", *[":-:"] * len(majors)]]
    lines += [[kind, *(_MARKS.get(row.get(major), "no") for major in majors)] for kind, row in rows.items()]
    terminal.print_lines([terminal.plain(f"| {' | '.join(cells)} |") for cells in lines])
    return 0


def _submit(kind: str, service: Service, owner: str) -> str:
    job = Submission(title=kind, stop_after="releases", **_CHECKS[kind])
    return submit(service, job, Origin(owner=owner), notify=False)


def _tell_problems(job: JobResult) -> None:
    problems = [f"{each.version}: {each.reason[:200]}" for each in job.releases if each.verdict != "good"]
    for problem in [job.error.message] if job.error else problems:
        terminal.say(f"  {problem}")

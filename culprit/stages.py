"""Asks for a pass or a smaller input, here or on a server, and saves what comes of it."""

import io
import shlex
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from app.jobs import examples, results
from app.jobs.resuming import Changes, resume
from app.jobs.service import Service
from app.jobs.submission import Origin, submit
from app.model.result import JobResult
from app.model.revisions import release_in
from app.model.spec import Only, Submission
from app.report.export import JOB_FILE, REDUCED
from culprit import terminal
from culprit.commands.flags import JobFlags
from culprit.embedded import own_worker
from culprit.folders import require_empty, save_files
from culprit.jobfile import apply_settings, read_submission
from culprit.remote import connect
from culprit.wiring import open_service

Artifacts = Callable[[str, str], bytes]
"""By the job's id and the file's name."""


@dataclass(frozen=True)
class Asking:
    flags: JobFlags
    earlier: str | None
    on: str | None
    local_repo: str | None
    remote: bool
    sandboxed: bool

    def to_end(self, only: Only) -> JobResult:
        asked = self._changes(only) if self.earlier else self._submission(only)
        if self.remote:
            return self._on_server(asked)

        def start(service: Service, owner: str) -> str:
            origin = Origin(local_repo=self.local_repo, owner=owner)
            if isinstance(asked, Changes):
                return resume(service, str(self.earlier), asked, origin)
            return submit(service, asked, origin, notify=False)

        with own_worker(sandboxed=self.sandboxed, quiet=False) as run:
            return run(start)

    def _changes(self, only: Only) -> Changes:
        fields: dict[str, Any] = {"only": only, "bad": self.on}
        apply_settings(fields, self.flags.set_ or [])
        return Changes.read(fields, "The changes")

    def _submission(self, only: Only) -> Submission:
        job = read_submission(self.flags, only=only, bad=self.on or None)
        on_a_release = not self.local_repo and (not job.bad or release_in(job.bad))
        return job.model_copy(update={"stop_after": "releases" if on_a_release else "commit", "versions": ()})

    def _on_server(self, asked: Changes | Submission) -> JobResult:
        fields = asked.model_dump(mode="json", exclude_defaults=True, exclude={"files"})
        with connect() as client:
            if isinstance(asked, Changes):
                job_id = client.resume(str(self.earlier), **fields)["id"]
            else:
                job_id = client.submit(files=asked.files, **fields)["id"]
            try:
                return terminal.follow(map(JobResult.model_validate, client.watch(job_id)))
            except KeyboardInterrupt:
                return JobResult.model_validate(client.cancel(job_id))


def explain(asking: Asking, folder: Path | None, *, as_json: bool) -> int:
    require_empty(folder)
    job = asking.to_end("explain")
    files = job.explanation.files if job.explanation else ()
    if folder and files:
        with _artifacts(asking.remote) as read:
            save_files({name: read(job.id, name) for name in files}, folder)
    terminal.conclude_stage(job, as_json=as_json)
    if files:
        terminal.say(f"Saved {' and '.join(files)} in {folder}." if folder else "To get the IR, add --save FOLDER.")
    return _exit_code(job, bool(job.explanation and job.explanation.pass_name))


def reduce(asking: Asking, folder: Path, *, as_json: bool) -> int:
    require_empty(folder)
    job = asking.to_end("reduce")
    if saved := bool(job.reduction and job.reduction.files):
        with _artifacts(asking.remote) as read:
            save_files(_unzipped(read(job.id, REDUCED)), folder)
    terminal.conclude_stage(job, as_json=as_json)
    if saved:
        terminal.say(f"Saved. Run it with: culprit run {shlex.quote(str(folder / JOB_FILE))}")
    return _exit_code(job, saved)


def export(job_id: str, folder: Path, *, reduced: bool, remote: bool) -> None:
    require_empty(folder)
    if reduced:
        with _artifacts(remote) as read:
            packed = read(job_id, REDUCED)
    elif remote:
        with connect() as client:
            packed = client.export(job_id)
    else:
        with open_service() as service:
            packed = examples.export(service, job_id)
    save_files(files := _unzipped(packed), folder)
    terminal.say(f"Saved {', '.join(files)} in {folder}.")


@contextmanager
def _artifacts(remote: bool) -> Iterator[Artifacts]:
    if remote:
        with connect() as client:
            yield client.artifact
    else:
        with open_service() as service:
            yield partial(results.artifact, service)


def _unzipped(packed: bytes) -> Mapping[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _exit_code(job: JobResult, has_answer: bool) -> int:
    return terminal.INTERRUPTED if job.state == "cancelled" else int(not has_answer)

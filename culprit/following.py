"""Follows a job to its end, shows its answer, and gives the command's exit code."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from app.errors import InputError, MachineError
from app.model.result import JobResult
from app.model.targets import Sanitizers
from app.report.document import heading
from culprit.client import Client, Json
from culprit.progress import follow
from culprit.showing import Detail, show_follow_up, show_result
from culprit.terminal import print_json, say

if TYPE_CHECKING:
    from culprit.here import Here

INTERRUPTED = 130


@dataclass(frozen=True)
class Following:
    client: "Client | Here"
    as_json: bool
    is_worked_on_here: bool = False
    """Then it ends with the command, and so do its follow-ups."""
    only_releases: bool = False
    """The command asks for no more than the releases' verdicts."""
    detail: Detail | None = None

    def to_exit_code(self, job_id: str) -> int:
        try:
            return self.conclude(self.to_end(job_id))
        except KeyboardInterrupt:
            say(f"The job goes on. Follow it with `culprit watch {job_id}`, or stop it with `culprit cancel {job_id}`.")
            return INTERRUPTED

    def to_end(self, job_id: str) -> JobResult:
        versions = self.client.watch(job_id, brief=not self.as_json)
        return follow(map(JobResult.model_validate, versions), with_verdicts=not self.only_releases)

    def conclude(self, job: JobResult) -> int:
        """The conclusion is shown before its follow-ups run, unless it is JSON, of which there is only one."""
        if not self.as_json and (
            not job.error or job.cost.builds or (self.only_releases and job.error.kind == "machine" and job.releases)
        ):
            show_result(job.model_copy(update={"error": None}), self.detail)
            self._suggest(job)
        for follow_up in job.follow_ups if self.is_worked_on_here else ():
            later = follow(map(JobResult.model_validate, self.client.watch(follow_up.id)), with_verdicts=False)
            if not self.as_json:
                show_follow_up(later)
        if self.as_json:
            print_json(self._as_json(job))
        if job.error:
            raise (InputError if job.error.kind == "input" else MachineError)(job.error.message)
        if job.state == "cancelled" and self.is_worked_on_here:
            return INTERRUPTED
        return 0 if self._has_answer(job) else 1

    def _as_json(self, job: JobResult) -> Json:
        shown, end = self.client.job(job.id), job.conclusion
        if not self.only_releases:
            return shown
        summary = end.summary if end else job.error.message if job.error else f"{heading(job)}."
        return shown | {"failure": job.progress.failure, "summary": summary, "fixed_in": end and end.fixed_in}

    def _has_answer(self, job: JobResult) -> bool:
        if job.spec.only:
            return bool((job.explanation and job.explanation.pass_name) or (job.reduction and job.reduction.files))
        if self.only_releases:
            is_judged = any(release.verdict != "other" for release in job.releases)
            return bool(is_judged and job.conclusion and job.conclusion.kind == "releases")
        return bool(job.conclusion and job.conclusion.commit)

    def _suggest(self, job: JobResult) -> None:
        end = job.conclusion
        resume = f"culprit resume {job.id} --remote" if isinstance(self.client, Client) else f"culprit resume {job.id}"
        if job.spec.only:
            return
        if end is None or job.state != "finished" or (end.kind == "range" and not end.commits):
            say(f"Go on with: {resume}")
        elif offer := end.to_carry:
            say(f"Go on with: {resume} {'--revert' if offer.revert else '--cherry-pick'} {offer.commits[0][:12]}")
        elif any(isinstance(step.target, Sanitizers) for step in job.steps[-1:]) and not end.bad:
            say(f"To go on all the same: {resume} --set sanitize=false")
        elif end.kind == "suspect" or (end.kind == "releases" and (end.good or not end.bad)):
            say(f"Go on with: {resume} --stop-after commit")
        elif end.fixed_in:
            say(f"Search for the fix with: {resume} --find fix{'' if end.has_commits else ' --stop-after commit'}")

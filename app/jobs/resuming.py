"""Going on from a job's evidence, in a new job. What cannot work is refused here, before anything changes."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from sqlalchemy import select

from app.db.models import Job, OpenedMerge
from app.errors import InputError
from app.jobs.follow_ups import examining, inherited_trial
from app.jobs.service import Service
from app.jobs.submission import Origin, Predecessor, files_of, find_job, submit
from app.model.field_types import Blankable, Revisions, RevisionText
from app.model.history import Line
from app.model.overrules import OverruleChange, changed_overrules, check_overrules
from app.model.spec import Budget, Only, Overrule, StopAfter
from app.model.submission import Submission
from app.model.value import AnyCase, UserInput
from app.tokens import name_of


class Changes(UserInput):
    """What may differ in a job that goes on from another's evidence. The reproducer and its rules may not."""

    good: Annotated[RevisionText | None, Blankable] = None
    bad: Annotated[RevisionText | None, Blankable] = None
    find: Annotated[Literal["regression", "fix"] | None, AnyCase] = None
    stop_after: Annotated[StopAfter | None, AnyCase] = None
    only: Annotated[Only | None, AnyCase] = None
    """Explain or reduce, on `bad` if that is given, and search for no commit."""
    overrule: dict[RevisionText, OverruleChange] = {}
    budget: Budget | None = None
    sanitize: bool | None = None
    revert: Revisions = ()
    cherry_pick: Revisions = ()
    """With `revert`, commits to carry beside the earlier job's. Where it ended in a range, only that is searched."""


def resume(service: Service, job_id: str, changes: Changes, origin: Origin) -> str:
    asked = changes.model_dump_json(exclude_unset=True)
    with service.db.read() as session:
        earlier = find_job(session, job_id)
        # The same changes give another spec once the earlier job has moved on.
        same = select(Job.id).filter_by(idempotency_key=origin.stored_key, continues=job_id, changes=asked)
        if origin.stored_key and (repeated := session.scalar(same)):
            return repeated
        line, is_own = earlier.line, name_of(session, earlier.token_id) == name_of(session, origin.token_id)
        insides = session.scalars(select(OpenedMerge.inside).filter_by(job_id=job_id))
        brought = [commit for inside in insides for commit in inside.commits]
        fields: dict[str, Any] = earlier.spec.model_dump() | {"files": files_of(session, job_id)}
    if earlier.local_repo and not origin.owner:
        raise InputError(f"Job {job_id} ran on a local repository; go on with `culprit resume {job_id}` there.")
    turns = changes.find not in (None, earlier.spec.find)
    given = changes.model_dump(exclude_none=True, exclude_unset=True, exclude={"revert", "cherry_pick"})
    fields |= (
        _ends(earlier, turns)
        | _carrying(earlier, changes, turns)
        | given
        | {"budget": fields["budget"] | given.get("budget", {})}
    )
    fields |= {"overrule": _overrules(earlier, changes, line, brought, turns), "only": None}
    if changes.only:
        fields |= examining(changes.only, changes.bad, earlier)
    if fields["stop_after"] != "releases":
        fields["versions"] = ()
    fields["build_releases"] &= bool(earlier.coverage) and fields["stop_after"] == "releases"  # unless they are built
    if not service.settings.slack_bot_token:  # a change cannot remove the channel
        fields["slack_channel"] = None
    if not is_own:  # the callback is its submitter's
        fields["callback"] = None
    if line and not turns:
        _check_order(line, fields["good"], fields["bad"])
    end = earlier.conclusion
    known_good = end.good if turns and end and end.good and end.has_commits else earlier.known_good
    after = Predecessor(job_id, known_good, inherited_trial(earlier), changes=asked)
    origin = replace(origin, local_repo=origin.local_repo or earlier.local_repo)
    return submit(service, Submission.read(fields, "The job"), origin, after)


def _ends(earlier: Job, turns: bool) -> dict[str, Any]:
    ends = {}
    if earlier.ends:  # branches and dates may mean other commits by now
        good, bad = earlier.ends.good, earlier.ends.bad
        ends = {"good": good and good.commit, "bad": bad and bad.commit}
    elif earlier.conclusion and not earlier.spec.bad:  # trunk may have another failure than the one that was shown
        ends["bad"] = earlier.conclusion.bad
    if turns:  # the old good end lies on the wrong side
        ends["good"] = earlier.conclusion.fixed_in if earlier.conclusion else None
    return ends


def _carrying(earlier: Job, changes: Changes, turns: bool) -> dict[str, Any]:
    build, end = earlier.spec.build, earlier.conclusion
    held = earlier.ends.carried if earlier.ends else build
    carried = {"revert": (*held.revert, *changes.revert), "cherry_pick": (*held.cherry_pick, *changes.cherry_pick)}
    fields: dict[str, Any] = {"build": build.model_dump() | carried}
    if (changes.revert or changes.cherry_pick) and end and end.kind == "range" and end.good and not turns:
        fields |= {"good": end.good, "bad": end.bad}
    return fields


def _overrules(
    earlier: Job, changes: Changes, line: Line | None, brought: list[str], turns: bool
) -> dict[str, Overrule]:
    """Where the line is not known, or will be another, a worker checks them with git."""
    held = {} if turns else earlier.ends.overrule if earlier.ends else earlier.spec.overrule
    # The user may call a commit by the name under which it was first overruled.
    resolved = dict(zip(earlier.spec.overrule, held, strict=True)) if len(held) == len(earlier.spec.overrule) else {}
    wanted = {resolved.get(name, name): verdict for name, verdict in changes.overrule.items()}
    if not (line and earlier.ends) or turns or changes.good or changes.bad:
        return changed_overrules(held, wanted, None)
    overrules, place = changed_overrules(held, wanted, Line([*dict.fromkeys([*line.commits, *brought])])), line.position
    good = earlier.ends.good.commit if earlier.ends.good else None
    bad = line.commits[-1] if earlier.ends.bad else None
    check_overrules(overrules, good, bad, lambda one, other: {one, other} <= place.keys() and place[one] > place[other])
    return overrules


def _check_order(line: Line, good: str | None, bad: str | None) -> None:
    if good and bad and line.position.get(good, -1) >= line.position.get(bad, len(line)):
        raise InputError(
            f"'good' ({good[:12]}) does not lie on the good side of 'bad' ({bad[:12]}); check both.", "good"
        )

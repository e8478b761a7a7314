"""The search for the pass, in words."""

from app.model.result import Explanation
from app.model.targets import Target
from app.planner.pass_search import Guilty, Invocation, NoPass

_WHY_NONE = {
    "none_ran": "On {on}, no optional pass runs before the failure, so none is named.",
    "all_off": "On {on}, the failure shows with every optional pass off, so none is named.",
    "not_when_counted": "On {on}, the failure does not show while passes are counted, so none is named.",
    "unclear_before": "On {on}, the job cannot be judged with fewer passes, so none is named.",
    "flaky": "On {on}, the job does not behave alike in every run, so no pass is named.",
    "metric": "Switching passes off changes any number, so no pass is named for a metric.",
    "time": "On {on}, finding the pass takes longer than was allowed.",
}


def explanation_of(found: Guilty | NoPass, on: Target) -> Explanation:
    if isinstance(found, NoPass):
        summary = _WHY_NONE[found.why].format(on=on)
        if found.detail and found.why == "all_off":
            summary += f" The crash is in '{found.detail}', which cannot be switched off."
        elif found.detail:
            summary += f" It then gives: {found.detail}."
        return Explanation(summary=summary, on=on, out_of_time=found.why == "time")
    last = found.invocation
    subject = f"{last.pass_name} on {last.function or 'the module'}"
    summary = (
        f"On {on}, the failure first shows {'in' if found.ends_in_it else 'after'} {subject}: "
        f"pass {last.number} {_where(last)}. That pass may only expose another's fault."
    )
    return Explanation(
        pass_name=last.pass_name,
        function=last.function or None,
        summary=summary,
        on=on,
        limit=last.number,
        side=last.side or None,
    )


def _where(invocation: Invocation) -> str:
    side = f"{invocation.side} " if invocation.side else ""
    if invocation.links:
        return f"of the {side}link"
    if not invocation.triple:
        return f"of {invocation.tool}" + (f" on {invocation.file}" if invocation.file else "")
    return f"of the {side}compile of {invocation.file}" + (f" for {invocation.triple}" if side == "device " else "")

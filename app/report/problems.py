"""The error of a job that ends without a conclusion."""

from app.model.result import Problem
from app.planner import findings


def problem_of(reason: findings.Mistake) -> Problem:
    if isinstance(reason, findings.CallsNothing):
        advice = "name the revision's compiler, as in `make CC=clang CXX=clang++`"
        return Problem(
            kind="input", message=f"The job ran without calling any of LLVM's tools; {advice}.", field="command"
        )
    if isinstance(reason, findings.Refused):
        fault, message, field = reason.cause
        return Problem(kind="input" if fault == "input" else "machine", message=message, field=field)
    failure = reason.failure
    where = "the one toolchain" if reason.toolchains == 1 else f"any of the {reason.toolchains} toolchains"
    advice = "Correct the command."
    if failure.hidden:
        advice = f"The sandbox hides {failure.hidden}; have it listed under 'sandbox.mounts' in the configuration."
    elif failure.is_absence:
        advice = "It sees only the job's 'files' and the system's /usr, and has no network; add what it lacks."
    message = (
        f"The job does not get through on {where} that it was tried on ({failure}). {advice} "
        "If that is the failure you mean, match its message in 'bad_when'."
    )
    return Problem(kind="input", message=message, field=failure.step)

"""Why a job's ends taught no criterion, and what to do about it."""

from typing import assert_never

from app.criteria.failure import ASSERTIONS
from app.criteria.unlearned import (
    AlreadyFailing,
    NeverFailed,
    NoCriterion,
    NoLonger,
    NotWorse,
    OnlyGoodEndFails,
    SameOutput,
    TooFewNumbers,
)
from app.report.sentences import counted

_RARELY = "If it fails rarely, raise 'budget.attempts'."


def why_no_criterion(why: NoCriterion, *, bad: str | None = None, good: str | None = None) -> str:
    """`bad` and `good` name what was run, where that needs saying."""
    names = {"bad": bad or "the bad end", "good": good or "the good end"}
    both = f"{names['bad']} and {names['good']}" if bad or good else None
    match why:
        case NeverFailed(passes=0, reason=reason):
            sentence = f"{names['bad']} could not be judged ({reason})."
        case NeverFailed(runs, passes):
            sentence = f"{names['bad']} passed in {passes} of {counted(runs, 'run')}, and never failed."
        case SameOutput():
            sentence = f"{both or 'both ends'} exit 0 and print the same."
        case NoLonger(0, _) | NoLonger(_, 0):
            sentence = f"{both or 'the ends'} do not both print code; have the command do so, as with -S -o -."
        case NoLonger(fewer, count):
            length = counted(count, "instruction")
            sentence = f"{names['bad']} gives {length}, which is no more than the {fewer} of {names['good']}."
        case AlreadyFailing(tests):
            failing = f"the {counted(tests, 'test')} that {names['bad']} fails"
            sentence = f"of {failing}, none passes on {names['good']}."
        case OnlyGoodEndFails(reason):
            sentence = f"{names['bad']} passes, and it is {names['good']} that does not ({reason})."
        case TooFewNumbers(end, count, runs):
            sentence = f"{names[end]} gave a number in only {count} of {runs} runs."
        case NotWorse(low, high, bad_is_better):
            problem = (
                f"{names['bad']} is the better one" if bad_is_better else f"{both or 'the ends'} cannot be told apart"
            )
            sentence = f"{problem}: good measured {low[0]:.6g} to {low[1]:.6g}, and bad {high[0]:.6g} to {high[1]:.6g}."
        case _:
            assert_never(why)
    starts_with_name = any(name and sentence.startswith(name) for name in (bad, good))
    return sentence if starts_with_name else sentence[0].upper() + sentence[1:]


def ends_advice(why: NoCriterion) -> str:
    match why:
        case NeverFailed(passes=0, failure=failure):
            advice = "Check the commands against the output. If that is the failure you mean, match it with 'bad_when'."
            if failure and failure.kind in ASSERTIONS:
                advice += " Releases have no assertions; to build without them too, set 'build.assertions' to false."
            return advice
        case NeverFailed():
            return f"If it exits 0 when it goes wrong, add 'good' or 'bad_when'. {_RARELY}"
        case AlreadyFailing():
            return "Give a 'good' on which the tests pass, or none to have one found."
        case TooFewNumbers() | NotWorse():
            return "Check the ends and 'metric', or make the measured work larger so that it stands out from the noise."
    return "Check the ends and the command, or say what is good and bad in 'good_when' and 'bad_when'. " + _RARELY

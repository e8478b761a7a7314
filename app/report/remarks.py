"""The side notes of a conclusion."""

from typing import assert_never

from app.model.builds.needs import Needs
from app.model.wording import first_few
from app.planner import findings
from app.planner.findings import StandIn
from app.report.sentences import counted


def remark_in_words(remark: findings.Remark) -> str:
    match remark:
        case StandIn(end, given, used, obstacle):
            if obstacle is None:
                return f"The {end} end is on another branch, which meets this one at {used[:12]}."
            why = "is skipped" if obstacle.kind == "skipped" else f"does not build ({obstacle.detail})"
            return f"The {end} end, {given[:12]}, {why}, so {used[:12]} became the {end} end."
        case findings.FailsOnAnything(commit):
            return f"{commit[:12]} fails even on a trivial input, which other commits built in the same way pass."
        case findings.GoneOnTrunk(tip):
            return f"Trunk, at {tip[:12]}, no longer fails; you can search for the fix."
        case findings.UnusedOverrule(commit):
            return f"Your verdict on {commit[:12]} was not used: it does not lie between the ends of the search."
        case findings.Alternated(node, rounds):
            return f"Both were run in turn on one node, {node}, for {counted(rounds, 'round')}."
        case findings.RicherBuilds(needs, own):
            return _other_builds(needs, own)
        case findings.NotPrebuilt(end, stand_in):
            consequence = f"{stand_in} stands in for it" if stand_in else "it was not run"
            return f"{end} is not a prebuilt release, so {consequence}."
        case findings.OnOneFile(is_confirmed):
            confirmed = " The whole project gives the same verdicts on these two commits." if is_confirmed else ""
            return f"Those runs were of the one file.{confirmed}"
        case findings.Unopened("shape"):
            return "It is a merge of over two parents, or of unrelated histories, which Culprit cannot take apart."
        case findings.Unopened():
            return "It is a merge. Runs of it and its parent do not bear out your verdict, so none was made inside it."
        case findings.OtherTests(tests):
            return f"Another commit must have broken {first_few(tests, 5)}, which still passed here."
        case findings.GuessedGood(version, bad):
            return f"{version} was taken as good because it differs from {bad}; give 'good' if it is not."
        case _:
            assert_never(remark)


def _other_builds(needs: Needs, own: Needs) -> str:
    differences = []
    if needs.optimize != own.optimize:
        differences.append("is optimised" if needs.optimize else "is not optimised")
    if needs.model_copy(update={"optimize": own.optimize}) != own:
        held = ", ".join([*needs.tools, *needs.backends, *needs.runtimes, *needs.architectures])
        differences.append(f"holds more than the job needs: {held}")
    return f"Both are stored builds of one configuration that {', and '.join(differences)}."

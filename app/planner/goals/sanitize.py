"""A wrong result in C or C++ is tried under the sanitizers before it is called LLVM's."""

from app.criteria.reading import read_failure
from app.model.shell import commands_in
from app.model.targets import Sanitizers
from app.planner.case import Case, Move
from app.planner.evidence import PREBUILT
from app.planner.findings import Finding, UndefinedBehaviour
from app.planner.tasks import RunTarget


def rule_out_undefined_behaviour(case: Case) -> Move | None:
    if report := case.undefined_behaviour:
        return Finding(UndefinedBehaviour(report))
    facts = case.snapshot.facts
    tried = {*facts.given_up, *(seen.target for seen in facts.observations)}
    if untried := [target for target in _sanitizers_for(case) if target not in tried]:
        return [RunTarget(target=untried[0], times=1, configuration=PREBUILT)]
    return None


def _sanitizers_for(case: Case) -> list[Sanitizers]:
    spec, needs, example = case.spec, case.snapshot.recipe.needs, case.earliest_example
    if not (example and spec.sanitize and spec.reproducer.runs_a_program) or spec.metric or spec.only:
        return []
    failure = read_failure(example.run.outcome)
    # A job with runtimes of its own is about those, or has code that no sanitizer sees.
    if (
        (failure and failure.is_compilers)
        or "clang" not in needs.projects
        or needs.runtimes
        or needs.offload
        or spec.gpu
    ):
        return []
    # MemorySanitizer takes what an unchecked library wrote for uninitialised, and C++ has such a library.
    links_more = any(command.has(r"-l(?!m$).+") for command in commands_in(spec.command))
    if links_more or case.snapshot.setup.is_project or "clang++" in needs.tools:
        return [Sanitizers("address,undefined")]
    return [Sanitizers("address,undefined"), Sanitizers("memory")]

"""A job as a folder that stands alone: its files, a job.toml, and its criterion as a script."""

import inspect
import io
import pprint
import signal
import zipfile
from collections.abc import Iterable, Mapping
from typing import Any

from app.criteria import code
from app.criteria.comparisons import ByInstructionCount, ByOutput, ByQuotedCode, ByReference
from app.criteria.criteria import BySignature, ByThreshold, Criterion
from app.criteria.failures import CRASH, DRIVER_ERROR, Failure
from app.model.revisions import version_key
from app.model.scripts import is_archive
from app.model.spec import JobSpec, Rule
from app.model.targets import Commit, Release, Target
from app.model.wording import pattern_for
from app.report import verdict_script
from app.report.toml import toml_of

REDUCED = "reduced.zip"
JOB_FILE = "job.toml"
# What belongs to the job as it was submitted, and not to its reproducer.
_LEFT_OUT = {"only", "reduce", "explain", "stop_after", "versions", "alternatives", "callback", "slack_channel"}
_ANY_ERROR = r"^[^\s:]+:\d+:\d+: (fatal )?error: "


def bundle(criterion: Criterion, files: Mapping[str, bytes], good: Target | None, bad: Target) -> bytes:
    """A zip file. Ours give way to the job's own files of the same name."""
    spec = criterion.spec
    job = spec.model_dump(mode="json", exclude_defaults=True, exclude={*_LEFT_OUT, "good", "bad", "overrule"})
    job |= {end: _revision(target) for end, target in (("good", good), ("bad", bad)) if target}
    if isinstance(good, Release) and isinstance(bad, Release):
        job["find"] = "fix" if version_key(good.version) > version_key(bad.version) else "regression"
    own = {JOB_FILE: toml_of(job | {"files": [*files]})}
    if comparison := _comparison(criterion):
        own |= {"instructions.py": inspect.getsource(code)} if comparison["as_code"] else {}
    if comparison is not None:
        facts = pprint.pformat(_facts(criterion, files) | comparison, width=120, sort_dicts=False)
        own["verdict.py"] = inspect.getsource(verdict_script).replace("Any] = {}", f"Any] = {facts}", 1)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in ({f"{'culprit-' * (n in files)}{n}": text for n, text in own.items()} | {**files}).items():
            archive.writestr(entry := zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
            entry.external_attr = (0o100755 if name.endswith((".py", ".sh")) else 0o100644) << 16
    return packed.getvalue()


def _revision(target: Target) -> str:
    assert isinstance(target, Commit | Release)
    return target.version if isinstance(target, Release) else target.hash


def _facts(criterion: Criterion, files: Iterable[str]) -> dict[str, Any]:
    spec = criterion.spec
    failures = criterion.failures if isinstance(criterion, BySignature | ByReference) else ()
    good = [*spec.good_when] or [Rule(exit_codes=(0,), unless=(CRASH,))]
    if (spec.symptom and spec.symptom.invalid_input) or any(each.in_llvm and each.source_error for each in failures):
        good.append(Rule(output=(_ANY_ERROR,), unless=(CRASH,)))
    rules = {
        "bad_when": [*spec.bad_when, *(_rule_for(failure, spec) for failure in failures)],
        "good_when": good,
        "other_when": [Rule(output=(CRASH, DRIVER_ERROR, _ANY_ERROR), step="command")] * bool(spec.reference),
    }
    return {
        "files": [*files],
        "archives": [*filter(is_archive, files)],
        "scripts": spec.scripts,
        "last_step": spec.last_step,
        "timeout": spec.timeout,
        **{
            name: [rule.model_dump(mode="json", exclude_defaults=True) for rule in each] for name, each in rules.items()
        },
    }


def _rule_for(failure: Failure, spec: JobSpec) -> Rule:
    """A crash is known by its pass, and not by its frames: those need a symbolizer."""
    fields: dict[str, Any] = {"output": pattern_for(failure.text)}
    match failure.kind:
        case "timeout":
            fields = {"timed_out": True}
        case "exit":
            fields = {"exit_codes": failure.exit_code}
        case "wrong":
            fields = {"exit_codes": 0, "unless": [pattern for rule in spec.good_when for pattern in rule.output]}
        case "crash" if failure.in_llvm:
            fields = {"output": f"Running pass .{pattern_for(failure.pass_name)}" if failure.pass_name else CRASH}
        case "crash":
            fields = {"exit_codes": 128 + signal.Signals[failure.text], "unless": CRASH}
    return Rule(**fields, step="run" if failure.step == "run" else "command")


def _comparison(criterion: Criterion) -> dict[str, Any] | None:
    """Empty where rules say it all. None if the ends differ only in the order of their lines."""
    match criterion:
        case ByThreshold(metric=metric):
            number = {"threshold": criterion.threshold, "higher_is_bad": criterion.bad_value > criterion.good_value}
            return {"as_code": False, "number": number | {"pattern": metric.pattern}}
        case ByInstructionCount():
            return {"as_code": True, "number": {"threshold": criterion.most, "higher_is_bad": True, "pattern": None}}
        case ByQuotedCode():
            return {"as_code": True, "quoted": [*criterion.wrong]}
        case ByOutput():
            ends = {"bad": criterion.bad_marks, "good": criterion.good_marks}
            lines = {end: sorted(mark[1:] for mark in marks if mark[0] == "=") for end, marks in ends.items()}
            return {"as_code": criterion.as_code, "lines": lines} if any(lines.values()) else None
    return {}

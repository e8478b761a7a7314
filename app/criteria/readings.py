"""Which reading of a report shows its symptom on the releases, and what those runs say of the report's claims."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from app.criteria.code import instructions
from app.criteria.comparisons import differ_beyond_warnings
from app.criteria.failures import ABORTS, read_failure
from app.criteria.learning import is_about_worse_code, learn, may_exit_0
from app.model.evidence import Run
from app.model.gpu.offload import compiles
from app.model.history import ReleaseList
from app.model.patterns import per_line
from app.model.revisions import parse_revision, version_key
from app.model.scripts import split_commands
from app.model.spec import JobSpec, Symptom

_DRIVER = re.compile(r"(?<![\w./=-])clang(?:\+\+)?(?= )")
_ERROR_BY_DEFAULT = r": error: .* \[-W([\w+-]+)\]$"  # -Werror's are marked [-Werror,-Wname]
_NO_DEVICE_LIBRARY = r"error: .*(?:\.bc'|Producer: 'LLVM|ROCm device library)"

Change = Literal["other_failure", "invalid_input", "swapped", "good_fails", "bad_passes", "ends_differ"]


@dataclass
class Candidate:
    spec: JobSpec
    releases: ReleaseList
    runs: dict[str, Run] = field(default_factory=dict)

    @property
    def likeliest(self) -> list[str]:
        """The reported ends, and the newest and oldest releases, which show what a command lacks."""
        listed = self.releases
        return list(dict.fromkeys(filter(None, [listed.bad, listed.versions[-1], listed.good, listed.versions[0]])))

    @property
    def shown_on(self) -> str | None:
        bad = [version for version, run in self.runs.items() if _teaches(self.spec, run)]
        if bad and (self._is_distinct(self.runs[bad[0]]) or any(map(self._passes, self.runs.values()))):
            return bad[0]
        return None if bad or not self.differing else self.differing[0]

    def _is_distinct(self, run: Run) -> bool:
        """Otherwise a wrong reading could fail so too, and only a release that passes can vouch for this one."""
        symptom, failure = self.spec.symptom, read_failure(run.outcome)
        assert symptom
        if symptom.kind in ("any", "error", "wrong-result") and not (symptom.message or self.spec.reference):
            return bool(failure and failure.kind in ABORTS)
        return symptom.kind != "accepts-invalid"

    def _passes(self, run: Run) -> bool:
        return learn(self.spec, []).judge(run).verdict == "good"

    @property
    def differing(self) -> tuple[str, str] | None:
        """A bad and a good release, where runs exit 0 whatever happens. The nearest, and the reported ones first."""
        listed = self.releases
        if not may_exit_0(self.spec) or not {*listed.versions, *self.likeliest} <= self.runs.keys():
            return None
        if is_about_worse_code(self.spec):
            return self._longer_and_shorter()
        is_code = self.spec.symptom and self.spec.symptom.kind == "wrong-code"  # any two releases differ in that
        if not listed.bad or (is_code and not listed.good):
            return None
        others = [listed.good] if listed.good else listed.nearest_to(listed.bad)
        bad = self.runs[listed.bad]
        return next(((listed.bad, good) for good in others if differ_beyond_warnings(bad, self.runs[good])), None)

    def _longer_and_shorter(self) -> tuple[str, str] | None:
        """Small changes come and go, so where the report leaves it open, the greatest rise counts."""
        listed = self.releases
        codes = {version: instructions(run.outcome.output) for version, run in self.runs.items() if self._passes(run)}
        counts = {version: len(code) for version in sorted(codes, key=version_key) if (code := codes[version])}
        if listed.bad in counts and listed.good in counts:
            return (listed.bad, listed.good) if counts[listed.bad] > counts[listed.good] else None
        if not listed.bad and self.spec.bad and parse_revision(self.spec.bad).kind == "release":
            return None  # it is older than all of these, which may all have the bug
        rises = [(new, old) for old, new in pairwise(counts) if counts[new] > counts[old]]
        after, until = version_key(listed.good or "0"), version_key(listed.bad or "99")
        rises = [(new, old) for new, old in rises if version_key(old) >= after]
        rises = [(new, old) for new, old in rises if version_key(new) <= until] or rises
        return max(rises, key=lambda pair: counts[pair[0]] - counts[pair[1]], default=None)

    def repair(self) -> tuple[JobSpec, str] | None:
        """With a flag that lets more releases take the input, and that flag."""
        assert self.spec.symptom
        outputs = "\n".join(run.steps[0].output for run in self.runs.values() if not _teaches(self.spec, run))
        calls = compiles(split_commands(self.spec.command))
        flag = None
        if self.spec.symptom.kind not in ("error", "warning", "accepts-invalid", "any"):
            flag = next((f"-Wno-error={name}" for name in per_line(_ERROR_BY_DEFAULT).findall(outputs)), None)
        if per_line(_NO_DEVICE_LIBRARY).search(outputs) and not self.spec.run:
            flag = "-nogpulib" + " -c" * any(call.links for call in calls)
        if not flag or flag in self.spec.command or not _DRIVER.search(self.spec.command):
            return None
        scripts = {name: self.spec.scripts[name] for name in ("command", "reference") if name in self.spec.scripts}
        return self.spec.model_copy(update={n: _DRIVER.sub(rf"\g<0> {flag}", s) for n, s in scripts.items()}), flag


class Settled(NamedTuple):
    spec: JobSpec
    shown_on: str | None = None
    changes: tuple[Change, ...] = ()


def readings_of(spec: JobSpec) -> list[JobSpec]:
    """The job's own first. One with a reference has no use for the job's rules."""
    own = spec.model_copy(update={"alternatives": ()})
    no_rules: dict[str, object] = {"bad_when": (), "good_when": (), "metric": None}
    others = [(dict(each), no_rules if each.reference else {}) for each in spec.alternatives]
    usable = [(new | rules) for new, rules in others if new["run"] or not spec.gpu]
    return [own, *(own.model_copy(update=update) for update in usable)]


def settle(candidate: Candidate) -> Settled:
    """For one that showed the symptom."""
    spec, shown = candidate.spec, candidate.shown_on
    assert spec.symptom and shown
    changes: list[Change] = []
    if not spec.symptom.invalid_input and _input_is_invalid(candidate, shown):
        spec = spec.model_copy(update={"symptom": spec.symptom.model_copy(update={"invalid_input": True})})
        changes.append("invalid_input")
    criterion = learn(spec, [candidate.runs[shown]], claimed=False, prebuilt=True)
    verdicts = {version: criterion.judge(run).verdict for version, run in candidate.runs.items()}
    if verdicts[shown] != "bad":
        return _with_differing_ends(candidate)
    good, bad = candidate.releases.good or "", candidate.releases.bad or ""
    bad_passes = verdicts.get(bad) == "good" and spec.symptom and spec.symptom.kind != "assertion"
    ends: dict[str, object] = {}
    if verdicts.get(good) == "bad" and bad_passes:
        ends = {"good": spec.bad, "bad": spec.good, "find": _direction(bad, good)}
        changes.append("swapped")
    elif verdicts.get(good) == "bad":
        ends = {"good": None, "find": "regression"}
        changes.append("good_fails")
    elif bad_passes:
        ends = {"bad": shown, "find": _direction(good, shown) if good else spec.find}
        changes.append("bad_passes")
    return Settled(spec.model_copy(update=ends), shown, tuple(changes))


def _with_differing_ends(candidate: Candidate) -> Settled:
    """A search for such a symptom needs both ends."""
    assert candidate.differing
    spec, listed, (bad, good) = candidate.spec, candidate.releases, candidate.differing
    if (listed.bad, listed.good) == (bad, good):
        return Settled(spec, bad)
    ends = {"bad": bad, "good": good, "find": _direction(good, bad)}
    return Settled(spec.model_copy(update=ends), bad, ("ends_differ",))


def fall_back(candidates: Sequence[Candidate]) -> Settled:
    """When none showed the symptom: a failure that shows where the report puts it, else the likeliest that runs."""
    for candidate in candidates:
        if (other := _with_the_failure_itself(candidate)) and other.shown_on:
            settled = settle(other)
            return settled._replace(changes=("other_failure", *settled.changes))
    for candidate in candidates:
        if any(_teaches(candidate.spec, run) or run.outcome.succeeded for run in candidate.runs.values()):
            return Settled(candidate.spec)
    return Settled(candidates[0].spec)


def _with_the_failure_itself(candidate: Candidate) -> Candidate | None:
    spec, listed = candidate.spec, candidate.releases
    assert spec.symptom
    is_compilers = spec.symptom.kind in ("assertion", "crash", "error", "any")
    places = [listed.bad] if listed.bad else candidate.runs if is_compilers else listed.versions[-1:]
    some_pass = any(run.outcome.succeeded for run in candidate.runs.values())
    for version in (version for version in places if version in candidate.runs):
        failure = read_failure(candidate.runs[version].steps[0])
        # An older release's error may only mean that it is too old.
        is_news = some_pass and version in (listed.bad, listed.versions[-1]) and spec.symptom.kind in ("error", "any")
        if failure and failure.kind in ABORTS:
            symptom = Symptom(kind="crash", message=failure.text * (failure.kind != "crash"))
        elif failure and failure.kind == "diagnostic" and is_news:
            symptom = Symptom(kind="error", message=failure.text)
        else:
            continue
        plain = {"symptom": symptom, "bad_when": (), "good_when": (), "run": None, "reference": None, "gpu": ()}
        return Candidate(spec.model_copy(update=plain), listed, _compile_steps(candidate.runs))
    return None


def _compile_steps(runs: Mapping[str, Run]) -> dict[str, Run]:
    kept = ("command", "smoke")
    return {version: Run(steps=tuple(s for s in run.steps if s.name in kept)) for version, run in runs.items()}


def _input_is_invalid(candidate: Candidate, shown: str) -> bool:
    """The compiler found an error before it died, or a later release finds one. An older one may just be too old."""
    if not candidate.spec.symptom or candidate.spec.symptom.kind not in ("assertion", "crash", "hang"):
        return False
    newest = candidate.runs[max(candidate.runs, key=version_key)]
    own, latest = read_failure(candidate.runs[shown].outcome), read_failure(newest.outcome)
    is_refused = latest and latest.is_clean_error and not latest.by_driver and not _teaches(candidate.spec, newest)
    return bool((own and own.source_error) or is_refused)


def _teaches(spec: JobSpec, run: Run) -> bool:
    return learn(spec, [run], claimed=False, prebuilt=True).judge(run).verdict == "bad"


def _direction(good: str, bad: str) -> str:
    return "fix" if version_key(good) > version_key(bad) else "regression"

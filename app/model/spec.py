"""A job, as users write it in TOML or JSON."""

import re
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, field_validator, model_validator

from app.model.field_types import (
    Architecture,
    Backend,
    Blankable,
    Channel,
    GitRevision,
    GpuName,
    Pattern,
    Revisions,
    RevisionText,
    Script,
    Text,
    Tool,
    Url,
    blank_is_absent,
)
from app.model.patterns import per_line
from app.model.reproducer import Reproducer
from app.model.reproducers.project import TIMEOUT_SECONDS, unseen_project_job
from app.model.reproducers.tree_tests import path_of_test, tree_tests_job
from app.model.value import AnyCase, OneOrMany, UserInput, clash

MAX_ALTERNATIVES = 9

T = TypeVar("T")
Runtime = Literal["openmp", "flang", "compiler-rt", "libc++"]
Overrule = Annotated[Literal["good", "bad", "skip"], AnyCase]
StopAfter = Literal["releases", "suspect", "commit"]
Only = Literal["explain", "reduce"]
SymptomKind = Literal[
    "assertion", "crash", "error", "warning", "accepts-invalid", "hang", "wrong-result", "wrong-code", "worse-code",
    "wrong-output", "any",
]  # fmt: skip
StepName = Annotated[Literal["command", "run"], AnyCase]


class Rule(UserInput):
    """Holds when all of its keys do. A key left out matches anything, but a time-out must be asked for."""

    exit_codes: Annotated[tuple[Annotated[int, Field(ge=0, le=255)], ...], OneOrMany] = ()
    """The step exits with one of these. A signal n counts as 128+n."""
    output: Annotated[tuple[Pattern, ...], OneOrMany, Field(max_length=50)] = ()
    """One of these patterns matches a line of standard output or standard error."""
    unless: Annotated[tuple[Pattern, ...], OneOrMany, Field(max_length=50)] = ()
    """None of these patterns matches a line."""
    failed: bool = False
    """The step fails, in whatever way."""
    timed_out: bool = False
    """The step runs out of time. No rule matches a time-out without this."""
    step: StepName | None = None
    """The step to look at: `command` or `run`. By default `run`, if the job has one."""


class Metric(UserInput):
    """A number as the symptom."""

    pattern: Pattern | None = None
    """A pattern whose first group captures the number. Without one, the number is the step's elapsed time."""
    worse: Annotated[Literal["higher", "lower"], AnyCase] = "higher"
    """Whether a `higher` or a `lower` number is the bad one."""
    step: StepName | None = None
    """The step to measure: `command` or `run`. By default `run`, if the job has one."""

    @field_validator("pattern")
    @classmethod
    def _captures(cls, pattern: str | None) -> str | None:
        if pattern and not per_line(pattern).groups:
            raise ValueError("the pattern captures nothing; put parentheses around the number")
        return pattern


class Symptom(UserInput):
    """What a report says goes wrong. Only a failure like it is learned, and it may be worded otherwise."""

    kind: Annotated[SymptomKind, AnyCase]
    """What goes wrong, such as `crash` or `wrong-result`."""
    message: Annotated[Text, Field(max_length=4000)] = ""
    """The failure's key line. For `wrong-code`, a function or instructions; for `worse-code`, opcodes."""
    output: Annotated[Text, Field(max_length=4000)] = ""
    """For `wrong-result`: the lines that the program prints when it goes wrong."""
    expected: Annotated[Text, Field(max_length=4000)] = ""
    """For `wrong-result` and `wrong-output`: the lines that should be printed."""
    excess: int = Field(1, ge=1)
    """For `worse-code`: how many of the instructions in `message` are needless."""
    in_pass: Annotated[Text, Field(max_length=200)] = ""
    """The pass that was running when the compiler crashed."""
    invalid_input: bool = False
    """The input is invalid, so an error message without a crash is good."""
    program_fails: bool = False
    """For `wrong-result`: the program crashes or exits with an error, so exit code 0 can be good."""


class Reading(UserInput):
    """One way to run a report's reproducer."""

    command: Script
    """In place of the job's `command`."""
    run: Annotated[Script | None, Blankable] = None
    """In place of the job's `run`."""
    reference: Annotated[Script | None, Blankable] = None
    """In place of the job's `reference`."""
    control: Annotated[Script | None, Blankable] = None
    """In place of the job's `control`."""
    symptom: Symptom | None = None
    """In place of the job's `symptom` and rules."""
    guessed: bool = False
    """Culprit made these commands up. They give no verdict unless they show the symptom on some release."""


class Source(UserInput):
    """The job's folder starts as this checkout, with its submodules."""

    git: Annotated[Text, Field(min_length=1, max_length=2000)]
    """The repository's URL; or its path, for a job on this machine."""
    revision: GitRevision = "HEAD"
    """A branch, tag or commit. It is resolved once, and kept as a hash."""


class BuildOptions(UserInput):
    """What to build. Whatever is absent is inferred from the commands."""

    assertions: bool = True
    """Build LLVM with assertions."""
    optimize: bool | None = None
    """Build an optimised compiler, which takes longer to build and runs about 14 times faster. By default, only for a
    metric, a time-out in `bad_when`, a project, an archive or over 1 MiB of input."""
    tools: Annotated[tuple[Tool, ...], OneOrMany] = ()
    """The programs to build, such as `["clang", "ld.lld"]`. By default, those that the job calls."""
    backends: Annotated[tuple[Backend, ...], OneOrMany] = ()
    """The back ends to build. By default those of the flags and triples, else the host's."""
    runtimes: Annotated[tuple[Annotated[Runtime, AnyCase], ...], OneOrMany] | None = None
    """Any of `openmp`, `flang`, `compiler-rt` and `libc++`. By default, those that the commands need."""
    architectures: Annotated[tuple[Architecture, ...], OneOrMany] = ()
    """The GPUs to build the OpenMP device runtime for. By default, those in the commands."""
    revert: Revisions = ()
    """Commits to undo in each commit that holds them, so that the search can pass a stretch that they broke."""
    cherry_pick: Revisions = ()
    """Commits to apply to each commit that lacks them, such as the repair of a broken build."""


class Budget(UserInput):
    builds: int = Field(60, ge=0, le=1000)
    """The most builds."""
    runs: int = Field(2000, ge=1, le=20_000)
    """The most runs of the reproducer."""
    hours: float = Field(48, gt=0, le=24 * 30)
    """The most hours of work. Time spent waiting does not count."""
    attempts: int = Field(30, ge=1, le=1000)
    """How often the bad end is run before its failure counts as not reproduced."""
    explain_minutes: float = Field(15, gt=0, le=24 * 60)
    """The most minutes for finding the pass."""
    reduce_minutes: float = Field(15, gt=0, le=24 * 60)
    """The most minutes for making the input smaller."""


TreeTests = Annotated[
    tuple[Annotated[Text, AfterValidator(path_of_test)], ...], OneOrMany, Blankable, Field(max_length=200)
]
_TREE_TESTS: TypeAdapter[tuple[str, ...]] = TypeAdapter(TreeTests, config=UserInput.model_config)
Rules = Annotated[tuple[Rule, ...], OneOrMany, Field(max_length=20)]


class JobSpec(UserInput):
    title: Annotated[Text, Field(max_length=300)] = ""
    """A name for the job, of up to 300 characters."""
    project: Annotated[Text, AnyCase, Field(max_length=100)] = "llvm"
    """Which of the configuration's projects to bisect."""
    good: Annotated[RevisionText | None, Blankable] = None
    """A revision that works. Culprit looks for one if it is absent."""
    bad: Annotated[RevisionText | None, Blankable] = None
    """A revision that fails. Culprit looks for one if it is absent."""
    find: Annotated[Literal["regression", "fix"], AnyCase] = "regression"
    """`regression`, or `fix` for the commit that ended the failure. For a fix, `bad` is the older end."""
    stop_after: Annotated[StopAfter, AnyCase] = "commit"
    """`releases` tries only prebuilt releases, and clones and builds nothing. `suspect` ends the job early if reverting
    a commit cures the failure. `commit` goes all the way."""
    versions: Annotated[tuple[RevisionText, ...], OneOrMany, Blankable, Field(max_length=100)] = ()
    """With `stop_after = "releases"`, the releases to try, such as `["17.0.6", "18"]`. By default, the newest of each
    major version."""
    build_releases: bool = False
    """With `stop_after = "releases"`, first build those releases with assertions, and keep them for later jobs. The
    builds give way to other jobs."""
    explain: bool = True
    """Also find the pass after which the failure shows."""
    reduce: bool = False
    """Also make the input smaller, once the job has its conclusion."""
    only: Annotated[Only | None, AnyCase, Blankable] = None
    """`explain` or `reduce`: do just that at the bad end, and search for no commit."""
    command: Script
    """Bash, run in a folder that holds the files, with the revision's tools first on `PATH`. Leave it out with `lit`,
    and for a project, a test with `RUN:` lines, clang's crash script or lld's archive."""
    lit: TreeTests = ()
    """In place of `command`: tests of LLVM's own tree. Each revision runs its own copy of them."""
    source: Source | None = None
    """A project in git. The job's folder starts as its checkout."""
    run: Annotated[Script | None, Blankable] = None
    """A second step in the same folder, if `command` succeeded. It can have a GPU, which `command` never has."""
    control: Annotated[Script | None, Blankable] = None
    """A command that must work on every revision, run last in the same folder. Where it fails, the verdict is
    `other`."""
    reference: Annotated[Script | None, Blankable] = None
    """A command to compare with, such as the same program at `-O0`. A revision is bad if the job's output or exit code
    differs from this command's."""
    gpu: Annotated[tuple[GpuName, ...], OneOrMany, Blankable] = ()
    """The GPU that `run` needs: an architecture such as `sm_80` or `gfx90a`, a list of them, `nvidia` or `amd`. By
    default, what the job's commands and runs call for."""
    canary: bool = True
    """Count a run on a GPU only if a small test kernel from the same toolchain runs on that GPU."""
    timeout: float = Field(120, gt=0, le=6 * 3600)
    """Seconds for each step, up to six hours. A project gets 3,600 by default."""
    bad_when: Rules = ()
    """Rules, any of which makes a run bad. Without them, the failure is learned from the bad end."""
    good_when: Rules = ()
    """Rules, any of which makes a run good unless `bad_when` matches. Without them, exit code 0 does."""
    metric: Metric | None = None
    """A number to judge by, such as a kernel's time or its registers."""
    symptom: Symptom | None = None
    """What a report says goes wrong. Only a failure that resembles it is bisected."""
    alternatives: Annotated[tuple[Reading, ...], OneOrMany, Field(max_length=MAX_ALTERNATIVES)] = ()
    """Up to nine other ways to run the reproducer. If the job's own commands do not show `symptom` on any release, the
    first of these that does is kept."""
    drafted: Reading | None = None
    """The commands as `culprit draft` wrote them. If you have changed the job's own since, yours are run as written and
    no alternative is tried."""
    sanitize: bool = True
    """Try a wrong result in C or C++ under the sanitizers, and stop if they find undefined behaviour."""
    build: BuildOptions = BuildOptions()
    """What to build, where Culprit should not infer it."""
    budget: Budget = Budget()
    """Limits on the job's work."""
    overrule: Annotated[dict[RevisionText, Overrule], Field(max_length=100)] = {}
    """Your own verdicts, as a table from revisions to `good`, `bad` or `skip`. They replace the measured ones."""
    suspects: Annotated[tuple[RevisionText, ...], OneOrMany, Blankable, Field(max_length=20)] = ()
    """Up to 20 commits to try first. If the range holds several regressions, they may decide which is found."""
    slack_channel: Annotated[Channel | None, Blankable] = None
    """The Slack channel that hears the result, in place of the server's default."""
    callback: Annotated[Url | None, Blankable] = None
    """A URL to which the finished job is posted. The server must allow its host."""

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        if blank_is_absent(given.get("lit")):
            return given | _steps_of_tree_tests(given)
        if not (source := given.get("source")):
            return given
        steps = {} if blank_is_absent(given.get("command")) else unseen_project_job()
        title = source.get("git") if isinstance(source, dict) else None
        return with_defaults(given, steps | {"timeout": TIMEOUT_SECONDS, "title": str(title or "")[-100:]})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.lit and (self.source or self.reference):
            raise clash("lit", "'lit' runs the tree's own tests; remove 'source' and 'reference'")
        steps = [rule.step for rule in (*self.bad_when, *self.good_when)] + [self.metric and self.metric.step]
        if self.gpu and not self.run:
            raise clash(
                "gpu", "'gpu' is given without 'run', the only step that gets one; move the program's start there"
            )
        if "run" in steps and not self.run:
            raise clash("run", "a rule is about the step 'run', which the job lacks; add 'run' or remove 'step'")
        if self.metric and (self.bad_when or self.good_when):
            raise clash("metric", "'metric' replaces 'bad_when' and 'good_when'; keep one or the other")
        if self.reference and (self.metric or self.bad_when or self.good_when):
            raise clash("reference", "'reference' replaces 'metric', 'bad_when' and 'good_when'; keep one or the other")
        if self.alternatives and not self.symptom:
            raise clash("alternatives", "'alternatives' are chosen by a symptom; add 'symptom', or remove them")
        if self.metric and not (self.bad and (self.good or self.seeks_fix)):
            raise clash("metric", "'metric' takes its threshold from both ends; give 'good' and 'bad'")
        if self.versions and self.stop_after != "releases":
            raise clash(
                "versions", "'versions' is only for a job with stop_after = \"releases\"; remove it, or add that"
            )
        if self.build_releases and not (self.stop_after == "releases" and self.build.assertions):
            raise clash(
                "build_releases", "'build_releases' needs stop_after = \"releases\", and 'build.assertions' left alone"
            )
        return self

    @property
    def reproducer(self) -> Reproducer:
        return Reproducer(command=self.command, run=self.run, reference=self.reference, control=self.control)

    def with_steps(self, steps: Reproducer) -> Self:
        return self.model_copy(update=dict(steps))

    def on_one_file(self, command: str) -> Self:
        """For the compile that fails, taken out of the job's project."""
        gone: dict[str, Any] = {"lit": (), "source": None, "gpu": (), "good_when": (), "drafted": None}
        if self.run:  # the rules are about that step
            gone["bad_when"] = ()
        return self.with_steps(Reproducer(command=command)).model_copy(update=gone)

    @property
    def is_edited(self) -> bool:
        """Someone has changed the commands that were drafted from a report, so the draft's guesses are over."""
        return self.drafted is not None and (self.drafted.command, self.drafted.run) != (self.command, self.run)

    @property
    def is_guess(self) -> bool:
        return self.drafted is not None and self.drafted.guessed and not self.is_edited

    @property
    def times_the_compiler(self) -> bool:
        """Such a number depends on how the compiler was built."""
        metric = self.metric
        return bool(metric and not metric.pattern and (metric.step or self.reproducer.last_step) == "command")

    @property
    def seeks_fix(self) -> bool:
        return self.find == "fix"

    def in_time(self, good: T, bad: T) -> tuple[T, T]:
        """Whatever stands for the two ends, the older first."""
        return (bad, good) if self.seeks_fix else (good, bad)

    @property
    def patterns(self) -> list[str]:
        patterns = [p for rule in (*self.bad_when, *self.good_when) for p in (*rule.output, *rule.unless)]
        return patterns + ([self.metric.pattern] if self.metric and self.metric.pattern else [])


def _steps_of_tree_tests(given: dict[str, Any]) -> dict[str, Any]:
    """A job that was stored has them already."""
    if not re.match(r"\s*(?:$|true\s*$|lit -v )", str(given.get("command") or "")):
        raise clash("lit", "'lit' takes the place of 'command'; keep one")
    try:
        return tree_tests_job(_TREE_TESTS.validate_python(given["lit"]))
    except ValidationError:  # the field itself will say what is wrong
        return {"command": "true"}


def with_defaults(given: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return given | {key: value for key, value in defaults.items() if value and not blank_is_absent(given.get(key))}

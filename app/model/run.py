"""What happened when a reproducer ran. Verdicts are derived from this, and never stored in its place."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["good", "bad", "other", "unbuildable"]
_TIMEOUT_COMMAND = 124  # the exit code of timeout(1)


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str
    exit_code: int
    output: str = ""
    """Both streams. Long output keeps its ends and the lines that a verdict could depend on."""
    seconds: float = 0
    timed_out: bool = False
    limit: str | None = None
    """The sandbox limit that stopped the step, other than time."""
    missing: str | None = None
    """A program that it called and did not find, wherever its errors went."""
    calls: tuple[str, ...] = ()
    """Of LLVM's tools, without what only names files. Those that come out alike are one."""
    lacked_gpu: str | None = None
    """The vendor or architecture for which it had a program to run, and no card."""
    hidden: str | None = None
    """A path that it named and that the sandbox does not show, if it failed."""

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and not self.timed_out and not self.limit

    @property
    def ran_out_of_time(self) -> bool:
        """By the job's limit, or by one in its script."""
        return self.timed_out or self.exit_code == _TIMEOUT_COMMAND


@dataclass(frozen=True, kw_only=True)
class Run:
    """One execution of a reproducer's steps on one toolchain."""

    steps: tuple[Step, ...]
    shadowed: tuple[str, ...] = ()
    """The system's programs that the toolchain has too. They must not stand in where another commit lacks them."""
    has_assertions: bool = False
    """Of a release or an archive. A commit's configuration says so itself."""

    def step(self, name: str) -> Step | None:
        return next((step for step in self.steps if step.name == name), None)

    @property
    def outcome(self) -> Step:
        """The last step of the reproducer itself that ran."""
        return self.step("run") or self.steps[0]

    @property
    def calls(self) -> tuple[str, ...]:
        return tuple(call for step in self.steps for call in step.calls)

    @property
    def transcript(self) -> str:
        """What the reproducer's own steps printed."""
        return "".join(step.output for step in self.steps if step.name in ("command", "run"))

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.steps)

"""How a running task talks to whoever waits for it."""

import logging
import math
import threading
import time
from collections.abc import Callable

from app.errors import MachineError
from app.report.sentences import duration
from app.secrets import without_secrets

logger = logging.getLogger(__name__)


class StoppedError(Exception):
    """The task is no longer wanted, or its worker is stopping."""


class TaskContext:
    """Collects a task's log, and tells it when to stop. Whatever waits calls `check` meanwhile."""

    MAX_LOG_CHARACTERS = 2 << 20
    GRACE_SECONDS = 300

    def __init__(self, echo: Callable[[str], object] | None = None) -> None:
        """`echo` reaches someone at a terminal."""
        self.stop = threading.Event()
        self.last_line: str | None = None
        self.warning: str | None = None
        self._echo = echo
        self._seconds = self._deadline = math.inf
        self._unsent: list[str] = []
        self._logged = 0
        self._lock = threading.Lock()

    def allow(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds

    def check(self) -> None:
        if self.stop.is_set():
            raise StoppedError
        if time.monotonic() > self._deadline:
            raise MachineError(f"The step took over {duration(self._seconds)}; read its log, and check the worker.")

    @property
    def is_stuck(self) -> bool:
        """Long past its deadline, in something that cannot be interrupted, such as a read from a dead mount."""
        return time.monotonic() > self._deadline + self.GRACE_SECONDS

    def log(self, text: str) -> None:
        text = without_secrets(text).replace("\0", "\ufffd")  # Postgres stores no NUL
        with self._lock:
            if lines := text[-2000:].strip().splitlines():
                self.last_line = lines[-1][:200]
            if (room := self.MAX_LOG_CHARACTERS - self._logged) > 0:
                self._unsent.append(text if len(text) < room else f"{text[:room]}\n[The log is cut here.]\n")
            self._logged += len(text)

    def say(self, line: str) -> None:
        self.log(f"{line}\n")

    def announce(self, line: str) -> None:
        """For what a user should see without reading the log."""
        self.say(line)
        if self._echo:
            self._echo(without_secrets(line))

    def warn(self, line: str) -> None:
        """Of trouble that the task gets round. It stays as the step's note, and the operator should hear of it too."""
        if (line := without_secrets(line)) != self.warning:
            self.warning = line
            self.announce(line)
            if not self._echo:
                logger.warning("%s", line)

    def take_log(self) -> str:
        with self._lock:
            text, self._unsent = "".join(self._unsent), []
        return text


class TimeIsUpError(Exception):
    """A stage has used the time that the job allows it."""


class QuietContext(TaskContext):
    """For a stage's many runs: they fill no log, and stop when its time is up."""

    def __init__(self, task: TaskContext, seconds: float) -> None:
        super().__init__(task.announce)
        self._task, self._ends_at, self.stop = task, time.monotonic() + seconds, task.stop

    def check(self) -> None:
        self._task.check()
        if time.monotonic() > self._ends_at:
            raise TimeIsUpError

    def log(self, text: str) -> None:
        pass

"""The `culprit` command as users start it."""

import os
import re
import subprocess
import sys

from tests.support.servers import wait_until

COMMAND = [sys.executable, "-m", "culprit"]


def culprit(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


class Process:
    """A command in the background, with both streams in a file."""

    def __init__(self, log, arguments, env, under=()):
        self._log = log
        # A test run that a shell started with & ignores Ctrl-C, and so would its children.
        command = ["env", "--default-signal=INT", *under, *COMMAND, *map(str, arguments)]
        with log.open("w") as file:
            self.popen = subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | env)

    @property
    def output(self):
        return self._log.read_text()

    def says(self, pattern):
        """Wait for the pattern, and return its match."""
        wait_until(lambda: self.popen.poll() is not None or re.search(pattern, self.output))
        found = re.search(pattern, self.output)
        assert found, self.output
        return found

    @property
    def url(self):
        """Of `serve --port 0`."""
        return self.says(r"Serving at (\S+)")[1]

    def stop(self):
        self.popen.terminate()
        try:
            self.popen.wait(20)
        finally:
            self.popen.kill()

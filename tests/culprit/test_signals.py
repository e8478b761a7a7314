"""Signals that arrive at the worst moment."""

import signal
import subprocess
import sys

import pytest

from tests.support.processes import COMMAND

PROGRAM = """
import signal, sys, threading
from culprit.signals import drain_on_signal, stop_on_signals

lock, stopped = threading.Lock(), threading.Event()

def stop():
    with lock:
        stopped.set()

stop_on_signals(stop)
drain_on_signal(lambda: print("drained"), stop)
with lock:
    for name in sys.argv[1:]:
        signal.raise_signal(signal.Signals[name])
stopped.wait()
"""


@pytest.mark.parametrize(
    ("signals", "code", "output"),
    [
        ("SIGTERM", 0, ""),
        ("SIGINT", 0, ""),
        ("SIGTERM SIGTERM", 0, ""),
        ("SIGINT SIGINT", -signal.SIGINT, ""),
        ("SIGUSR1 SIGUSR1", 0, "drained\n"),
    ],
)
def test_a_signal_that_interrupts_the_holder_of_a_lock_ends_the_process(signals, code, output):
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM, *signals.split()], capture_output=True, text=True, timeout=120
    )
    assert (ended.returncode, ended.stdout) == (code, output)


def test_a_server_stops_on_a_signal_that_comes_as_it_starts_serving(home):
    with subprocess.Popen([*COMMAND, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("Sign in" in line for line in server.stderr)
            server.terminate()
            assert "Traceback" not in server.communicate(timeout=120)[1]
        finally:
            server.kill()
    assert server.returncode == 0

"""Several hosts in one home."""

import fcntl
import os
import threading

import pytest

from app import presence
from app.errors import MachineError
from app.periodic import every
from tests.support.processes import culprit


@pytest.fixture
def mark(home):
    """Of a process on another host."""
    (home / "hosts").mkdir()
    (path := home / "hosts/another-kernel@node17@0a1b").touch()
    return path


def test_sqlite_serves_one_host_at_a_time(home, mark):
    with mark.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        refused = culprit("list")
        assert (refused.returncode, (home / "culprit.db").exists()) == (3, False)
        assert "node17 is using the SQLite database" in refused.stderr
        with presence.present_in(home, with_sqlite=False):
            assert len([*mark.parent.iterdir()]) == 2
    os.utime(mark, (0, 0))  # it was killed long ago
    with presence.present_in(home, with_sqlite=True):
        assert culprit("list").returncode == 0
    assert not any(mark.parent.iterdir())


def test_hosts_whose_locks_do_not_reach_each_other_share_no_home(home, mark, monkeypatch):
    monkeypatch.setattr(presence, "TOUCH_SECONDS", 0.5)
    toucher = every(0.02, mark.touch, killed := threading.Event())
    with pytest.raises(MachineError, match=r"node17 .* only within one host"):  # noqa: SIM117
        with presence.present_in(home, with_sqlite=False):
            pass
    killed.set()
    toucher.join()
    with presence.present_in(home, with_sqlite=True):
        assert len([*mark.parent.iterdir()]) == 2

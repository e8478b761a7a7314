"""`culprit doctor` uses each thing that a job depends on."""

import os

from tests.support.processes import culprit
from tests.support.projects import GOOD, make_history


def failed_checks(done):
    return [line.split()[1] for line in done.stdout.splitlines() if line.startswith("FAILED")]


def test_a_sound_machine_passes(repo):
    make_history(repo, [GOOD])
    done = culprit("doctor")
    assert (done.returncode, failed_checks(done), "compiled and ran a program" in done.stdout) == (0, [], True)


def test_each_fault_is_named_and_the_other_checks_go_on(home, tmp_path):
    (tmp_path / "file").touch()
    with (home / "culprit.toml").open("a") as config:
        config.write(f'[builds]\nstore = "{tmp_path}/file/store"\n')
    done = culprit("doctor", env=os.environ | {"CULPRIT_BROKER_URL": f"redis+socket://{tmp_path}/no.sock"})
    assert (done.returncode, failed_checks(done)) == (3, ["store", "broker", "projects"])

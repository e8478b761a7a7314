"""Bad input to `culprit run` and `culprit releases`: one sentence, the right exit code, and nothing built."""

import json
import os

import pytest

from app.errors import InputError
from culprit.commands.flags import JobFlags
from culprit.jobfile import read_job
from tests.support.processes import culprit
from tests.support.projects import BAD, GOOD, make_history

RUN = ["run", "--command", "tool"]
RELEASES = ["releases", "--command", "llc a.ll"]


def assert_refused(done, home, words, code=2):
    assert (done.returncode, done.stdout) == (code, ""), done.stderr
    (line,) = (line for line in done.stderr.splitlines() if line and not line.startswith("Updating the mirror"))
    assert line.startswith("error: ")
    assert line.endswith(".")
    assert words in line
    assert not (home / "workspaces").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([*RUN, "--good", "mian"], "'mian' is on no branch or tag"),
        ([*RUN, "--good", "twice"], "ambiguous"),
        ([*RUN, "--good", "main", "--bad", "main~2"], "swap them"),
        ([*RUN, "--good", "main", "--bad", "trunk"], "the same commit"),
        ([*RUN, "-f", "absent.ll"], "absent.ll does not exist"),
        ([*RUN, "--repo", "."], "top folder of a git repository"),
        ([*RUN, "--project", "gcc"], "no project 'gcc'"),
        ([*RUN, "--stop-after", "lunch"], "'suspect'"),
        (["run", "broken.toml"], "not valid TOML"),
        (["releases", "absent.toml"], "absent.toml cannot be read"),
        (["releases", "--command", "gcc a.c"], "no LLVM tool"),
        (RELEASES, "No prebuilt release"),
    ],
)
def test_bad_input_is_refused(home, repo, tmp_path, arguments, words):
    history = make_history(repo, [GOOD, GOOD, BAD])
    history.git("tag", "twice", "main~1")
    history.git("branch", "twice", "main~2")
    (tmp_path / "broken.toml").write_text('command = "tool\n')
    assert_refused(culprit(*arguments, cwd=tmp_path), home, words)


@pytest.mark.parametrize(
    ("arguments", "config", "words"),
    [
        (RUN, "[projects.llvm\n", "not valid TOML"),
        (RELEASES, "[projects.llvm]\nrepos = 'x'\n", "'projects.llvm.repos' is not a known key"),
        (RELEASES, "[projects.llvm]\nrelease_channel = ''\nreleases = {'17.0.6' = 'absent'}\n", "has no bin folder"),
        (
            [*RELEASES, "--versions", "9"],
            "[projects.llvm]\nrelease_channel = ''\nreleases = {17 = '.'}",
            "choose from 17",
        ),
    ],
)
def test_a_wrong_configuration_is_refused(home, arguments, config, words):
    (home / "culprit.toml").write_text(config)
    assert_refused(culprit(*arguments), home, words)


def test_a_machine_without_git_says_so(home, repo, host):
    make_history(repo, [GOOD, BAD])
    tools = home / "only-these"
    tools.mkdir()
    for name in ("chmod", "rm"):
        (tools / name).symlink_to(f"/bin/{name}")
    assert_refused(culprit(*RUN, env=os.environ | {"PATH": str(tools)}), home, "git is not installed", code=3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "'command' is missing"),
        ("comand = 'x'\ncommand = 'x'", "'comand' is not a known key"),
        ("command = 'x'\nCommand = 'y'", "given twice"),
        ("command = 'x'\ntimeout = 'soon'", "'timeout'"),
        ("command = 'x'\nfiles = [1]", "list of file names"),
        ("command = 'x'\nfiles = ['~nobody-at-all/a.ll']", "does not exist"),
        ("command = 'x'\ngood = '14..15'", "not a revision"),
        ("command = 'x'\n[bad_when]\noutput = ['f(']", "not a valid pattern"),
        ('command = "x"\n[bad_when]\noutput = ["\\d"]', "single quotes"),
    ],
)
def test_a_broken_job_file_is_explained(tmp_path, text, words):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        read_job(JobFlags(job_file=tmp_path / "job.toml"))


def test_a_job_file_is_read_as_people_save_it(tmp_path):
    clean = 'good = "14"\nfiles = ["a.ll"]\ncommand = """\nllc a.ll\ntrue"""\n[bad_when]\nexit_codes = [1]\n'
    typed = '\ufeffGood = 14\nFiles = " a.ll"\ncommand = """\nllc a.ll\ntrue """\n[Bad-When]\nexit-codes = 1\n'
    for name, text in (("a.ll", ""), ("clean.toml", clean), ("typed.toml", typed.replace("\n", "\r\n"))):
        (tmp_path / name).write_bytes(text.encode())
    one, another = (read_job(JobFlags(job_file=tmp_path / name)) for name in ("clean.toml", "typed.toml"))
    assert one == another


@pytest.mark.parametrize(
    ("scripts", "code", "kind"), [([GOOD, BAD, BAD], 0, "culprit"), ([BAD] * 3, 1, "no_good_revision")]
)
def test_json_stands_alone_and_the_repository_is_untouched(repo, scripts, code, kind):
    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_nlink) for path in repo.rglob("*")}

    make_history(repo, scripts)
    (repo / "tool.sh").write_text("work in progress")
    before = state()
    done = culprit(*RUN, "--repo", repo, "--good", "main~2", "--json")
    assert (done.returncode, json.loads(done.stdout)["conclusion"]["kind"]) == (code, kind)
    assert state() == before

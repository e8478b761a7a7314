"""An answer speaks of the failure that the job found, in every medium."""

import json
import re
import subprocess
import sys
import tomllib

import pytest

from app.report.document import document_of
from app.report.markdown import markdown_report
from app.report.slack import slack_message
from tests.support.processes import culprit
from tests.support.projects import BAD, GOOD, OTHER, UNBUILDABLE, make_history
from tests.support.releases import letters

CRASH = 'echo "Stack dump:" >&2; kill -SEGV $$'


def test_the_quoted_output_is_that_of_the_change_in_the_heading(node_on):
    job = node_on(f"echo ancient; {OTHER}", GOOD, f"echo recent; {OTHER}").bisect(stop_after="releases")
    report = markdown_report(job)
    assert ("between 15.0.0 and 16.0.0" in report, "recent" in report, "ancient" in report) == (True, True, False)


def test_a_failure_that_was_not_seen_comes_with_what_ran_what_it_printed_and_what_would_help(node_on):
    job = node_on(*["echo \"tool: Unknown command line argument '-polly'.\"; exit 1"] * 2).bisect(
        stop_after="releases", command="tool -polly", symptom={"kind": "crash"}
    )
    shown = culprit("show", job.id)
    for text in (markdown_report(job), json.dumps(slack_message(job)), shown.stdout + shown.stderr):
        assert all(words in text for words in ("No release could be judged", "tool -polly", "Check the command"))
    assert "| tool: Unknown command line argument" in shown.stdout


def test_a_reduction_is_of_the_failure_that_the_job_found(node_on):
    failing = {"llc": f"grep -q bug a.ll || exit 0; {OTHER}"}
    node = node_on({"llc": "true"}, failing, {"llc": "true"}, {"llc": CRASH})
    ir = "define void @bug() {\n  ret void\n}\ndefine void @pad() {\n  ret void\n}\n"
    job = node.bisect(
        stop_after="releases", command="llc a.ll", files={"a.ll": ir}, versions=["14", "15"], explain=False
    )
    later = node.go_on(job.id, only="reduce")
    assert (str(later.reduction.on), str(later.reduction.against)) == ("release 15.0.0", "release 14.0.0")
    assert not [step for step in later.steps if step.kind == "run"]


def test_an_input_that_got_no_smaller_is_not_called_reduced(node_on):
    ir = "define void @f() {\n  ret void\n}\n"
    node = node_on({"llc": f"[ $(wc -c < a.ll) = {len(ir)} ] || exit 0; {OTHER}"})
    job = node.bisect(stop_after="releases", only="reduce", command="llc a.ll", files={"a.ll": ir})
    assert (job.conclusion.summary.startswith("Nothing smaller"), document_of(job).heading) == (True, "Reduction tried")


def test_a_range_says_nothing_of_a_commit_that_was_never_run(node, repo):
    commits = make_history(repo, [GOOD] * 2 + [UNBUILDABLE] * 3 + [BAD]).commits
    summary = node.bisect(good=commits[0], bad="main").conclusion.summary
    assert f"{commits[1][:12]} is good, and {commits[5][:12]} shows the failure" in summary
    assert f"{commits[2][:12]} is" not in summary


def test_the_terminal_names_the_job_gives_a_long_reason_whole_and_exits_1_if_nothing_is_judged(node_on):
    node_on(f"echo 'a.ll:1:1: error: {'expected a type ' * 20}'; exit 1")
    done = culprit("releases", "--command", "tool")
    job_id = re.search(r"Job (\w+):", done.stdout)[1]
    assert (done.returncode, bool(re.search(r"(?m)^14\.0\.0 +other .*( expected a type){20}$", done.stdout))) == (
        1,
        True,
    )
    assert job_id in culprit("list").stdout
    assert (culprit("watch", job_id).returncode, culprit("cancel", job_id).returncode) == (1, 0)


TOO_NEW = "echo 'llc: a.ll:1:2: error: expected type'; exit 1"
WARNS = "[ $1 ] && echo 'clang: warning: -O0 is slow'; echo 7"


@pytest.mark.parametrize(
    ("job", "scripts", "verdicts"),
    [
        pytest.param({"bad_when": {"exit_codes": 1}}, [TOO_NEW, GOOD, "exit 1"], "ogb", id="an input that is too new"),
        pytest.param(
            {"reference": "tool -O0"},
            ["[ $1 ] || exit 0; echo 'a.c:1:1: error: no'; exit 1", WARNS, "echo 7$1"],
            "ogb",
            id="a reference",
        ),
        pytest.param(
            {},
            [GOOD, f"echo \"Running pass 'A'\"; {CRASH}", f"echo \"Running pass 'B'\"; {CRASH}"],
            "gob",
            id="another pass",
        ),
        pytest.param({"timeout": 1}, [GOOD, "exit 1", "sleep 9"], "gob", id="a hang"),
    ],
)
def test_the_exported_script_judges_as_the_job_did_and_needs_only_python(
    node_on, home, tmp_path, host, job, scripts, verdicts
):
    job = node_on(*scripts).bisect(stop_after="releases", **job)
    assert culprit("export", job.id, "--save", tmp_path / "job").returncode == 0
    script = [sys.executable, "-I", "-S", tmp_path / "job/verdict.py"]
    said = [
        subprocess.run([*script, home.parent / f"llvm-{each.version}/bin"], capture_output=True, text=True, cwd="/")
        for each in job.releases
    ]
    assert "".join(each.stdout[:1] for each in said) == letters(job.releases) == verdicts, said[0].stderr


def test_any_text_survives_in_an_exported_job_file(node_on, tmp_path):
    command = 'tool # \x7f \u2028 """ \\'
    job = node_on(OTHER).bisect(stop_after="releases", command=command)
    culprit("export", job.id, "--save", tmp_path / "job")
    assert tomllib.loads((tmp_path / "job/job.toml").read_text())["command"] == command

"""From the form's fields to a job, and back."""

import json

import pytest
from bs4 import BeautifulSoup

from app.jobs.listing import list_jobs
from app.jobs.results import job_result
from app.model.spec import JobSpec
from app.model.submission import Submission
from app.web.fields import job_from, values_from
from app.web.prefill import examples, from_example
from tests.support.projects import GOOD, OTHER, make_history
from tests.support.releases import letters

JOBS = [
    {"good": "17", "bad": "main", "find": "fix", "timeout": 7.5, "title": "It's <broken>"},
    {"run": "./a\n./b", "control": "true", "gpu": ["sm_80", "sm_90"], "suspects": ["abc1234", "def5678"]},
    {"bad_when": {"exit_codes": [1, 134], "output": ["a, b", r"\d+"]}, "good_when": {"output": "fine"}},
    {"bad_when": [{"output": "x"}, {"failed": True}, {"timed_out": True}]},
    {"bad_when": [{"output": [" spaces count "], "unless": ['"é\\\\']}], "good_when": {"exit_codes": 3}},
    {"bad_when": [{"output": "x"}, {"exit_codes": 1}], "overrule": {"release/18.x": "skip"}, "budget": {"builds": 0}},
    {"build": {"assertions": False, "optimize": False, "tools": ["llc", "opt"], "runtimes": []}},
    {"metric": {}, "good": "17", "bad": "18", "suspects": ["2024-01-02 10:00"]},
    {"source": {"git": "https://example.org/a.git", "revision": "v1"}, "stop_after": "releases", "versions": ["17"]},
    {"build": {"revert": ["abc1234", "def5678"], "cherry_pick": ["2024-01-02 10:00"]}},
    {"command": "", "lit": ["offload/test/a.c", "offload/test/b c.c"], "gpu": "sm_80"},
]


@pytest.mark.parametrize("job", JOBS)
def test_running_again_keeps_every_setting(job):
    spec = JobSpec.model_validate({"command": "llc a.ll"} | job)
    values = values_from(spec.model_dump(mode="json", exclude_defaults=True))
    as_browsers_send = {name: text.replace("\n", "\r\n") for name, text in values.items()}
    assert JobSpec.model_validate(job_from(as_browsers_send)) == spec


@pytest.mark.parametrize("name", examples())
def test_each_example_is_a_whole_job(name):
    filling = from_example(examples()[name])
    job = Submission.model_validate(job_from(filling.values) | {"files": {f.name: f.text for f in filling.files}})
    assert job == Submission.model_validate(examples()[name]["job"])
    assert job.files
    assert all(file in job.command for file in job.files)


def test_each_mistake_is_told_at_its_field(service, client):
    def named(*names):
        return json.dumps([{"name": name} for name in names])

    mistakes = [
        ({"command": " \r\n"}, "command", "is missing"),
        ({"bad": "Apple clang version 15.0.0"}, "bad", "not LLVM's"),
        ({"gpu": "sm_80"}, "gpu", "without “Then run”"),
        ({"kind": "git"}, "repository", "is missing"),
        ({"kind": "git", "repository": "https://example.org/a.git"}, "repository", "not at a host"),
        ({"kind": "git", "repository": "https://example.org/a.git", "revision": "a b"}, "revision", "not a branch"),
        ({"kind": "lit", "lit": "a.ll"}, "lit", "not a test of"),
        ({"bad_output": "x", "more": "bad_when.failed = true"}, "more", "keep one"),
        ({"timeout": "soon"}, "timeout", "number"),
        ({"bad_exit_codes": "1, 300"}, "bad_exit_codes", "255"),
        ({"good_output": "[a"}, "good_output", "[a"),
        ({"tools": "gcc"}, "tools", "not an LLVM tool"),
        ({"project": "gcc"}, "project", "no project"),
        ({"slack_channel": "#llvm"}, "slack_channel", "Slack bot"),
        ({"more": "budget = "}, "more", "not valid TOML"),
        ({"more": "budget.builds = -1"}, "more", "'budget.builds'"),
        ({"more": "colour = 1"}, "more", "not a known key"),
        ({"more": "good = '16'", "good": "17"}, "more", "keep one"),
        ({"more": "build = 3\nfiles = 1"}, "more", "attach them"),
        ({"file_list": named("../up")}, "files", "inside the job's folder"),
        ({"file_list": named("a", "a")}, "files", "Two files"),
        ({"file_list": named("")}, "files", "no name"),
        ({"file_list": named("a", "b", "c")}, "files", "did not all arrive"),
        ({"file_list": "["}, "files", "did not all arrive"),
    ]
    for values, field, words in mistakes:
        answer = client.post("/jobs", data={"command": "tool"} | values, files=[("file", b"1"), ("file", b"2")])
        assert answer.status_code == 422, values
        assert list(answer.json()["errors"]) == [field]
        assert words in answer.json()["errors"][field]
    assert not list_jobs(service).jobs


def test_case_spaces_and_line_ends_change_nothing(service, client):
    clean = {"command": "a\nb", "run": "c", "gpu": "sm_80 sm_90", "bad_output": "x\ny", "backends": "X86"}
    typed = {
        "command": " a\r\nb\r\n",
        "run": "c ",
        "gpu": "SM_80, sm_90,",
        "bad_output": "x\r\n \r\ny",
        "backends": "x86",
    }
    jobs = [client.post("/jobs", data=values).json()["location"].rpartition("/")[2] for values in (clean, typed)]
    assert job_result(service, jobs[0]).spec == job_result(service, jobs[1]).spec


def test_the_plan_shows_while_other_fields_are_half_written(node, client):
    values = {"command": "clang++ -fopenmp --offload-arch=sm_80 a.cpp", "run": "./a.out", "gpu": "sm_80", "good": "1 2"}
    plan = client.post("/form/plan", data=values).json()["html"]
    for words in ("clang++", "NVPTX", "openmp", "will wait for a worker with a GPU (sm_80)"):
        assert words in plan


def test_a_revision_that_the_worker_rejects_is_marked_when_running_again(repo, node, client):
    make_history(repo, [GOOD] * 2)
    job = node.bisect(good="mian", bad="main")
    form = BeautifulSoup(client.get(f"/?again={job.id}").text, "html.parser").select_one("#job")
    assert json.loads(form["data-start"])["errors"] == {"good": job.error.message}


@pytest.mark.parametrize(("command", "verdicts"), [("llc -O0 a.ll", "gg"), ("llc b.ll", "oo"), (None, "gb")])
def test_no_guess_replaces_a_command_that_was_corrected_in_the_form(node_on, client, command, verdicts):
    reads = '[ -e "${*: -1}" ] || { echo "llc: error: ${*: -1}: No such file or directory"; exit 1; }'
    node = node_on({"llc": reads}, {"llc": f"{reads}; [[ $* = *-O0* ]] || {{ echo Stack dump:; {OTHER}; }}"})
    report = "llc crashes on `a.ll`:\n```llvm\ndefine void @f() {\n  ret void\n}\n```"
    drafted = client.post("/form/draft", data={"report": report}).json()
    values = drafted["values"] | {"stop_after": "releases", "file_list": json.dumps([{"name": "a.ll"}])}
    values["command"] = command or values["command"]
    answer = client.post("/jobs", data=values, files=[("file", drafted["files"][0]["text"])])
    job = node.finish(answer.json()["location"].rpartition("/")[2])
    assert (letters(job.releases), job.spec.command) == (verdicts, values["command"])


def test_a_guess_is_called_one_and_a_sections_name_is_no_title(client):
    report = "llc crashes on `a.ll`:\n```llvm\ndefine void @f() {\n  ret void\n}\n```"
    for heading, title in (("## llc dies on an empty function", "llc dies on an empty function"), ("## Summary", None)):
        drafted = client.post("/form/draft", data={"report": f"{heading}\r\n\r\n{report}"}).json()
        assert drafted["values"].get("title") == title
        assert "The report gives no command, so this one is a guess; check it." in drafted["notes"]

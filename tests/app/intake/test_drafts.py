"""Each file in tests/reports is the expected reading as TOML, a line of +++, and the report."""

import json
import re
import textwrap
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import InputError
from app.intake.draft import draft_report
from app.intake.model import MAX_REPORT_CHARACTERS, MAX_REPORT_LINES
from app.model.submission import Submission
from culprit.commands.flags import JobFlags
from culprit.jobfile import read_job
from tests.support.processes import culprit

CASES = {path.stem: path.read_text().split("+++\n") for path in sorted(Path(__file__).with_name("reports").iterdir())}


def read(body, title=""):
    draft = draft_report(title, body, offline=True)
    if "command" in draft.job:
        Submission.model_validate_json(json.dumps(draft.job))
    return draft


def case(name):
    head, body = CASES[name]
    return tomllib.loads(head), body


@pytest.mark.parametrize("name", CASES)
def test_a_report_gives_its_draft(name):
    expected, body = case(name)
    title = expected.pop("title", "")
    draft = read(body, title).model_dump(mode="json")
    job, files = draft["job"], draft["job"].pop("files", {})
    assert {name: text.partition("\n")[0] for name, text in files.items()} == expected.pop("files", {})
    wanted = expected.pop("job", {}) | ({"title": title} if title else {})
    optional = {"bad_when", "symptom", "alternatives", "drafted"} - wanted.keys()
    assert {key: value for key, value in job.items() if key not in optional} == wanted
    assert {key: draft[key] for key in expected} == expected
    assert job.keys() - {"title", "drafted"} | {f"files/{name}" for name in files} <= draft["origins"].keys()
    assert (draft["signature"] or "") in body


RETYPED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte order mark": lambda text: f"\ufeff{text}",
    "trailing spaces": lambda text: text.replace("\n", "  \n").replace("\\  \n", "\\ \n"),
    "indented": lambda text: textwrap.indent(text, "    "),
    "tildes": lambda text: text.replace("```", "~~~"),
    "long fences": lambda text: text.replace("```", "`````"),
    "unlabelled fences": lambda text: re.sub(r"```[\w+]+", "```", text),
    "fence ends the code's line": lambda text: text.replace("}\n```\n", "}```\n"),
    "last fence left open": lambda text: text.removesuffix("```\n"),
    "no fences": lambda text: re.sub(r"(?m)^(```|~~~).*", "", text),
}


@pytest.mark.parametrize("retype", RETYPED)
def test_the_way_of_typing_changes_nothing(retype):
    for name in CASES:
        expected, body = case(name)
        clean, retyped = (read(text, expected.get("title", "")) for text in (body, RETYPED[retype](body)))
        remarks = {"origins", "why_no_input"}
        assert retyped.model_dump(exclude=remarks) == clean.model_dump(exclude=remarks), name


def test_origins_name_the_reports_lines():
    _, body = case("session_miscompile")
    origins, lines = read(body).origins, body.split("\n")
    shown = {name: lines[int(origins[name].removeprefix("line ")) - 1] for name in ("bad", "command", "files/sum.c")}
    assert "clang version 19" in shown["bad"] and "-O2 sum.c" in shown["command"] and "printf" in shown["files/sum.c"]


@pytest.mark.parametrize(
    ("words", "good", "bad"),
    [
        ("Crashes in clang 18.1.8 and trunk, but not in 17.0.6.", "17.0.6", "18.1.8"),
        ("Clang 15, 16 and 17 accept it; clang 18 rejects it.", "17", "18"),
        ("It doesn't crash with clang-16.", "16", None),
        ("This doesn't work with LLVM 19.", None, "19"),
        ("After upgrading from LLVM 14 to LLVM 16 we see this.", "14", "16"),
        ("Something changed between 17.0.1 and 18.1.0.", "17.0.1", "18.1.0"),
        ("Broken since clang 13, on Ubuntu 22.04 with GCC 11.4.0 and ROCm 6.1.2.", None, "13"),
        ("Good: 1a2b3c4d5e\nBad: 5e4d3c2b1a", "1a2b3c4d5e", "5e4d3c2b1a"),
        ("It fails with -std=c++17 in 20 of 30 runs, after 12.5 seconds, at line 14.", None, None),
        ("AMD clang version 17.0.0 (https://example.org/fork roc-6.0.0 7208e8d15fbf) fails.", None, None),
        ("```\nDebian clang version 14.0.6\n```", None, "14.0.6"),
        (
            "Clang 18 fails:\n```\nclang version 18.0.0 (https://example.org/l.git 1a2b3c4d5e6f)\n```",
            None,
            "1a2b3c4d5e6f",
        ),
        ("1a2b3c4d5e is good\n5e4d3c2b1a is bad\nIt affects release 15.", "1a2b3c4d5e", "5e4d3c2b1a"),
        ("Clang 18 and earlier got this right; 19+ does not.", "18", "19"),
        ("It worked before LLVM 17.", None, "17"),
        ("It mangles v[10:11] and s[12:19].", None, None),
        (
            "Trunk (clang 17 is fine):\n```\nclang version 18.0.0 (https://a.org/l 1a2b3c4d5e6f)\n```",
            "17",
            "1a2b3c4d5e6f",
        ),
        ("Fails with 20.0.0git.", None, "20.0.0git"),
    ],
)
def test_versions(words, good, bad):
    assert read(words, "Crash").reported.model_dump() == {"good": good, "bad": bad}


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        (r"PS C:\work> C:\LLVM\bin\clang.exe -c C:\work\a.c", "clang -c a.c"),
        ("[kim@box src]$ time x86_64-linux-gnu-clang-17 -c a.c -MD -MF a.d  # boom", "clang -c a.c"),
        ('$ "/opt/my llvm/bin/clang" -isystem /home/kim/inc -I/usr/include/x -c a.c', "clang -I/usr/include/x -c a.c"),
        ("> clang -O2 -S -emit-llvm a.c -o - | ../bin/llc-18 -O1", "clang -O2 -S -emit-llvm a.c -o - | llc -O1"),
        ("$ clang -c a.c && rm -rf ~", "clang -c a.c"),
        ("box:/work$ clang -c a.c --libomptarget-nvptx-bc-path=/usr/lib --cuda-path=/usr/local/cuda", "clang -c a.c"),
        ("$ (clang -c a.c && echo done)", "clang -c a.c"),
        ("$ clang -c a.c -Xcuda-ptxas -v -v", "clang -c a.c -Xcuda-ptxas -v"),
        ("$ clang -S a.c\n$ ptxas a.s", "clang -S a.c &&\nptxas a.s"),
        ("$ clang -S a.c\n$ grep -c mov a.s", "clang -S a.c &&\ngrep -c mov a.s"),
        (
            "$ clang -c a.c && opt -passes=function(sroa),default<O2> a.o",
            "clang -c a.c &&\nopt -passes='function(sroa),default<O2>' a.o",
        ),
        ("$ clang -c a.c -std=c99 (only with that)", "clang -c a.c -std=c99"),
        ("$ clang -O1 <in>.c", "clang -O1 -c repro.c"),
        (
            "```\n0. Program arguments: clang -cc1 -triple wasm32 -disable-free -O2 -x c a.c\n```",
            "clang -c --target=wasm32 -O2 -x c a.c",
        ),
    ],
)
def test_commands(typed, command):
    assert read(f"```\nint x;\n```\n\n{typed}\n", "Crash").job.get("command") == command


IR = "```\ndefine void @f() {\n  ret void\n}\n```"


@pytest.mark.parametrize(
    ("title", "body", "command"),
    [
        (
            "Crash",
            "```\nint x;\n```\nclang -O2 crashes on this, but it is fine with -fno-inline.",
            "clang -O2 -c repro.c",
        ),
        ("Crash", "```\nint x;\n```\n$ gcc -c a.c", "clang -c repro.c"),
        ("Crash", "```\ntemplate <class T> concept C = true;\n```", "clang++ -std=c++20 -c repro.cpp"),
        ("False positive in -Wshadow", "```\nint x;\n```", "clang -Wshadow -c repro.c"),
        ("Crash with MIPS16", "```\nint x;\n```", "clang --target=mips -ffreestanding -mips16 -c repro.c"),
        ("Clang accepts invalid code", "```\nint x;\n```", "clang -fsyntax-only repro.c"),
        ('[NVPTX] Assertion "Bad value" hit', IR, "llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_80 repro.ll"),
        ("False positive in misc-odd", "```\nint x;\n```", "clang-tidy -checks='-*,misc-odd' repro.c --"),
        (
            "[analyzer] core.DivideZero is wrong",
            "```\nint x;\n```",
            "clang --analyze --analyzer-output text -Xclang -analyzer-checker=core.DivideZero repro.c",
        ),
        (
            "[AMDGPU][MC][GFX10] Wrong disassembly",
            "Fine on GFX90A. For example:\n\n    0x00,0x00,0x81,0xbf\n",
            "llvm-mc -triple=amdgcn -mcpu=gfx1010 -disassemble repro.s",
        ),
        ("[LoopVectorize] Hang", IR, "opt -S -passes=loop-vectorize repro.ll"),
        ("[AMDGPU] Crash on an MI250", IR, "llc -mtriple=amdgcn -mcpu=gfx90a repro.ll"),
        ("[AArch64] Regression: suboptimal code", IR, "llc -mtriple=aarch64-linux-gnu repro.ll -o -"),
        ("Crash", "```\n__global__ void f() {}\n```", "clang++ -std=c++17 -c repro.cu --offload-arch=sm_80"),
    ],
)
def test_where_no_command_is_given_one_is_proposed_and_marked(title, body, command):
    draft = read(body, title)
    assert (draft.job["command"], "command" in draft.guessed, "command" in draft.missing) == (command, True, True)


def test_the_source_that_fails_comes_before_one_that_works():
    body = 'This works:\n```\nint a;\n```\nThis fails with "error: redefinition of b here":\n```\nint b;\nint b;`\n```'
    job = read(body).job
    assert (job["files"], job["symptom"]["message"]) == ({"repro.c": "int b;\nint b;\n"}, "redefinition of b here")


@pytest.mark.parametrize(
    ("words", "kind"),
    [("We expect no warning, yet get one.", "warning"), ("There is no warning here.", "accepts-invalid")],
)
def test_a_needless_warning_is_not_taken_for_a_missing_one(words, kind):
    assert read(f"{words}\n```\nint x;\n```", "-Wshadow is confused").job["symptom"]["kind"] == kind


def test_a_rule_under_unfenced_source_is_no_part_of_it():
    assert read("It crashes:\n\n--------\nint x;\n--------\n").job["files"] == {"repro.c": "int x;\n"}


def test_quoted_output_counts_for_more_than_the_words_about_it():
    error = read("```\nint x;\n```\n```\nerror: the entry is incorrect\n```", "The entry is incorrect")
    output = "*** Bad machine code: Odd register ***\nLLVM ERROR: Found 1 machine code errors."
    crash = read(f"It aborts with `LLVM ERROR: Found 1 errors` on this.\n{IR}\n```\n{output}\n```")
    assert [draft.job["symptom"]["message"] for draft in (error, crash)] == [
        "the entry is incorrect",
        "Bad machine code: Odd register",
    ]


def test_a_program_in_parentheses_is_started_by_a_whole_line():
    draft = read("```\nint main() {}\n```\n$ (clang -O2 a.c && ./a.out)\n", "Wrong code")
    assert (draft.job["run"], draft.job["reference"]) == ("./a.out", "clang -O0 a.c && ./a.out")


def test_a_comment_supplies_and_overrides():
    _, body = case("program_arguments")
    draft = draft_report("Crash", body, offline=True, comment="Try `clang++ -fsyntax-only x.cpp`")
    assert (draft.job["command"], draft.origins["command"]) == ("clang++ -fsyntax-only x.cpp", "the comment")
    assert list(draft.job["files"]) == ["x.cpp"]


PIECES = sorted({piece for _, body in CASES.values() for piece in (*body.splitlines(True), *body.split())})


@settings(max_examples=100, deadline=None, database=None)
@given(
    st.text(max_size=20), st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=40), st.sampled_from(" \n")
)
def test_any_text_gives_a_draft_that_a_job_accepts(title, pieces, glue):
    draft = read(glue.join(pieces), title)
    is_read = "command" in draft.job and "command" not in draft.guessed
    assert is_read != ("command" in draft.missing) or not draft.bisectable
    json.loads(draft.model_dump_json())


@pytest.mark.parametrize(
    "unit",
    [
        "`",
        "> ",
        "a",
        "'",
        "(",
        "1.",
        "clang ",
        "clang 17 not, ",
        "$ clang -c a.c -o a.c \\\n",
        "```\nint x;\n",
        "<pre>",
    ],
)
def test_repetition_hangs_nothing(unit):
    body = unit * min(100_000 // len(unit), 300 if "\n" in unit else MAX_REPORT_CHARACTERS)
    assert read(f"$ clang -c a.c {body}\n{body}", "Crash in LLVM 13").job["bad"] == "13"


@pytest.mark.parametrize(
    "body", ["x" * (MAX_REPORT_CHARACTERS + 1), "\n" * (MAX_REPORT_LINES + 1)], ids=["long", "tall"]
)
def test_a_report_past_the_limit_is_refused(body):
    with pytest.raises(InputError, match="exceeds"):
        read(body)


def test_what_a_flag_replaces_is_not_shown_as_read(capsys):
    report = Path(__file__).parents[3] / "examples/flip.md"
    read_job(JobFlags(job_file=report, command="llc -mcpu=sm_90 flip.ll", good="15", offline=True))
    shown = capsys.readouterr().err
    assert re.search(r"command +llc -mcpu=sm_90 flip.ll +\(your flag\)", shown)
    assert (re.findall(r"good +(\d+)", shown), "sm_80" in shown) == (["15"], False)


def test_a_saved_draft_is_a_job_file(tmp_path):
    expected, body = case("session_miscompile")
    shown = culprit("draft", "-", "--title", expected["title"], "--save", tmp_path / "job", input=body)
    assert re.search(r"command +clang -O2 sum.c +\(line 10\)", shown.stdout)
    assert f"culprit run {tmp_path}/job/job.toml" in shown.stdout
    saved = read_job(JobFlags(job_file=tmp_path / "job/job.toml"))
    assert Submission.model_validate(saved) == Submission.model_validate(read(body, expected["title"]).job)

    again = culprit("draft", "-", "--json", "--save", tmp_path / "job", input=body)
    assert (again.returncode, again.stdout) == (2, "") and "new or empty folder" in again.stderr


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("clang crashes.", "The input is missing"),
        ("clang crashes: https://godbolt.org/z/abc123", "https://godbolt.org/z/abc123 was not followed"),
        ("clang crashes.\n```\n$ clang -c big.cpp\n```", "reads big.cpp"),
        ("clang crashes on\n```\nif (x)\n  ...\n```", "excerpt"),
    ],
)
def test_a_report_without_an_input_is_told_what_stands_in_the_way(body, why):
    (request,) = read(body).request
    assert why in request


def test_a_wrong_result_of_a_linked_offload_program_is_run_though_its_sources_are_elsewhere():
    body = "The tests give wrong results.\n```\nclang -O2 -fopenmp --offload-arch=sm_70 a.c b.c -o test\n```\n"
    job = draft_report("Wrong results", body, offline=True).job
    assert (job["run"], job["gpu"], "-S" in job["command"]) == ("./test", "sm_70", False)


def test_the_trunk_of_a_report_is_not_taken_for_todays():
    body = "On trunk, `llc a.ll` crashes.\n```llvm\ndefine void @f() {\n  ret void\n}\n```\n"
    draft = draft_report("Crash", body, offline=True)
    assert (draft.reported.bad, draft.job.get("bad"), "bad" in draft.missing) == ("trunk", None, False)


C = "```c\nint f(void) {\n  return g(1, );\n}\n```\n"
DUMP = "```\nStack dump:\n0.\tProgram arguments: {}\n```\n"


def test_an_error_under_the_heading_expected_is_what_should_happen():
    body = f"{C}Expected (Clang 19):\n```\n<source>:2:15: error: expected expression\n```"
    assert draft_report("No syntax error", body, offline=True).job["symptom"] == {"kind": "accepts-invalid"}


@pytest.mark.parametrize(
    ("body", "command"),
    [
        (DUMP.format("llc <source>") + C, "clang -c repro.c"),
        (DUMP.format("clang++ -S <source>") + "```cpp\n__has_feature(\n```", "clang++ -S repro.cpp"),
        (
            DUMP.format("clang -lm -ccc-print-phases").replace("Stack", "$ clang -lm -ccc-print-phases\nStack"),
            "clang -lm -ccc-print-phases",
        ),
    ],
)
def test_a_stack_dump_tells_which_input_a_command_takes(body, command):
    draft = draft_report("Crash", body, offline=True)
    assert (draft.runnable, draft.job["command"]) == (True, command)

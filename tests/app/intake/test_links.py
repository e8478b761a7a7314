import gzip
import io
import tarfile
import zipfile

import pytest

from app.errors import InputError
from app.intake.attachments import MAX_MEMBERS, unpack
from app.intake.downloads import MAX_DOWNLOAD_BYTES, DownloadError
from app.intake.draft import draft_report
from app.model.submission import Submission
from tests.support.github import Site

IR = b"define void @f() {\n  ret void\n}\n"
SCRIPT = b"""# Crash reproducer for clang version 18.1.8
# Driver args: "--driver-mode=g++" "-I" "/home/kim/inc" "-include" "pre.h" "-O2" "-D" "A=b c" "-c" "../src/big.cpp"
# Original command:  "/usr/bin/clang-18" "-cc1" "-triple" "x86_64-linux-gnu" "-x" "c++" "../src/big.cpp"
 "/usr/bin/clang-18" "-cc1" "-triple" "x86_64-linux-gnu" "-O2" "-main-file-name" "big.cpp" "-x" "c++" "big-1a2b3c.cpp"
"""


@pytest.fixture
def site(monkeypatch):
    with Site() as stand_in:
        for name in ("GITHUB_URL", "GITHUB_API_URL", "COMPILER_EXPLORER_URL"):
            monkeypatch.setenv(f"CULPRIT_{name}", stand_in.url)
        monkeypatch.setenv("CULPRIT_FOLLOW_LINKS", "true")
        yield stand_in


def attach(site, name, page):
    site.pages[f"/user-attachments/files/1/{name}"] = page
    return f"[{name}]({site.url}/user-attachments/files/1/{name})\n"


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_clangs_crash_reproducer_pair(site):
    pair = zipped({"tmp/big-1a2b3c.cpp": b"int x; // \xff\n", "tmp/big-1a2b3c.sh": SCRIPT})
    draft = draft_report("Crash", "`clang++ -O2 -c big.cpp` dies.\n" + attach(site, "pair.zip", pair))
    job = Submission.model_validate(draft.job)
    assert (job.command, job.bad) == ("clang --driver-mode=g++ -O2 -D 'A=b c' -c big-1a2b3c.cpp", "18.1.8")
    assert job.files == {"big-1a2b3c.cpp": b"int x; // \xff\n"}
    assert draft.origins["command"] == "the attachment pair.zip" and draft.missing == ("good",)


def test_a_source_and_a_stack_dump_named_txt_behind_a_redirect(site):
    site.pages["/store/1"] = IR
    dump = b"Stack dump:\r\n0.\tProgram arguments: /home/kim/bin/opt -passes=function<eager-inv>(gvn) /tmp/big.ll\r\n"
    body = attach(site, "reduced.ll.txt", (302, {"Location": "/store/1"}, b"")) + attach(site, "trace.txt", dump)
    draft = draft_report("Crash", body)
    assert draft.job["command"] == "opt '-passes=function<eager-inv>(gvn)' big.ll"
    assert draft.job["files"] == {"big.ll": IR.decode()}


def test_compiler_explorer(site):
    compilers = [{"id": "g132"}, {"id": "clang1701", "options": "-O1 -std=c++20"}]
    site.pages["/api/shortlinkinfo/abc"] = {"sessions": [{}, {"source": "int x;\r\n", "compilers": compilers}]}
    site.pages["/api/compilers/c++?fields=id,semver"] = [{"id": "clang1701", "semver": "17.0.1"}]
    draft = draft_report("Crash", "See https://cpp.godbolt.org/z/abc, and https://godbolt.org/z/gone.")
    assert {name: draft.job[name] for name in ("bad", "command", "files")} == {
        "bad": "17.0.1",
        "command": "clang++ -g -O1 -std=c++20 -S example.cpp",
        "files": {"example.cpp": "int x;\n"},
    }
    assert draft.notes == ("https://godbolt.org/z/gone was not read: its host answered 404.",)


@pytest.mark.parametrize(
    ("compiler", "language", "options", "flags"),
    [
        ("armv8-clang-trunk", "c++", "-O2", "--target=aarch64-linux-gnu -O2"),
        ("rv64-cclang", "c", "-march=rv64gcv", "-mabi=lp64d -march=rv64gcv"),
        ("hiptrunk", "cuda", "", "-x hip --offload-arch=gfx908"),
        ("hiptrunk", "cuda", "--offload-arch=gfx90a", "-x hip --cuda-device-only"),
        ("hipclang-trunk-rocm-60102", "cuda", "", "-O3 -include hip/hip_runtime.h"),
    ],
)
def test_compiler_explorers_own_flags(site, compiler, language, options, flags):
    session = {"language": language, "source": "int x;", "compilers": [{"id": compiler, "options": options}]}
    site.pages["/api/shortlinkinfo/abc"] = {"sessions": [session]}
    job = draft_report("Crash", "https://godbolt.org/z/abc").job
    assert (flags in job["command"], len(job["files"])) == (True, 1)


def test_an_issues_address(site, monkeypatch):
    site.pages["/repos/llvm/llvm-project/issues/5"] = {"title": "Crash in LLVM 18", "body": None}
    monkeypatch.setenv("CULPRIT_GITHUB_TOKEN", "never sent")
    assert draft_report("", f" {site.url}/llvm/llvm-project/issues/5#issuecomment-1\n").job["bad"] == "18"
    assert [authorization for *_, authorization in site.requests] == [None]
    with pytest.raises(InputError, match="answered 404"):
        draft_report("", f"{site.url}/llvm/llvm-project/issues/6")


def test_offline_follows_nothing(site, monkeypatch):
    body = attach(site, "a.ll", IR)
    assert "was not followed" in draft_report("Crash", body, offline=True).notes[0]
    monkeypatch.setenv("CULPRIT_FOLLOW_LINKS", "false")
    assert "source" in draft_report("Crash", body).missing and not site.requests


def test_other_hosts_are_never_asked(site):
    with Site() as other:
        direct = attach(other, "a.ll", IR)
        redirected = attach(site, "b.ll", (302, {"Location": f"{other.url}/user-attachments/files/1/a.ll"}, b""))
        draft = draft_report("Crash", direct + redirected)
    assert not other.requests and "source" in draft.missing and "not an allowed host" in draft.notes[0]


@pytest.mark.parametrize(
    ("name", "page", "reason"),
    [
        ("a.ll", lambda: bytes(MAX_DOWNLOAD_BYTES + 1), "exceeds 25 MiB"),
        ("a.ll", lambda: (302, {"Location": "a.ll"}, b""), "redirects too often"),
        ("a.zip", lambda: b"PK, but no more", "damaged"),
        ("a.zip", lambda: zipped({f"{n}.c": "" for n in range(MAX_MEMBERS + 1)}), "more than 500 files"),
    ],
)
def test_a_bad_attachment_is_a_note(site, name, page, reason):
    draft = draft_report("Crash", attach(site, name, page()))
    assert reason in draft.notes[0] and "source" in draft.missing


def test_archives_stay_in_their_folder_and_their_room():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        for name, kind in (("/top/a.c", b"0"), ("top/inc/a.h", b"0"), ("../up.c", b"0"), ("top/link.c", b"2")):
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "top/a.c"
            tar.addfile(member, io.BytesIO())
    assert unpack("a.tgz", packed.getvalue()) == {"a.c": b"", "inc/a.h": b""}
    for name, content in (("a.c.gz", gzip.compress(bytes(2000))), ("a.zip", zipped({"a": "x" * 600, "b": "x" * 600}))):
        with pytest.raises(DownloadError, match="exceed"):
            unpack(name, content, room=1000)


def test_an_attached_project_is_the_job(site):
    project = zipped({"app/CMakeLists.txt": b"project(app C)\n", "app/main.c": b"int main;\n"})
    job = Submission.model_validate(draft_report("clang crashes", attach(site, "app.zip", project)).job)
    assert ("cmake -S app " in job.command, job.files, job.symptom.kind) == (True, {"app.zip": project}, "crash")


def test_an_attached_archive_of_lld_is_the_job(site):
    link = zipped(
        {"repro/response.txt": b"--chroot .\na.o\n", "repro/version.txt": b"LLD 18.1.8\n", "repro/a.o": b"\0"}
    )
    job = Submission.model_validate(draft_report("lld crashes", attach(site, "repro.zip", link)).job)
    assert (job.command, job.bad) == ("cd repro && ld.lld @response.txt", "18.1.8")


def explored(site, **state):
    site.pages["/api/shortlinkinfo/a-b"] = state
    return draft_report("Wrong result", "https://godbolt.org/z/a-b").job


def session(*compilers, language="c", source="int main(void) { return 0; }", **more):
    return {"language": language, "source": source, "compilers": compilers, **more}


def test_a_pane_that_executes_is_run_with_its_overrides_arguments_and_input(site):
    compiler = {"id": "cclang_trunk", "options": "-O2", "overrides": [{"name": "stdver", "value": "c11"}]}
    job = explored(site, sessions=[session(compiler | {"filters": {"execute": True}})])
    assert (job["command"], job["run"]) == ("clang -g -std=c11 -O2 example.c", "./a.out")
    job = explored(site, sessions=[session(executors=[{"compiler": compiler, "arguments": "-n 3", "stdin": "a b"}])])
    assert job["run"] == "./a.out -n 3 <<< 'a b'"


def test_each_pane_is_a_reading(site):
    panes = [{"id": "cclang_trunk", "options": level} for level in ("-O0", "-O2")]
    site.pages["/api/shortlinkinfo/a"] = {"sessions": [session(panes[0], conformanceview={"compilers": panes[1:]})]}
    job = draft_report("Crash", "https://godbolt.org/z/a").job
    assert job["command"] == "clang -g -O2 -S example.c"
    assert "clang -g -O0 -S example.c" in [reading["command"] for reading in job["alternatives"]]


@pytest.mark.parametrize(
    ("language", "pane", "start"),
    [
        ("hlsl", {"id": "hlsl_clang_trunk", "options": "-T cs_6_0"}, "clang --driver-mode=dxc -T cs_6_0 example.hlsl"),
        ("openclc", {"id": "armv8-oclcclang-trunk"}, "clang --target=aarch64-linux-gnu -S example.cl"),
        ("mlir", {"id": "mlirtranslatetrunk", "options": "--mlir-to-llvmir"}, "mlir-translate --mlir-to-llvmir"),
        ("fortran", {"id": "flangtrunk-fc", "options": "-emit-hlfir"}, "flang -fc1 -emit-hlfir"),
        ("c", {"id": "cppc64clang"}, "clang -g --target=powerpc64 "),
        ("c", {"id": "armv8-full-cclang-trunk"}, "clang -g --target=aarch64-linux-gnu -march=armv8.8-a+crypto"),
        ("c", {"id": "cg132", "tools": [{"id": "clangtidytrunk", "args": "--checks=misc-*"}]}, "clang-tidy"),
    ],
)
def test_the_sites_other_languages_and_tools(site, language, pane, start):
    site.pages["/api/shortlinkinfo/a"] = {"sessions": [session(pane, language=language)]}
    assert draft_report("Crash", "https://godbolt.org/z/a").job["command"].startswith(start)


def test_a_tree_gives_all_its_files_and_the_trunk_of_risc_v_is_known(site):
    files = [{"filename": "a.h", "content": "int a;"}, {"filename": "main.c", "editorId": 1, "isMainSource": True}]
    tree = {"compilerLanguageId": "c", "files": files, "compilers": [{"id": "rv64-cclang"}]}
    job = explored(site, sessions=[session(source='#include "a.h"', id=1)], trees=[tree])
    assert (job["files"], job["bad"]) == ({"a.h": "int a;", "main.c": '#include "a.h"'}, "trunk")


@pytest.mark.parametrize("link", ["https://alive2.llvm.org/ce/z/Ab_1-c", "https://godbolt.org/#g:!((g:!"])
def test_a_link_that_cannot_be_followed_is_named_as_the_reason(site, link):
    assert "only Compiler Explorer's short links" in draft_report("Crash", link).why_no_input and not site.requests


def test_a_replys_reduced_case_is_a_reading_too(site):
    report, reduced = (f"```c\nint {name}(void) {{\n  return 0;\n}}\n```" for name in ("large", "small"))
    issue = "/repos/llvm/llvm-project/issues/5"
    site.pages[issue] = {"title": "Crash", "body": f"`clang -c a.c` crashes.\n{report}", "comments": 2}
    replies = {"llvmbot": report.replace("large", "copy"), "someone": f"It works in 17. Reduced:\n{reduced}"}
    site.pages[f"{issue}/comments"] = [{"user": {"login": name}, "body": text} for name, text in replies.items()]
    job = draft_report("", f"{site.url}/llvm/llvm-project/issues/5").job
    assert {name: text.split()[1] for name, text in job["files"].items()} == {
        "a.c": "large(void)",
        "other1.c": "small(void)",
    }
    assert {"command": "clang -c other1.c"} in job["alternatives"] and "good" not in job

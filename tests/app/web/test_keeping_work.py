"""Nothing that was typed or attached is lost or altered."""

import re

import pytest
from playwright.sync_api import expect

from app.jobs.results import job_result
from app.tokens import create_token, revoke_tokens
from tests.app.web.using import REPORT, Held, arrive, attach, drop, field, job_ids, paste, press, stored_files
from tests.support.projects import GOOD, make_history

FROM_REPORT = "llc -mtriple=riscv64 swap.ll"


def file_names(page):
    return sorted(name.input_value() for name in field(page, "File name").all())


def test_reports_and_examples_fill_around_what_was_typed(page):
    field(page, "Command").fill("opt mine.ll")
    attach(page, "swap.ll", b"mine")
    paste(page, "Bug report", REPORT)
    expect(field(page, "Good")).to_have_value("17.0.6")
    expect(page.locator("#spared-names")).to_have_text("Command, swap.ll")
    field(page, "Bad").fill("main")
    press(page, "Hang")
    expect(field(page, "Good")).to_have_value("18")
    press(page, "NVPTX crash")
    expect(field(page, "Good")).to_have_value("16")
    field(page, "Text of flip.ll").fill("edited")
    press(page, "Read the report")

    for good in ("17.0.6", "16", "18", "17.0.6", ""):
        expect(field(page, "Good")).to_have_value(good)
        typed = [field(page, label).input_value() for label in ("Command", "Bad", "Text of swap.ll", "Text of flip.ll")]
        assert typed == ["opt mine.ll", "main", "mine", "edited"]
        if good:
            press(page, "Undo")
    assert file_names(page) == ["flip.ll", "swap.ll"]
    expect(page.locator("#undo")).to_be_hidden()


def test_replacing_ones_own_can_be_undone(page):
    field(page, "Command").fill("opt mine.ll")
    attach(page, "swap.ll", b"mine")
    paste(page, "Bug report", REPORT)
    press(page, "Replace mine")
    expect(field(page, "Command")).to_have_value(FROM_REPORT)
    expect(field(page, "Text of swap.ll")).to_have_value(re.compile("shufflevector"))
    press(page, "Undo")
    expect(field(page, "Command")).to_have_value("opt mine.ll")
    expect(field(page, "Text of swap.ll")).to_have_value("mine")


def test_a_paste_counts_while_an_earlier_one_is_being_read(page):
    drafts = Held(page, "/form/draft")
    paste(page, "Bug report", REPORT.replace("riscv64", "aarch64"))
    drafts.next()
    paste(page, "Bug report", REPORT)
    field(page, "Good").fill("typed-meanwhile")
    drafts.next().continue_()
    expect(field(page, "Command")).to_have_value(FROM_REPORT)
    expect(field(page, "Good")).to_have_value("typed-meanwhile")
    expect(field(page, "Good")).to_be_focused()


def test_a_title_is_read_with_its_report_and_what_is_missing_goes_once_given(page):
    paste(page, "Bug report", "It crashes.")
    expect(field(page, "Command")).to_have_accessible_description(re.compile("The command is missing"))
    expect(page.locator("#error-files")).to_contain_text("“Write a file”")
    paste(page, "Title", "llc crashes since LLVM 18.1.8")
    expect(field(page, "Bad")).to_have_value("18.1.8")
    field(page, "Command").fill("llc a.ll")
    attach(page, "a.ll", b"")
    expect(page.locator("main")).not_to_contain_text(re.compile("is missing|lacks an input"))


def test_a_reload_and_back_bring_the_whole_form_again(service, repo, node, page):
    make_history(repo, [GOOD] * 2)
    warnings = []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    paste(page, "Bug report", "It crashes.")
    expect(page.locator("#filled")).to_be_visible()
    page.reload()
    expect(field(page, "Bug report")).to_have_value("It crashes.")
    assert warnings == ["beforeunload"]

    attach(page, "in.bc", bytes(range(256)))
    field(page, "Command").fill("tool in.bc")
    field(page, "Good").fill("1999-01-01")
    page.get_by_text("What fixed it").click()
    press(page, "Start the search")
    first = node.finish(arrive(page))
    expect(page.locator("#answer .state")).to_have_text("Failed")
    page.go_back()
    expect(field(page, "Good")).to_have_accessible_description(re.compile("The history starts after 1999-01-01"))
    expect(page.locator("#started a")).to_have_attribute("href", f"/jobs/{first.id}")
    expect(field(page, "Bug report")).to_have_value("It crashes.")
    field(page, "Good").fill("main")
    press(page, "Start the search")
    second = job_result(service, arrive(page))
    assert second.spec == first.spec.model_copy(update={"good": "main"})
    assert (second.spec.find, stored_files(service, second.id)) == ("fix", {"in.bc": bytes(range(256))})

    page.get_by_role("link", name="New job").click()
    expect(page.locator("#good")).to_have_attribute("list", "refs-llvm")
    expect(field(page, "Command")).to_have_value("")


def test_what_is_typed_before_the_scripts_have_come_stays(node, site, page):
    scripts = Held(page, "/static/form.js")
    page.goto(f"{site.url}/?again={node.submit(good='17')}", wait_until="commit")
    field(page, "Command").fill("llc early.ll")
    page.get_by_text("Releases only").click()
    press(page, "Start the search")
    scripts.release()
    expect(field(page, "Good")).to_have_value("17")
    expect(field(page, "Command")).to_have_value("llc early.ll")
    expect(field(page, "Releases only")).to_be_checked()


def test_a_start_waits_for_a_dropped_folder(service, page, tmp_path):
    files = {f"src/{n % 7}/{n}.h": f"// {n}\r\n".encode() for n in range(301)}
    for name, content in (files | {"src/.git/HEAD": b""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    field(page, "Command").fill("tool")
    page.evaluate("addEventListener('drop', () => document.getElementById('start').click())")
    drop(page, tmp_path / "src")
    assert stored_files(service, arrive(page)) == files


def test_a_folder_is_chosen_edited_and_removed_whole(service, page, tmp_path):
    for name in ("keep/a.c", "keep/sub/b.h", "gone/c.c", "gone/d.c"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    for folder in ("keep", "gone"):
        with page.expect_file_chooser() as chooser:
            press(page, "Choose a folder")
        chooser.value.set_files(tmp_path / folder)
        expect(page.locator(".folder", has_text=f"{folder}/")).to_contain_text(re.compile("2 files.*symbolic", re.S))
    expect(page.locator("#file-list textarea:visible")).to_have_count(0)
    press(page, "Remove gone/")
    page.get_by_text("keep/", exact=True).click()
    press(page, "Edit keep/a.c")
    field(page, "Text of keep/a.c").fill("edited")
    field(page, "Command").fill("tool")
    press(page, "Start the search")
    assert stored_files(service, arrive(page)) == {"keep/a.c": b"edited", "keep/sub/b.h": b"keep/sub/b.h"}


@pytest.mark.parametrize("again", [False, True])
def test_an_edit_changes_only_what_was_typed(service, node, site, page, again):
    content = "\ufeffa\r\nb\né😀\rd\r\n".encode()
    if again:
        page.goto(f"{site.url}/?again={node.submit(files={'dos.c': content})}")
    else:
        attach(page, "dos.c", content)
        field(page, "Command").fill("tool")
    editor = field(page, "Text of dos.c")
    expect(editor).to_be_visible()
    for key in ("Control+Home", "x", "Enter", "Control+End", "y"):
        editor.press(key)
    press(page, "Start the search")
    assert stored_files(service, arrive(page)) == {"dos.c": "\ufeffx\r\na\r\nb\né😀\rd\r\ny".encode()}


def test_a_file_of_the_same_name_spares_typed_text_and_enter_starts_nothing(service, page):
    field(page, "Command").fill("tool")
    press(page, "Write a file")
    field(page, "File name").fill("a.ll")
    field(page, "Text of a.ll").fill("typed")
    for label in ("File name", "Good", "Title"):
        field(page, label).press("Enter")
    page.set_input_files("#picker", {"name": "a.ll", "mimeType": "text/plain", "buffer": b"attached"})
    expect(field(page, "Text of a.ll").last).to_have_value("attached")
    expect(field(page, "Text of a.ll").first).to_have_value("typed")
    press(page, "Start the search")
    expect(page.locator("#error-files")).to_contain_text("Two files are called a.ll")
    assert not job_ids(service)


def test_a_pattern_keeps_its_spaces_and_no_setting_beats_another(service, client):
    started = client.post("/jobs", data={"command": "tool", "bad_output": " mul \r\na\fb", "good_output": "ret "})
    spec = job_result(service, started.json()["location"].rpartition("/")[2]).spec
    assert spec.patterns == [" mul ", "a\fb", "ret "]
    for values, key in (
        ({"tools": "llc", "more": "build.Tools = ['opt']"}, "build.tools"),
        ({"no_assertions": "on", "more": "build.assertions = true"}, "build.assertions"),
        ({"builds": "3", "more": "budget.builds = 4"}, "budget.builds"),
    ):
        errors = client.post("/jobs", data={"command": "tool"} | values).json()["errors"]
        assert errors == {"more": f"'{key}' is also set above; keep one."}


def test_a_pasted_title_brings_back_nothing_that_was_taken_out(page):
    paste(page, "Bug report", REPORT)
    expect(field(page, "Title")).to_have_value("llc crashes on a vector of pointers")
    field(page, "Good").fill("")
    field(page, "File name").fill("mine.ll")
    paste(page, "Title", "Cannot select a shuffle")
    expect(page.locator("#spared-names")).to_have_text("Good, swap.ll")
    assert (field(page, "Good").input_value(), file_names(page)) == ("", ["mine.ll"])
    press(page, "Replace mine")
    expect(field(page, "Good")).to_have_value("17.0.6")


def test_a_form_outlasts_a_new_sign_in_and_is_shown_to_no_one_else(service, site, page):
    def sign_in(name):
        page.goto(f"{site.url}/sign-in#{create_token(service.db, name)}")
        expect(page.locator("#good")).to_have_attribute("list", "refs-llvm")

    page.on("dialog", lambda dialog: dialog.accept())
    attach(page, "in.bc", bytes(range(256)))
    field(page, "Command").fill("tool in.bc")
    expect(page.locator("#plan")).not_to_contain_text("as you type")
    revoke_tokens(service.db, "ada")  # as a restart does to the link's token
    page.reload()
    expect(field(page, "Access token")).to_be_visible()
    sign_in("bob")
    assert not field(page, "Command").input_value()
    sign_in("ada")
    expect(field(page, "Command")).to_have_value("tool in.bc")
    press(page, "Start the search")
    assert stored_files(service, arrive(page)) == {"in.bc": bytes(range(256))}
    sign_in("ada")
    assert not field(page, "Command").input_value()


def test_a_check_that_was_filled_in_gives_way_to_ones_own(service, page):
    press(page, "Hang")
    expect(field(page, "Other settings")).to_have_value(re.compile("timed_out"))
    field(page, "Bad output").fill("Cannot select")
    press(page, "Start the search")
    assert [rule.output for rule in job_result(service, arrive(page)).spec.bad_when] == [("Cannot select",)]


def test_files_that_are_too_large_are_told_by_the_largest(page, tmp_path):
    (tmp_path / "a.c").touch()
    with (tmp_path / "huge.ii").open("wb") as file:
        file.truncate(130 << 20)
    page.set_input_files("#picker", [tmp_path / "a.c", tmp_path / "huge.ii"])
    press(page, "Start the search")
    expect(page.locator("#error-files")).to_contain_text("With huge.ii of 130 MiB, the files exceed 128 MiB")

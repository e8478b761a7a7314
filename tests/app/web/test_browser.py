"""The pages in a real browser."""

import re
import zipfile

from playwright.sync_api import expect

from app.db.models import Job, Outbox, ProjectRefs
from app.jobs.listing import list_jobs
from app.jobs.results import job_result
from app.jobs.submission import cancel
from app.queue import leases
from app.tokens import revoke_tokens
from tests.app.web.using import REPORT, arrive, field, press, stored_files
from tests.support.crashes import CRASHING_IR, RELEASES, padding
from tests.support.forks import Fork
from tests.support.inline import InlineNode
from tests.support.projects import BAD, GOOD, make_history
from tests.support.releases import list_releases
from tests.support.slack import Slack
from tests.support.stand_in import StandIn
from tests.support.suspects import job_with_a_cheap_culprit

HOSTILE = "\"'></title></pre></textarea><img src=x onerror=alert(1)><script>alert(1)</script>"


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_form_leads_to_the_culprit_on_a_real_server(start, repo, tab):
    history = make_history(repo, ['cat "$1"'] * 5 + [BAD] * 3)
    with Slack() as slack:
        server = start("serve", "--port", 0, CULPRIT_SLACK_WEBHOOK_URL=slack.webhook_url)
        link = server.says(r"Sign in: (\S+)")[1]
        tab.goto(link)
        tab.wait_for_url(f"{server.url}/")
        tab.set_input_files("#picker", {"name": "in.txt", "mimeType": "text/plain", "buffer": b"as attached"})
        field(tab, "Text of in.txt").fill("as edited")
        field(tab, "Command").fill("tool in.txt")
        field(tab, "Good").fill(history.commits[0])
        field(tab, "Bad").fill("main")
        press(tab, "Start the search")

        expect(tab.locator("#culprit-hash")).to_have_text(history.commits[5])
        expect(tab.locator("#cost")).to_contain_text(re.compile(r"Slack\s*sent"))
    expect(tab.locator("#answer h2")).to_have_text("Change 5")
    expect(tab).to_have_title("Culprit found: tool in.txt · Culprit")
    expect(tab.locator("#output .good pre")).to_have_text("as edited")
    expect(tab.locator("#output .bad pre")).to_contain_text("Width > 0")
    expect(tab.locator("#strip li.blamed")).to_have_id(f"mark-{history.commits[5]}")
    tab.get_by_role("link", name="Copy Markdown report").click()
    expect(tab.locator("#toast")).to_have_text("Copied.")
    assert history.commits[5] in tab.evaluate("navigator.clipboard.readText()")
    assert fits_a_phone(tab)
    assert "hostname" not in server.output
    for secret in (link.partition("#")[2], slack.webhook_url.rpartition("/")[2]):
        assert secret not in tab.content() + tab.url + tab.evaluate("document.cookie")


def test_a_suspect_shows_at_once_and_a_job_can_stop_there(page, site, node, repo, monkeypatch):
    job = job_with_a_cheap_culprit(repo, monkeypatch)
    told = f"{job['suspects'][0][:7]}\\w* is a suspect"
    going = node.until(node.submit(**job), lambda found: found.progress.suspect)
    page.goto(f"{site.url}/jobs/{going.id}")
    expect(page.locator("#suspect")).to_contain_text(re.compile(told))
    expect(page.locator("#cost")).to_contain_text("1 and 1 trial revert")
    cancel(node.service, going.id)

    page.goto(site.url)
    for name, text in {"Command": "tool", "Good": job["good"], "Bad": "main"}.items():
        field(page, name).fill(text)
    page.get_by_text("To a suspect").click()
    press(page, "Start the search")
    page.wait_for_url("**/jobs/*")
    node.finish(page.url.rpartition("/")[2])
    expect(page.locator("#answer")).to_contain_text(re.compile(told))
    expect(page.get_by_role("button", name="Find the commit")).to_be_visible()


def test_a_pasted_report_fills_the_form_and_can_be_undone(page):
    page.evaluate("text => navigator.clipboard.writeText(text)", REPORT)
    field(page, "Bug report").press("Control+v")

    expect(field(page, "Command")).to_have_value("llc -mtriple=riscv64 swap.ll")
    expect(field(page, "Good")).to_have_value("17.0.6")
    expect(field(page, "Bad")).to_have_value("18.1.8")
    expect(field(page, "Text of swap.ll")).to_have_value(re.compile("shufflevector"))
    expect(page.locator("[data-origin=command]")).to_contain_text("line 13")
    expect(page.locator("#plan")).to_contain_text("RISCV")
    press(page, "Undo")
    expect(field(page, "Command")).to_have_value("")
    expect(page.locator("#file-list li")).to_have_count(0)


def test_an_example_starts_by_keyboard_alone(service, page):
    with service.db.write() as session:
        session.add(ProjectRefs(project="llvm", names=["17.0.6", "16.0.6", "release/17.x"]))
    page.reload()
    offered = field(page, "Good").evaluate("input => [...input.list.options].map(option => option.value)")
    assert offered == ["17.0.6", "16.0.6", "release/17.x"]
    for key in ("Tab", "Enter", *["Tab"] * 4, "Enter"):  # skip to the content; pass the title, report and button
        page.keyboard.press(key)
    expect(page.locator("#plan")).to_contain_text(re.compile(r"llc.*NVPTX", re.DOTALL))
    assert fits_a_phone(page)
    page.keyboard.press("Control+Enter")

    job = job_result(service, arrive(page))
    assert (job.spec.good, job.spec.bad, job.files) == ("16", "17", ("flip.ll",))
    expect(page.locator("#answer")).to_contain_text("Waiting for a worker")
    page.get_by_role("button", name="Cancel").press("Enter")
    expect(page.locator("#answer .state")).to_have_text("Cancelled")


def test_errors_show_at_their_fields_and_lose_nothing(service, page, tmp_path):
    files = {"big.ii": b"int i;\r\n" * 6_500_000, "in.bc": bytes(range(256)), "dos.c": b"int a;\r\n"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    page.set_input_files("#picker", [tmp_path / name for name in files])
    expect(page.locator("#file-list li")).to_have_count(3)
    expect(page.locator("#file-list textarea:visible")).to_have_count(1)
    (tmp_path / "dos.c").unlink()
    field(page, "Good").fill("last week")
    page.get_by_text("What counts as bad").click()
    field(page, "Bad output").fill("(open")
    page.get_by_text("What counts as bad").click()
    press(page, "Start the search")

    expect(field(page, "Command")).to_be_focused()
    expect(field(page, "Command")).to_have_accessible_description(re.compile("The command is missing"))
    expect(field(page, "Good")).to_have_accessible_description(re.compile("'last week' is not a revision"))
    expect(page.locator("#error-bad_output")).to_be_visible()
    expect(field(page, "Bad output")).to_have_value("(open")
    for label, text in (("Command", "clang big.ii"), ("Good", " 17 "), ("Bad output", r"\(open")):
        field(page, label).fill(text)
    expect(page.locator("[aria-invalid]")).to_have_count(0)
    press(page, "Start the search")
    first = arrive(page)
    assert stored_files(service, first) == files

    page.get_by_role("link", name="Run again with changes").click()
    expect(field(page, "Bad output")).to_have_value(r"\(open")
    field(page, "File name").first.fill("src/big.ii")
    field(page, "Text of dos.c").fill("int b;")
    press(page, "Remove in.bc")
    dropped = page.evaluate_handle("d = new DataTransfer(); d.items.add(new File([new Uint8Array(2)], 'a.bin')); d")
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    expect(page.locator("#file-list li")).to_have_count(3)
    press(page, "Start the search")
    assert stored_files(service, arrive(page)) == {"src/big.ii": files["big.ii"], "dos.c": b"int b;", "a.bin": b"\0\0"}


def test_a_revoked_token_leaves_the_form_as_typed(service, page):
    field(page, "Command").fill("llc mine.ll")
    revoke_tokens(service.db, "ada")
    press(page, "Start the search")

    expect(page.locator("aside > .error")).to_contain_text("You are signed out")
    expect(field(page, "Command")).to_have_value("llc mine.ll")
    assert not list_jobs(service).jobs


def test_the_page_follows_a_job_and_streams_its_logs(service, repo, node, site, page):
    history = make_history(repo, [GOOD] * 9 + [BAD] * 8)
    job = node.submit(good=history.commits[0], bad="main")
    page.goto(f"{site.url}/jobs/{job}")
    expect(page.locator("#answer h2")).to_have_text("In the queue")
    page.evaluate("window.neverReloaded = true")
    while node.step().task.kind != "weigh":
        pass
    work = node.claim()
    leases.renew(service, work.lease, "first line\n")

    expect(page.locator("#answer h2")).to_have_text("16 commits left of 16")
    expect(page.locator("#strip li.testing")).to_have_id(f"mark-{work.task.target.hash}")
    expect(page.locator("#now .log")).to_have_text("first line")
    step = page.locator(f"#step-{work.lease.task_id}")
    step.locator("summary").press("Enter")
    expect(step.locator(".log")).to_have_text("first line")
    leases.renew(service, work.lease, "second line\n")
    for log in (step.locator(".log"), page.locator("#now .log")):
        expect(log).to_have_text("first line second line")
    expect(step.locator("summary")).to_be_focused()

    leases.report(service, work.lease, *node.perform(work))
    node.finish(job)
    expect(page.locator("#culprit-hash")).to_have_text(history.commits[9])
    expect(step.locator(".log")).to_be_visible()
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    assert page.evaluate("window.neverReloaded")


def test_a_job_is_cancelled_resumed_overruled_and_its_fix_found(service, repo, node, site, page):
    commits = make_history(repo, [GOOD] * 3 + [BAD] * 3 + [GOOD] * 2).commits
    first = node.submit(good=commits[0], bad=commits[5])
    while not job_result(service, first).progress.commits_left:
        node.step()
    page.goto(f"{site.url}/jobs/{first}")
    press(page, "Cancel")
    expect(page.locator("#answer h2")).to_contain_text("Cancelled with 5 candidate commits left")

    page.get_by_text("Go on from here", exact=True).click()
    field(page, "Builds").fill("many")
    press(page, "Resume")
    expect(page.locator("#error-builds")).to_contain_text("must be a whole number")
    field(page, "Builds").fill("20")
    press(page, "Resume")
    second = node.finish(arrive(page, leaving=first))
    assert (second.continues, second.spec.budget.builds, second.conclusion.commit) == (first, 20, commits[3])

    page.locator(f"#commit-{commits[3]}").get_by_text("Overrule").click()
    press(page, "Call it good")
    third = node.finish(arrive(page, leaving=second.id))
    expect(page.locator("#culprit-hash")).to_have_text(commits[4])
    expect(page.locator(f"#commit-{commits[3]}")).to_contain_text("overruled")

    press(page, "Search for the fix")
    node.finish(arrive(page, leaving=third.id))
    expect(page.locator("#answer .state")).to_have_text("Fix found")
    expect(page.locator("#culprit-hash")).to_have_text(commits[6])


def test_foreign_text_stays_text(service, repo, node, site, page):
    history = make_history(repo, [GOOD, GOOD])
    history.commit(HOSTILE, {"tool.sh": "#!/bin/bash\ncat ./*.txt; kill -SEGV $$\n", HOSTILE.replace("/", ""): ""})
    files = {"<img src=x>#?.txt": HOSTILE}
    job = node.bisect(title=HOSTILE, command=f"tool # {HOSTILE}", good=history.commits[0], bad="main", files=files)
    with service.db.write() as session:
        session.add(Outbox(job_id=job.id, channel="slack", state="failed", error=HOSTILE))
        session.get(Job, job.id).notify = ["slack"]
    node.submit(title=HOSTILE)
    injected = page.locator("main img, main script")

    page.goto(f"{site.url}/jobs/{job.id}")
    page.locator(f"#commit-{history.commits[-1]}").get_by_text("Log").click()
    for place in ("h1", "#answer h2", "#output .bad pre", ".step[open] .log", "#reproducer", ".notice.failure"):
        expect(page.locator(place)).to_contain_text(HOSTILE)
    expect(injected).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="<img src=x>#?.txt").click()
    assert download.value.path().read_text() == HOSTILE

    page.get_by_role("link", name="Run again with changes").click()
    expect(field(page, "Title")).to_have_value(HOSTILE)
    expect(injected).to_have_count(0)
    for name in ("Nodes", "Jobs"):
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator(".name").first).to_have_text(HOSTILE)
        expect(injected).to_have_count(0)
        assert fits_a_phone(page)
    field(page, "Search").fill(HOSTILE)
    field(page, "State or conclusion").select_option("Found")
    with page.expect_navigation():
        press(page, "Search")
    expect(field(page, "Search")).to_have_value(HOSTILE)
    expect(page.locator("#jobs .why")).to_contain_text([HOSTILE])
    expect(injected).to_have_count(0)


class OtherSite(StandIn):
    """On another port of the same host, so the browser does send our cookie with its forms."""

    def answer(self, path, headers, body):
        return 200, {"Content-Type": "text/html"}, "<form method=post><button>Win a prize</button></form>"


def test_another_sites_page_cannot_act_for_the_user(service, node, site, page):
    job = node.submit()
    cancel = f"{site.url}/jobs/{job}/cancel"
    with OtherSite() as other:
        page.goto("about:blank")
        page.set_content(f"<form method=post action={other.url}><button>Go</button></form>")
        press(page, "Go")
        page.wait_for_url(f"{other.url}/")
        attempt = """url => fetch(url, {method: "POST", credentials: "include", headers: {"X-Culprit-Page": "1"}})"""
        assert page.evaluate(f"{attempt}.then(() => 'sent', () => 'refused')", cancel) == "refused"
        page.evaluate("url => { document.forms[0].action = url }", cancel)
        with page.expect_response(cancel) as forged:
            press(page, "Win a prize")

    assert site.token in forged.value.request.all_headers()["cookie"]
    assert forged.value.status == 403
    assert job_result(service, job).state == "queued"


def test_the_page_shows_each_releases_output_and_the_pass_and_reduces(home, service, host, site, page, open_service):
    list_releases(home, RELEASES)
    node = InlineNode(open_service(), host)
    ir = padding("declare void @NAME()\n") + CRASHING_IR.replace("first", f'"{HOSTILE[1:]}"')
    fields = {"command": "opt -passes=instcombine -S a.ll", "files": {"a.ll": ir}, "bad_when": {"output": "ret i32 %x"}}
    page.goto(f"{site.url}/jobs/{node.bisect(stop_after='releases', **fields).id}")
    expect(page.locator("#pass h2")).to_have_text("The pass: InstCombinePass")
    expect(page.locator("#pass .added", has_text="+  ret i32 %x")).to_have_css("color", "rgb(12, 117, 96)")
    page.locator("#release-outputs summary", has_text="19.0.0").click()
    expect(page.locator("details[open] mark").first).to_contain_text("ret i32 %x")
    assert not page.locator("main img").count()

    with page.expect_navigation():
        page.get_by_role("button", name="Reduce the input").click()
    node.finish(page.url.rpartition("/")[2])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download reduced.zip").click()
    assert b"@pad" not in zipfile.ZipFile(download.value.path()).read("a.ll")


def test_shows_both_levels_of_a_search_inside_a_merge_and_offers_to_carry_a_repair(site, page, node, repo):
    fork = Fork(repo)
    fork.on("main", shared="if then")
    culprit, repair = fork.on("main", half="HALF=1"), fork.on("main", shared="SHARED=0")
    merge = fork.merge()
    page.goto(f"{site.url}/jobs/{node.bisect(good=fork.patch, bad='fork').id}")
    press(page, f"Go on with {repair[:12]} applied")
    expect(page.locator("#answer h2")).to_have_text("In the queue")
    node.until(page.url.rpartition("/")[2], lambda job: job.progress.merges)
    expect(page.locator("#merge")).to_contain_text(f"is a merge, {merge[:12]}")
    node.finish(page.url.rpartition("/")[2])
    expect(page.locator("#merge-1-strip li.blamed")).to_have_id(f"merge-1-mark-{culprit}")
    expect(page.locator("#strip li.blamed")).to_have_id(f"mark-{merge}")
    expect(page.locator(f"#merge-1-commit-{culprit}")).to_contain_text("bad")

"""What a team sees in a browser when things are not plain: failures, long ranges, GPUs and several workers."""

from urllib.parse import urljoin

from playwright.sync_api import expect

from app.db.models import Node
from app.jobs.results import job_result
from app.jobs.submission import cancel
from app.model.gpu.equipment import Equipment, Gpu
from tests.app.web.using import arrive, field, press
from tests.support.projects import BAD, GOOD, gated, make_history
from tests.support.releases import letters


def test_a_failed_job_says_why_and_can_be_mended(repo, node, site, page):
    commits = make_history(repo, [GOOD, BAD]).commits
    failed = node.bisect(good="abcdef123456", bad="main")
    page.goto(f"{site.url}/jobs/{failed.id}")
    expect(page.locator("#answer .state")).to_have_text("Failed")
    expect(page.locator("#answer h2")).to_contain_text("abcdef123456")
    page.get_by_role("link", name="Run again with changes").first.click()
    expect(field(page, "Good")).to_have_attribute("aria-invalid", "true")
    field(page, "Good").fill(commits[0])
    press(page, "Start the search")
    node.finish(arrive(page))
    expect(page.locator("#culprit-hash")).to_have_text(commits[1])
    page.locator("#submitter").click()
    expect(page.locator("#count")).to_have_text("1 job")


def test_a_long_range_shows_its_edges_and_its_count(repo, node, site, page):
    commits = make_history(repo, [GOOD] + [BAD] * 400).commits
    job = node.bisect(good=commits[0], bad="main", budget={"builds": 2})
    first, *between, last = job.conclusion.candidates
    assert len(between) > 100
    page.goto(f"{site.url}/jobs/{job.id}")
    expect(page.locator(".candidates li")).to_contain_text([first[:12], f"{len(between)} more", last[:12]])


def test_the_list_keeps_titles_readable_and_arrow_keys_only_choose(node, site, page):
    node.submit(title="Cannot select a load of i1")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{site.url}/jobs")
    assert field(page, "State or conclusion").bounding_box()["width"] > 150
    page.set_viewport_size({"width": 700, "height": 700})
    assert page.locator(".listed > div").bounding_box()["width"] > 500
    page.evaluate("window.neverReloaded = true")
    for _ in range(2):
        field(page, "State or conclusion").press("ArrowDown")
    assert page.evaluate("window.neverReloaded && document.querySelector('[name=show]').selectedIndex") == 2


def test_a_gpu_node_shows_its_cards_and_which_is_out_of_service(service, node, site, page):
    card = {"model": "NVIDIA A100", "architecture": "sm_80", "driver": "550.54"}
    with service.db.write() as session:
        cards = Gpu(id="GPU-1", **card), Gpu(id="GPU-2", **card, fault="its test kernel hangs")
        session.get(Node, node.node.id).equipment = Equipment(gpus=cards)
    page.goto(f"{site.url}/nodes")
    expect(page.locator("main header").first).to_contain_text("1 GPU in service")
    expect(page.locator("#nodes .tag")).to_have_text(["sm_80"] * 2)
    expect(page.locator("#nodes .error")).to_have_text("Out of service: its test kernel hangs")


def test_several_workers_on_postgres_show_what_each_builds(production, service, start, repo, home, site, page):
    hold = gated('while test -e "$CCACHE_DIR/hold"; do sleep 0.2; done')
    commits = make_history(repo, [GOOD] * 2 + [BAD] * 2, hold).commits
    (home / "ccache").mkdir()
    (home / "ccache/hold").touch()
    workers = [start("worker") for _ in range(2)]
    ids = sorted(worker.says(r"Worker (\S+) is ready")[1] for worker in workers)
    for bad in (commits[2], commits[3]):
        page.goto(site.url)
        for label, text in (("Command", "tool"), ("Good", commits[0]), ("Bad", bad)):
            field(page, label).fill(text)
        press(page, "Start the search")
        job_id = arrive(page)

    page.goto(f"{site.url}/nodes")
    for worker in ids:
        expect(page.locator(f"[id='node-{worker}'] .hint")).to_contain_text("Build ")
    (home / "ccache/hold").unlink()
    expect(page.locator("#queue")).to_contain_text("Nothing is waiting or running.")
    assert job_result(service, job_id).conclusion.commit == commits[2]


def test_a_stopped_job_of_releases_is_finished_and_commits_come_with_their_cost(node_on, request):
    node, page = node_on({"llc": BAD}, {"llc": BAD}), request.getfixturevalue("page")
    job = {"command": "llc", "stop_after": "releases", "explain": False}
    cancel(node.service, cancelled := node.submit(**job))
    for stopped in (cancelled, node.bisect(**job, budget={"runs": 1}).id):
        page.goto(urljoin(page.url, f"/jobs/{stopped}"))
        expect(page.get_by_role("button", name="Find the commit")).to_have_count(0)
        page.get_by_text("Go on from here", exact=True).click()
        field(page, "Runs").fill("50")
        press(page, "Resume")
        assert letters(node.finish(arrive(page, leaving=stopped)).releases) == "bb"
    expect(page.locator("#estimate")).to_contain_text("of CPU")
    expect(page.locator("#next .primary")).to_have_count(0)
    page.locator("#releases").get_by_role("link", name="15.0.0").click()
    expect(page.locator("details[open] .bad pre").last).to_contain_text("Width > 0")

"""An action that is sent twice happens once, however slow the network."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from app.jobs.results import job_result
from app.notify.outbox import deliver
from app.notify.senders import configured_senders
from app.tokens import create_token
from tests.app.web.using import Held, arrive, attach, field, job_ids, press, stored_files
from tests.support.projects import BAD, GOOD, make_history


def lose_the_answer(page, posts, button):
    """The server gets the request, and the browser no answer."""
    press(page, button)
    request = posts.next()
    assert request.fetch().ok
    request.abort()
    expect(page.get_by_text("The server cannot be reached").last).to_be_visible()


def test_start_makes_one_job_whether_the_answer_is_lost_or_the_user_comes_back(service, page):
    field(page, "Command").fill("tool")
    posts = Held(page, "/jobs$")
    lose_the_answer(page, posts, "Start the search")
    posts.release()
    press(page, "Start the search")
    first = arrive(page)
    page.go_back()
    expect(page.locator("#started")).to_be_visible()
    press(page, "Start the search")
    assert {arrive(page)} == job_ids(service) == {first}

    press(page, "Cancel")
    expect(page.locator("#answer .state")).to_have_text("Cancelled")
    page.go_back()
    press(page, "Start the search")
    assert job_result(service, arrive(page, leaving=first)).state == "queued"


@pytest.mark.parametrize(
    ("menu", "button"), [(None, "Search for the fix"), ("Go on from here", "Resume"), ("Overrule", "Skip it")]
)
def test_a_second_press_while_the_next_page_loads_makes_no_second_job(service, repo, node, site, page, menu, button):
    commits = make_history(repo, [GOOD] * 3 + [BAD] * 3).commits
    job = node.bisect(good=commits[0], bad="main", budget={"builds": 2})
    page.goto(f"{site.url}/jobs/{job.id}")
    if menu:
        page.get_by_text(menu, exact=True).first.click()
    # The next page never comes: to a browser, 204 means that it is to stay.
    next_pages = Held(page, rf"/jobs/(?!{job.id})\w+$")
    asked_for = set()
    for _ in range(2):
        page.get_by_role("button", name=button).click(no_wait_after=True)
        request = next_pages.next()
        asked_for.add(request.request.url.rpartition("/")[2])
        request.fulfill(status=204)
    assert asked_for == job_ids(service) - {job.id}
    (successor,) = asked_for

    again = page.context.new_page()  # a reload could be cut short by the last 204
    again.goto(page.url)
    expect(again.locator(".successor a")).to_have_attribute("href", f"/jobs/{successor}")


@pytest.mark.parametrize("database", ["home", "production"])
def test_requests_that_cross_make_one_job_for_each_user(database, request):
    request.getfixturevalue(database)
    service, node, client, visit = map(request.getfixturevalue, ("service", "node", "client", "visit"))
    other, job = visit(create_token(service.db, "bob")), node.submit()
    for address, values in (("/jobs", {"command": "tool", "key": "k"}), (f"/jobs/{job}/resume", {"builds": "5"})):
        with ThreadPoolExecutor() as pool:
            answers = [pool.submit(user.post, address, data=values) for user in [client] * 4 + [other]]
        assert [len({answer.result().json()["location"] for answer in some}) for some in (answers[:4], answers)] == [
            1,
            2,
        ]
    assert len(job_ids(service)) == 5


def test_the_form_works_on_a_slow_network(service, site, page):
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    speeds = {"offline": False, "latency": 400, "downloadThroughput": 50_000, "uploadThroughput": 50_000}
    network.send("Network.emulateNetworkConditions", speeds)
    page.goto(site.url)
    press(page, "Hang")
    press(page, "NVPTX crash")
    field(page, "Good").fill("15")
    attach(page, "big.bc", bytes(50_000))
    expect(field(page, "Command")).to_have_value(re.compile("flip.ll"))
    page.get_by_role("button", name="Start the search").click(click_count=3)

    job = job_result(service, arrive(page))
    assert (job_ids(service), job.spec.good) == ({job.id}, "15")
    assert stored_files(service, job.id).keys() == {"big.bc", "flip.ll"}


def test_a_lost_message_is_sent_again_once(slack, monkeypatch, request):
    monkeypatch.setenv("CULPRIT_SLACK_WEBHOOK_URL", slack.webhook_url)
    service, repo, node, site, page, client, visit = map(
        request.getfixturevalue, ("service", "repo", "node", "site", "page", "client", "visit")
    )
    job = node.bisect(good=make_history(repo, [GOOD, BAD]).commits[0], bad="main")
    slack.faults.append(403)
    deliver(service, configured_senders(service.settings))
    page.goto(f"{site.url}/jobs/{job.id}")
    expect(page.locator(".notice.failure")).to_contain_text("was not delivered")
    assert visit(create_token(service.db, "bob")).post(f"/jobs/{job.id}/send/slack").status_code == 403

    with page.expect_navigation():
        press(page, "Send it again")
    for _ in range(2):
        deliver(service, configured_senders(service.settings))
        client.post(f"/jobs/{job.id}/send/slack").raise_for_status()
    expect(page.locator("#cost")).to_contain_text(re.compile(r"Slack\s*sent"))
    assert slack.requests == 2
    assert len(slack.messages) == 1


def test_a_press_after_the_first_search_has_ended_starts_another(service, repo, node, site, page):
    commits = make_history(repo, [GOOD] * 3 + [BAD] * 3).commits
    job, searches = node.bisect(good=commits[0], bad="main"), []
    for _ in range(2):
        page.goto(f"{site.url}/jobs/{job.id}")
        press(page, "Search for the fix")
        searches.append(node.finish(arrive(page, leaving=job.id)))
    assert "Not fixed yet" in searches[0].conclusion.summary and searches[0].id != searches[1].id

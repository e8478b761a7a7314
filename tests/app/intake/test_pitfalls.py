"""Each folder in pitfalls is a report that once got a wrong answer. The labels in its expected.json are a model's."""

import pytest

from tests.support.inline import InlineNode
from tests.support.pitfalls import CASES, faults_of_answer, faults_of_draft, load, tells_of_the_answer
from tests.support.releases import list_releases, real_tools

VERSIONS = ["14.0.6", "15.0.7", "17.0.6", "18.1.8", "19.1.7", "20.1.8"]
BEFORE_15 = "-Wno-deprecated-non-prototype -Wno-error=int-conversion"
# These need the real installations. benchmarks.pitfalls runs them, and tests/app/jobs/test_gaps.py has their kinds.
DRAFT_ONLY = ("cuda", "offload", "mlir", "missing-tool-2", "missing-runtime-2", "dump", "release-lost")


@pytest.mark.parametrize("name", CASES)
def test_the_draft(name):
    assert [*faults_of_draft(*load(name))] == []


@pytest.mark.parametrize(
    "name", [name for name in CASES if tells_of_the_answer(name) and not name.startswith(DRAFT_ONLY)]
)
def test_the_answer(name, home, open_service, host):
    tools = {version: real_tools(int(version[:2]), BEFORE_15 * (version < "15")) for version in VERSIONS}
    list_releases(home, tools)
    expected, draft = load(name)
    job = InlineNode(open_service(), host).bisect(**draft.job, stop_after="releases")
    releases = [release.model_dump() for release in job.releases]
    assert (len(releases), [*faults_of_answer(expected, releases, job.conclusion.summary)]) == (len(VERSIONS), [])

"""A job runs on the files that its page shows."""

import pytest

from app.errors import InputError
from app.model.submission import Submission
from tests.support.archives import tar, zipped
from tests.support.projects import BAD, GOOD, make_history


@pytest.fixture
def bisect(node, repo):
    commits = make_history(repo, [GOOD, BAD]).commits
    return lambda files, command="tool": node.bisect(good=commits[0], bad="main", files=files, command=command)


@pytest.mark.parametrize(
    "files",
    [
        {"input.txt": "attached", "more.tgz": tar({"./input.txt": b"packed"})},
        {"input.txt": "attached", "more.tgz": tar({"input.txt": "elsewhere"})},
        {"a.tgz": tar({"input.txt": b"one"}), "more.tgz": tar({"input.txt": b"another"})},
    ],
    ids=["an attached file", "by a link", "another archive's"],
)
def test_an_archive_that_would_replace_a_file_is_refused_before_any_build(bisect, files):
    job = bisect(files)
    assert (job.state, job.cost.builds) == ("failed", 0)
    assert "more.tgz holds another input.txt" in job.error.message


def test_an_archive_unpacks_in_its_own_folder_and_may_repeat_a_file(bisect):
    files = {"a.txt": "top", "sub/b.txt": "same", "sub/more.tgz": tar({"a.txt": b"below", "b.txt": b"same"})}
    assert bisect(files, "cat a.txt sub/a.txt sub/b.txt; tool").conclusion.good_output == "topbelowsamefine\n"


def test_two_spellings_of_one_name_may_not_differ_in_content():
    def read(second):
        return Submission.read({"command": "true", "files": {"input.txt": "one", "./input.txt": second}}, "The job")

    assert read("one").files == {"input.txt": b"one"}
    with pytest.raises(InputError, match=r"two different files are called 'input\.txt'"):
        read("another")


PACKINGS = pytest.mark.parametrize("pack", [dict, lambda files: {"a.zip": zipped(files)}], ids=["attached", "zipped"])


@PACKINGS
@pytest.mark.parametrize(("name", "text"), [("go.sh", "echo hi\r\ntool\r\n"), ("go", "#!/bin/sh\r\necho hi\r\ntool")])
def test_a_script_saved_on_windows_runs(bisect, pack, name, text):
    job = bisect(pack({name: text.encode("utf-8-sig")}), f"./{name}")
    assert job.conclusion.good_output == "hi\nfine\n"


def test_a_script_in_utf_16_is_refused_before_any_build(bisect):
    files = {"go": "#!/bin/sh\r\ntool\r\n".encode("utf-16")}
    with pytest.raises(InputError, match="go is saved as UTF-16"):
        bisect(files, "./go")
    job = bisect({"a.zip": zipped(files)}, "./go")
    assert (job.state, job.cost.builds, "go is saved as UTF-16" in job.error.message) == ("failed", 0, True)


def test_a_script_keeps_the_binary_data_that_it_carries(bisect):
    job = bisect({"go": b"#!/bin/sh\nexit\n\0\r\n"}, "tail -c 3 go | od -An -tx1; tool")
    assert job.conclusion.good_output.split() == ["00", "0d", "0a", "fine"]

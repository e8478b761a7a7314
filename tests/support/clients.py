"""Sends one request to a URL with each client that Culprit has, under a path that names it."""

import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from app.bot.github import Repository
from app.errors import CulpritError
from app.intake.downloads import Downloads, Sites
from app.notify import slack
from app.notify.outbox import DeliveryError
from app.settings import Settings
from workers.context import TaskContext
from workers.history.source import Source
from workers.packages import conda
from workers.packages.debian_lists import PACKAGES, Lists
from workers.packages.network import download
from workers.store.bucket import Bucket, PublishedBucket

NAMES = {"conda", "debian", "archive", "git", "s3", "published", "webhook", "bot", "github", "links"}


def ask_all(url, folder):
    context, job = TaskContext(), SimpleNamespace(spec=SimpleNamespace(slack_channel=None))
    slack.slack_message = lambda _job: {"text": "Hello"}
    bot = Settings(slack_bot_token="xoxb-1", slack_channel="general", slack_api_url=f"{url}/bot")
    for ask in (
        lambda: conda.versions_of(folder, f"{url}/conda", ["clang"], context),
        lambda: Lists(f"{url}/debian", "sid", folder, context).read(PACKAGES),
        lambda: download(f"{url}/archive", folder / "archive", 1, context),
        lambda: Source(f"{url}/git", context).refs(),
        lambda: Bucket("s3://s3/builds").read("a"),  # AWS_ENDPOINT is the URL
        lambda: PublishedBucket(f"{url}/published").read("a"),
        lambda: slack.tell_slack(Settings(slack_webhook_url=f"{url}/webhook"), job),
        lambda: slack.tell_slack(bot, job),
        lambda: Repository(f"{url}/github", "a/b", "token", None).roles_of("c"),
        lambda: Downloads(Sites(github_url=url)).get(f"{url}/links"),
    ):
        with suppress(CulpritError, DeliveryError):
            ask()


if __name__ == "__main__":
    ask_all(sys.argv[1], Path(sys.argv[2]))

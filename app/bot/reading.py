"""From a request to a job, and to the words that say what was understood."""

import re
from collections.abc import Sequence

from app.bot.events import command_in
from app.db.github import BotRequest
from app.errors import InputError
from app.intake.draft import draft_report
from app.intake.model import Draft
from app.model.submission import Submission
from app.report.markdown import code, folded, prose, shell

_END = re.compile(r"(?i)(good|bad) *= *(`[^`]+`|\"[^\"]+\"|[^\s,]+)[\s,]*")
_RELEASES = re.compile(r"""(?i)(?<![^\s,])(?:stop[_-]after *= *)?["`]?releases["`]?(?![^\s,])[\s,]*""")
_MOST_LINES = 12
ROLE_UNKNOWN = (
    "### Not started\n\nGitHub does not let the bot check your role in this repository. Whoever runs the bot must give "
    "its account push access, or run it as a GitHub App. Ask again after that."
)


def read_request(request: BotRequest, project: str, replies: Sequence[str]) -> tuple[Submission | None, str]:
    """The job, if the request gives enough for one, and Markdown."""
    arguments, only_releases = _RELEASES.subn("", command_in(request.comment) or "", count=1)
    ends = _ends(arguments)
    comment = re.sub(r"(?im)^ */bisect(?!\S).*", "", request.comment)
    draft = draft_report(request.title, request.body, comment=comment, replies=replies)
    if ends:
        job = {name: value for name, value in draft.job.items() if name != "find" or len(ends) == 1} | ends
        draft = draft.model_copy(update={"job": job, "origins": draft.origins | dict.fromkeys(ends, "the request")})
    if draft.runnable:
        stop_after = "releases" if only_releases else "commit"
        return Submission.read(draft.job | {"project": project, "stop_after": stop_after}, "The job"), _understood(
            draft
        )
    return None, f"{not_started(*draft.request)}\n\n{_understood(draft)}"


def not_started(*reasons: str) -> str:
    listed = "\n".join(f"- {prose(reason)}" for reason in reasons)
    return f"### Not started\n\n{listed}\n\nMend that in the issue or in a comment, and ask again in the same comment."


def _ends(arguments: str) -> dict[str, str]:
    given = _END.findall(arguments[:1000])
    ends = {name.lower(): value.strip('`"') for name, value in given}
    if _END.sub("", arguments[:1000]) or len(ends) != len(given):
        raise InputError(
            "The request takes only releases, good=REVISION and bad=REVISION, each once; remove the rest of its line."
        )
    return ends


def _understood(draft: Draft) -> str:
    rows = [row for row in draft.rows() if row[0] not in ("command", "alternatives")][: 2 * _MOST_LINES]
    parts = ["\n".join(f"- {name}: {code(value, 200)} ({prose(origin, 100)})" for name, value, origin in rows)]
    if "command" in draft.job:
        parts += [f"The command ({prose(draft.origins['command'], 100)}):", shell(draft.job["command"])]
    parts += [prose(note, 300) for note in draft.notes[:_MOST_LINES]]
    return folded("What was read from the report", *filter(None, parts))

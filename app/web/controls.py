"""The form's controls, by the keys of a job file. Messages quote those keys, and a page names the controls instead."""

import re

from markupsafe import Markup, escape

LABELS = {
    "title": "Title", "project": "Project", "files": "Files", "command": "Command", "run": "Then run", "gpu": "GPU",
    "good": "Good", "bad": "Bad", "bad_output": "Bad output", "bad_exit_codes": "Bad exit codes",
    "good_output": "Good output", "reference": "Reference", "control": "Control", "timeout": "Time-out",
    "tools": "Tools", "backends": "Back ends", "no_assertions": "Build without assertions", "suspects": "Suspects",
    "slack_channel": "Slack channel", "builds": "Builds", "runs": "Runs", "hours": "Hours", "attempts": "Attempts",
    "find": "What to find", "more": "Other settings", "repository": "Repository", "revision": "Its revision",
    "revert": "Revert", "cherry_pick": "Cherry-pick",
    "lit": "Tests", "versions": "Releases", "build_releases": "First build them with assertions",
}  # fmt: skip
BUDGETS = ("builds", "runs", "hours", "attempts")
FIELD_OF_KEY = {
    **{name: name for name in LABELS if name not in (*BUDGETS, "more", "repository", "revision")},
    **{f"budget.{name}": name for name in BUDGETS},
    "bad_when": "bad_output",
    "bad_when.output": "bad_output",
    "bad_when.exit_codes": "bad_exit_codes",
    "good_when": "good_output",
    "good_when.output": "good_output",
    "source": "repository",
    "source.git": "repository",
    "source.revision": "revision",
    "build.revert": "revert",
    "build.cherry_pick": "cherry_pick",
    "build.tools": "tools",
    "build.backends": "backends",
    "build.assertions": "no_assertions",
}

_KEY = re.compile(rf"'({'|'.join(map(re.escape, FIELD_OF_KEY))})'")


def control_of(key: str | None) -> str:
    """The one at which an error about this key stands. Empty for the whole form."""
    parts = [part for part in (key or "").split(".") if not part.isdecimal()]
    if not parts or parts[0] in ("overrule", "find"):
        return ""
    return FIELD_OF_KEY.get(".".join(parts[:2])) or FIELD_OF_KEY.get(parts[0], "more")


def in_page_words(text: str) -> str:
    return _KEY.sub(lambda key: f"“{LABELS[FIELD_OF_KEY[key[1]]]}”", text)


def with_links(text: str, job_id: str, on_this_page: tuple[str, ...]) -> Markup:
    """A control that is not on the job's own page is in the form that runs the job again."""
    parts = []
    for index, part in enumerate(_KEY.split(text)):
        if index % 2 == 0:
            parts.append(escape(part))
        else:
            control = FIELD_OF_KEY[part]
            address = f"#{control}" if control in on_this_page else f"/?again={job_id}#{control}"
            parts.append(Markup('<a href="{}">“{}”</a>').format(address, LABELS[control]))
    return Markup().join(parts)

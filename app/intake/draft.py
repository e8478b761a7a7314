"""Puts the readings of a report together as a draft job."""

from app.errors import InputError
from app.intake.model import MAX_REPORT_CHARACTERS, MAX_TITLE_CHARACTERS, Draft


def draft_report(title: str, body: str, *, offline: bool = False) -> Draft:
    """Runs nothing. Unless `offline`, it follows links to allowed hosts, which can take some seconds."""
    if len(body) > MAX_REPORT_CHARACTERS or len(title) > MAX_TITLE_CHARACTERS:
        raise InputError("The report is too long; attach its large files instead of pasting them.")
    return Draft(job={"title": title[:300]}, missing=("good", "bad", "source", "command"))

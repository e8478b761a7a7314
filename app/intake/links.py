"""What a report keeps elsewhere: in attachments, at Compiler Explorer, or in an issue."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, TypeAdapter, ValidationError

from app.errors import InputError
from app.intake.attachments import unpack
from app.intake.compiler_explorer import read_example
from app.intake.downloads import DownloadError, Downloads, Sites
from app.intake.languages import family, language_of
from app.intake.passages import MAX_PASSAGES, Passage, read_passages, tidy
from app.intake.sources import Source
from app.model.reproducers.kinds import job_for
from app.model.scripts import is_archive
from app.model.submission import MAX_FILE_BYTES, file_name

MAX_LINKS = 8
_LOG_CHARACTERS = 200_000  # of one report's attached logs and scripts together


@dataclass(frozen=True)
class Link:
    url: str
    path: str
    """An attachment's path at GitHub, or a short link's id. Empty for a link that Culprit cannot read."""
    attached: bool


@dataclass(frozen=True)
class Archive:
    """One that is a job as it stands, such as a project."""

    file: Source
    job: dict[str, Any]


@dataclass
class Material:
    """What the links gave."""

    sources: list[Source] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    archive: Archive | None = None


class _Issue(BaseModel):
    title: str
    body: str | None = None
    comments: int = 0


_REPLIES = TypeAdapter(list[dict[str, Any]])


def find_links(text: str, sites: Sites) -> list[Link]:
    attachment = rf"{re.escape(sites.github_url)}(/[\w.-]{{1,100}}(?:/[\w.-]{{1,100}})?/files/\d+/[\w.%+-]{{1,200}})"
    explorer = r"https?://(?:[\w-]{1,30}\.)?(?:godbolt\.org|compiler-explorer\.com)"
    short_link = rf"(?:{explorer}|{re.escape(sites.compiler_explorer_url)})/z/([\w-]{{1,40}})"
    unreadable = rf"https?://alive2\.llvm\.org/ce/z/[\w-]{{1,40}}|{explorer}/e?#"
    found = re.finditer(f"{attachment}|{short_link}|{unreadable}", text, re.ASCII)
    links = (Link(link[0].rstrip("."), (link[1] or link[2] or "").rstrip("."), bool(link[1])) for link in found)
    return sorted(dict.fromkeys(links), key=lambda link: not link.path)


def follow(links: list[Link], sites: Sites) -> Material:
    material, downloads = Material(), Downloads(sites)
    for link in links[:MAX_LINKS]:
        try:
            if not link.path:
                raise DownloadError("only Compiler Explorer's short links can be followed")
            (_add_attachment if link.attached else _add_example)(material, link, downloads)
        except DownloadError as error:
            material.notes.append(f"{link.url} was not read: {error}.")
    if len(links) > MAX_LINKS:
        material.notes.append(f"Only the first {MAX_LINKS} of the report's {len(links)} links were followed.")
    return material


def issue_at(text: str, sites: Sites, *, offline: bool) -> tuple[str, str, Sequence[str]] | None:
    """The title, the body and the replies, if the text is nothing but an issue's address."""
    pattern = rf"{re.escape(sites.github_url)}/([\w-]+/[\w.-]+/issues/\d+)(?:[/?#]\S*)?"
    if not (address := re.fullmatch(pattern, text.strip(), re.ASCII | re.IGNORECASE)):
        return None
    if offline:
        raise InputError("The report is the address of an issue, and links are not followed; give its text instead.")
    try:
        reply = Downloads(sites).get(f"{sites.github_api_url}/repos/{address[1]}", "application/vnd.github+json")
        issue = _Issue.model_validate_json(reply)
    except (DownloadError, ValidationError) as error:
        reason = error if isinstance(error, DownloadError) else "GitHub's answer was not understood"
        raise InputError(f"The issue was not read: {reason}; check its address, or give its text instead.") from None
    with suppress(DownloadError, ValidationError):  # the report may do without them
        path = f"{sites.github_api_url}/repos/{address[1]}/comments"
        listed = (
            _REPLIES.validate_json(Downloads(sites).get(path, "application/vnd.github+json")) if issue.comments else []
        )
        return issue.title, issue.body or "", replies_among(listed)
    return issue.title, issue.body or "", ()


def replies_among(comments: Iterable[Any]) -> list[str]:
    """Of GitHub's. Bots repeat the report, or are Culprit itself."""
    by_people = (each for each in comments if not re.search(r"bot\]?$", str((each.get("user") or {}).get("login"))))
    return [str(comment.get("body") or "") for comment in by_people]


def _add_example(material: Material, link: Link, downloads: Downloads) -> None:
    example = read_example(downloads, link.path)
    sources = [Source(name, tidy(text).encode(), link.url, named=True) for name, text in example.files.items()]
    if any(source.name in example.files for source in material.sources):  # a variation of an earlier link
        material.sources.append(replace(sources[0], named=False))
        return
    material.sources += sources
    material.passages += [Passage("command", tidy(command), place=link.url) for command in example.commands]
    if example.version:
        material.passages.append(Passage("prose", f"LLVM {example.version}", place=link.url))


def _add_attachment(material: Material, link: Link, downloads: Downloads) -> None:
    attached = unquote(link.path.rpartition("/")[2])
    room = MAX_FILE_BYTES - sum(len(source.content) for source in material.sources)
    origin, download = f"the attachment {attached}", downloads.get(downloads.sites.github_url + link.path)
    with suppress(ValueError):  # its files may still serve the report's own command
        if is_archive(attached) and not material.archive and (job := job_for({file_name(attached): download})):
            material.archive = Archive(Source(attached, download, origin, named=True), job)
    for name, content in unpack(attached, download, room).items():
        # GitHub takes few extensions, so people add .txt.
        name = re.sub(r"(\.\w+)\.txt$", r"\1", name)
        start = tidy(content[:_LOG_CHARACTERS].decode(errors="replace"))
        is_log = bool(re.search(r"Stack dump:|# Crash reproducer for|: error: ", start)) or name.endswith(
            (".sh", ".log")
        )
        if family(name) or (not is_log and language_of(start)):
            material.sources.append(Source(name, content, origin, named=True, language=language_of(start) or ""))
        elif is_log and sum(len(passage.text) for passage in material.passages) < _LOG_CHARACTERS:
            if "# Crash reproducer for" in start:
                material.passages.append(Passage("output", start, place=origin))
            else:
                material.passages += read_passages("\n".join(["```", *start.split("\n")[:MAX_PASSAGES]]), origin)

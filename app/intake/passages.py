"""Cuts a report into prose, source, commands and their output, whether or not the reporter fenced them."""

import html
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from app.errors import InputError
from app.intake.cleaning import is_tool_command
from app.intake.languages import CONFIGURATION, FILE_NAME, FIRST_LINE, NAME_IN_COMMENT, language_of
from app.model.patterns import per_line

Kind = Literal["prose", "source", "command", "output"]

# Only fences and quotes: lists, HTML and indentation must not decide whether a fence counts.
_MARKDOWN = MarkdownIt("zero").enable(["fence", "blockquote"]).disable("inline")
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufeff\u200b\ufffc\ud800-\udfff]")
_FENCE_IN_LINE = re.compile(r"([^`]*)(`{3,})([^`]*)")
_PROMPT = re.compile(
    r"\s*(?:\[\d+\] ?|\([\w.-]+\) ?)?"
    r"(?:\[[^\]]{1,80}\]|[\w.-]+@[\w.-]+[^$#%>]{0,120}|(?:\w+:)?[~/][^\s$#%>]{0,120} ?|[\w./:~-]{1,120}(?=\$ )"
    r"|(?:PS )?[A-Z]:\\[^>]{0,120}|\w*sh-[\d.]+)?"
    r"(\$>|[$%❯➜#>])( *)"  # noqa: RUF001
)
_SHOWS_FILE = re.compile(r"cat +(?:-n +|<<-? ?\S+ +)?(?:> ?)?(?:\S*/)?([\w.+-]+)(?: +<<-? ?\S+)?")
_OUTPUT = (
    r"^\s*(\S+:\d+(:\d+)?: (fatal )?(error|warning|note)\b|([\w.+/-]+: )?(fatal )?(error|warning): \S|In file included"
    r"|Stack dump:|PLEASE submit|#\d+ +0x|\d+\.\s+(Program arguments|Running pass)|LLVM ERROR|UNREACHABLE executed"
    r"|(ptxas|nvlink) .*(error|fatal)|([A-Z]\w+ )?(clang|flang|flang-new|LLVM) version \d\S*( \(.*)?$|Target: \S+$"
    r"|[^/;!].*: Assertion [`'].*failed|Assertion failed: |=>$|\"\S+\" \"?-f?c?c1|-{20,}$"
    r"|[;#/ ]*\*\*\* (IR Dump|Bad machine)|Segmentation fault|# (Crash reproducer|Driver args))"
)
_SENTENCE = re.compile(r"[#*\s]*[A-Z][a-z']*(?:,? [\w'`()+.-]+){2,}[^;{}]*|[#*\s]*[A-Z][\w ]*:\**|https?://\S+")
MAX_PASSAGES = 2000
_LOOKED_AT = 400  # characters of a line that decide its kind


@dataclass(frozen=True)
class Passage:
    kind: Kind
    text: str
    line: int = 1
    place: str = ""
    """The title or a link, if not the report's body."""
    name: str = ""
    """Of a source, if the report shows it with `cat`."""
    language: str = ""
    """Also of a block that is labelled as source, and looks like none."""

    def origin(self, offset: int = 0) -> str:
        return self.place or f"line {self.line + self.text.count(chr(10), 0, offset)}"


def first_match(pattern: str, passages: Iterable[Passage], group: int = 0) -> tuple[str, str] | None:
    """With its origin."""
    for passage in passages:
        if found := per_line(pattern).search(passage.text):
            return found[group].strip()[:600], passage.origin(found.start(group))
    return None


class _Line(NamedTuple):
    number: int
    text: str


def heading_of(passages: Iterable[Passage]) -> str:
    """The one with which a report starts, unless that only names its first section."""
    first = next((passage for passage in passages if not passage.place), None)
    found = first and first.kind == "prose" and re.match(r"#{1,3} +(.*)", first.text)
    heading = found[1].strip("# ") if found else ""
    is_section = re.search(r"(?i)^(?:steps|how) to |^describe |^what |^run:|:$", heading) or len(heading.split()) < 3
    return "" if is_section else heading


def tidy(text: str) -> str:
    return _CONTROL.sub("", re.sub(r"\r\n?", "\n", text)).replace("\N{NO-BREAK SPACE}", " ")


def unwrap_mail(page: str) -> tuple[str, str]:
    """The title and text of a message from the llvm-bugs list. Any other report is its own text."""
    start, end = re.search(r"(?i)<pre>", page), page.lower().rfind("</pre>")
    if not (start and end > 0 and re.match(r"(?i)\s*<(?:table|!doctype|html|\?xml|!--)", page)):
        return "", page
    head = BeautifulSoup(page[: min(start.start(), 20_000)], "html.parser")
    summary = next((cell for cell in head.find_all("th") if cell.get_text().strip() == "Summary"), None)
    title = summary and summary.find_next("td")
    if not title:
        return "", page
    # The list does not always escape the text, so an HTML parser would take <cassert> for a tag.
    text = re.sub(r"<a href=[^<>]*>|</a>", "", page[start.end() : end])
    text = re.sub(r"&(?:lt|gt|amp|quot|#x?\w{1,6});", lambda entity: html.unescape(entity[0]), text)
    return " ".join(title.get_text().split()), "\n" * page.count("\n", 0, start.end()) + tidy(text)


def read_passages(text: str, place: str = "") -> list[Passage]:
    passages: list[Passage] = []
    for label, lines in _blocks(text):
        name = "" if label is None else _name_given(label, passages)
        for kind, run in _runs(lines, fenced=label is not None):
            body = textwrap.dedent("\n".join(line.text for line in run)).strip("\n")
            language = ""
            if kind == "source":
                body = body.removesuffix("\nEOF")
                language = language_of(body, label or "") or ""
                kind = "source" if language or name else "output"
                language = language or (label if label in ("c", "cpp") and "\n" not in body else "")
            if body.strip() or kind == "command":
                number = next((line.number for line in run if line.text.strip()), run[0].number)
                passages.append(Passage(kind, body, number, place, name if kind == "source" else "", language))
            if len(passages) > MAX_PASSAGES:
                raise InputError(f"The report has more than {MAX_PASSAGES} blocks and commands; shorten it.")
            shown = kind == "command" and _SHOWS_FILE.fullmatch(body[:_LOOKED_AT])
            name = shown[1] if shown else ""
    return passages


def _name_given(label: str, before: list[Passage]) -> str:
    """Of a fenced block: a file's name as its label, or a configuration's in the words that lead up to it."""
    if re.fullmatch(f"{FILE_NAME}|{CONFIGURATION}", label):
        return label
    lead_in = before[-1].text[-120:].rpartition("\n")[2] if before and before[-1].kind == "prose" else ""
    named = re.search(rf"(?<![\w.-])({CONFIGURATION})\b[^.]{{0,30}}$", lead_in)
    return named[1] if named else ""


def _blocks(text: str) -> Iterator[tuple[str | None, list[_Line]]]:
    """Fenced blocks with their labels, and the stretches between them with None."""
    lines = list(_with_plain_fences(text))
    done = 0
    for token in _MARKDOWN.parse("\n".join(line.text for line in lines)):
        if token.type == "fence" and token.map:
            start, end = token.map
            yield None, lines[done:start]
            content = zip(lines[start + 1 : end], token.content.removesuffix("\n").split("\n"), strict=False)
            yield token.info.strip().lower(), [_Line(line.number, text) for line, text in content]
            done = end
    yield None, lines[done:]


def _with_plain_fences(text: str) -> Iterator[_Line]:
    """Moves each fence that shares its line with other text to a line of its own."""
    for number, line in enumerate(text.split("\n"), 1):
        parts = [line.strip() if line.lstrip().startswith("~~~") else line.rstrip()]
        if "<pre>" in line or "</pre>" in line:
            line = re.sub(r"<pre>(?:<code>)?|(?:</code>)?</pre>", "```", line)
        if shared := _FENCE_IN_LINE.fullmatch(line):
            before, fence, after = shared.groups()
            if not before.strip("> \t"):
                before, fence = "", before.lstrip() + fence
            if re.fullmatch(rf"[\w+#-]*|{FILE_NAME}|{CONFIGURATION}", after.strip()):
                fence, after = fence + after.strip(), ""
            parts = [part for part in (before, fence, after) if part.strip()]
        yield from (_Line(number, part) for part in parts)


def _runs(lines: list[_Line], *, fenced: bool) -> Iterator[tuple[Kind, list[_Line]]]:
    for kind, run in groupby(_kinds(lines, fenced=fenced), key=lambda pair: pair[0]):
        found: list[_Line] = []
        for _, line in run:
            next_file = kind == "source" and NAME_IN_COMMENT.fullmatch(line.text[:_LOOKED_AT])
            if found and (kind == "command" or next_file):
                yield kind, found
                found = []
            found.append(line)
        yield kind, found


def _kinds(lines: list[_Line], *, fenced: bool) -> Iterator[tuple[Kind, _Line]]:
    """What is only perhaps source counts as source here. Its language decides."""
    kind: Kind = "source" if fenced else "prose"
    rest, before = lines[::-1], ""
    while rest:
        number, text = rest.pop()
        start = text[:_LOOKED_AT]
        if not start.strip():
            kind = "prose" if kind == "output" and not fenced else kind
        elif (command := _command(text, in_prose=not fenced)) is not None:
            parts = [command]
            while parts[-1].endswith("\\") and rest:
                parts[-1:] = [parts[-1][:-1].strip(), rest.pop().text.strip().removeprefix("> ")]
            yield "command", _Line(number, " ".join(parts))
            kind = "source" if fenced or command.startswith("cat ") else "output" if command else "prose"
            continue
        elif per_line(_OUTPUT).search(start if "Assertion" not in text else text):
            kind = "output"
        elif FIRST_LINE.match(start) and (kind == "prose" or set(before) == {"-"}):  # Alive2 rules a line first
            kind = "source"
        elif not fenced and _SENTENCE.fullmatch(start) and not start.rstrip().endswith((",", "(")):
            kind = "prose"
        before = start.strip() or before
        yield kind, _Line(number, text)


def _command(line: str, *, in_prose: bool) -> str | None:
    prompt = _PROMPT.match(line[:_LOOKED_AT])
    text = line[prompt.end() :].strip() if prompt else line.strip()
    # "#" and ">" start other things too.
    if prompt and prompt[1] not in "#>" and (not text or (prompt[2] and re.match(r"[A-Za-z./~\"]", text))):
        return text
    if prompt and prompt[1] == "%" and not prompt[2]:
        text = line.strip()
    if text.startswith('"'):  # what a driver prints with -v
        return None
    starts_program = re.fullmatch(r"(?:\w+=\S* +)*(?:\./[\w.+-]+|a\.out)(?:;? [^:]*)?", text[:_LOOKED_AT])
    if starts_program or _SHOWS_FILE.fullmatch(text[:_LOOKED_AT]) or is_tool_command(text, in_prose=in_prose):
        return text
    return None

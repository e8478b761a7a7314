"""Which revisions a report says work, which fail, and which it suspects."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from app.intake.commands import Attempt
from app.intake.passages import Passage
from app.intake.tone import claim_in
from app.model.patterns import per_line
from app.model.revisions import parse_revision, version_key

Role = Literal["good", "bad", "suspect"]

_NUMBER = r"(?:[3-9]|[1-3]\d)(?:\.\d{1,2}){0,2}"
_MENTION = re.compile(
    r"(?:/commit/|/rG|-g|(?<![\w/.#=-]))(?P<hash>(?=[a-f]{0,39}\d)(?=\d{0,39}[a-f])[0-9a-f]{7,40})(?![\w/-])"
    r"|(?:llvm-project/pull/|\bPR ?#?|(?<![\w/])#)(?P<pull>\d{5,6})\b"
    r"|(?:(?P<named>\b(?i:(?:clang(?:\+\+|-cl|-format|-tidy)?|llvm(?:org)?|flang(?:-new)?|lld|llc|opt)(?:[ _/-]*"
    r"(?:version|release|v))?|versions?|releases?))[ :=@/(_-]{0,3}|(?<![\w./+=%$#<-])v?)"
    rf"(?P<number>{_NUMBER})(?P<suffix>git|-?rc\d|\.[x*]|-init)?(?![\w%]|\.\d|-[a-z]{{3}})"
    r"(?P<dev> ?\(?(?i:trunk|head|main|git|nightly|dev|last night)\b)?"
    r"|\b(?P<trunk>(?i:trunk|tip.of.tree|top.of.tree)|ToT|HEAD|(?i:(?<=on )|(?<=current )|(?<=latest )|(?<=llvm )"
    r"|(?<=upstream )|(?<=recent ))(?:main|master)(?![.(]| (?:func|prog|thread))|main(?= branch))\b"
)
_OTHER_PRODUCT = re.compile(
    r"(?i)\b(?:gcc|g\+\+|gfortran|gnu|msvc|icc|icx|ifx|nvcc|nvhpc|cuda|ptx|rocm|hip|aomp|amd|apple|appleclang|xcode|macos"
    r"|ios|ubuntu|debian|fedora|rhel|freebsd|windows|android|ndk|studio|python|cmake|glibc|binutils|kernel|linux|openmp"
    r"|rustc?|zig|swift|boost|qt|intel|oneapi|driver|sdk|toolkit|section|c\+\+|emscripten|lines?)"
    r"[ :=/_(-]*(?:(?:versions?|v)[ :]*)?(?:[\d.]+(?:,| and| or|/) *)*$"
)
_VENDOR_BEFORE = re.compile(r"(?i)\b(?:apple|amd|intel|rocm|android|ibm|arm|xcode)(?:'s)?[ -]?$")
_BARE_BEFORE = re.compile(
    r"(?i)(?:\b(?:on|with|in|since|from|to|and|or|but|not|than|until)|(?:good|bad|version)[ :-]+|(?<!\w)\[|[,;(]) *$"
)
_BARE_AFTER = re.compile(
    r"(?i) *(?:$|[,.;:)(\]+]|-\d\d\b|(?:and|or|but|to|is|it|was|both|all"
    r"|works?|fails?|accepts?|rejects?|crash|regression|onwards?)\b)"
)
_UNIT_AFTER = re.compile(r" ?(?:[smx]|ms|sec\w*|min\w*|[KMG]i?B|times|GHz)\b")
_CLAUSE_BREAK = re.compile(r"(?i)(\b(?:but|while|whereas|however|although|though|unlike|yet)\b)|[,;()|]| and | - ")
_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S)){1,600}")
_BLAME = re.compile(
    r"(?i)\b(?:bisect\w*|caus\w+|introduc\w+|culprit|blam\w+|revert\w*|since|after|due to|suspect\w*|first bad"
    r"|start\w+|regress\w+ (?:from|by|with|in)|broken by|related to)\b"
)
_INTRODUCES_COMMIT = re.compile(
    r"(?i)\b(?:commit|rev\w*|version|hash|sha|id|at|on|with|in|of|using|from|good|bad|llvm|clang|flang|trunk|main|head|tot)\W*$"
)
_OLDER_END = re.compile(
    r"(?i)(?:(?:regress|upgrad|updat|mov|switch|go|bump|migrat)\w*(?: [\w+-]+){0,3} from|between|compared (?:to|with)"
    r"|(?:slower|worse|larger|bigger|more)(?: \w+){0,5} than(?: in| with)?"
    r"|relative to|regression (?:vs\.?|against|over)) *$"
)
_NEWER_END = re.compile(
    r"(?i)(?:\b(?:since|starting (?:with|from|in|at)|(?:from|between) \D{0,15}\d\S* (?:to|and))|->|→) *$"
)
_BANNER = r"^.*\b(?:clang|flang|flang-new|LLVM|clang-format) version:? \d+\.\d\S*.*"
_UNKNOWN_AGE, _TRUNK_AGE = (98,), (99,)
_MOST_MENTIONS = 500


@dataclass(frozen=True)
class Mention:
    spelled: str
    revision: str | None
    """As a job names it; None if it names no commit."""
    age: tuple[int, ...]
    role: Role
    origin: str
    is_first_bad: bool = False
    """As in "19+"."""


@dataclass
class Versions:
    good: Mention | None = None
    bad: Mention | None = None
    suspects: list[Mention] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def was_fixed(self) -> bool:
        bad_age = self.bad.age if self.bad else _UNKNOWN_AGE
        return bool(self.good and _UNKNOWN_AGE != self.good.age > bad_age)


def read_versions(passages: Sequence[Passage], attempts: Sequence[Attempt]) -> Versions:
    """The oldest revision that fails, and the newest before it that works: the narrowest range."""
    found = Versions()
    mentions = [*_in_prose(passages), *_in_commands(attempts)]
    mentions += list(islice(_in_banners(passages, mentions, found.notes), _MOST_MENTIONS))
    mentions = [_against_the_first_bad(mention, mentions) for mention in mentions]
    good, bad = ([mention for mention in mentions if mention.role == role] for role in ("good", "bad"))
    working = {mention.spelled for mention in good}
    bad = [mention for mention in bad if mention.spelled not in working]
    # "Clang 18" beside a build of main that calls itself 18 means that build, and not the later release.
    building = {mention.age[0] for mention in bad if mention.age[1:] == (0, 0)}
    bad = [mention for mention in bad if mention.age[1:] != (99,) or mention.age[0] not in building]
    if any(mention.age == _UNKNOWN_AGE for mention in good):  # whoever names two commits means those
        bad = [mention for mention in bad if mention.age == _UNKNOWN_AGE] or bad
    found.bad = min(bad, key=lambda m: (m.revision is None, m.age, -len(m.spelled)), default=None)
    found.bad = found.bad or next(_in_program_names(passages, working), None)
    older = [mention for mention in good if not found.bad or mention.age < found.bad.age]
    found.good = max(older, key=lambda m: m.age, default=None) or min(good, key=lambda m: m.age, default=None)
    found.suspects = list({m.spelled: m for m in mentions if m.role == "suspect"}.values())[:20]
    return found


def _against_the_first_bad(mention: Mention, mentions: Sequence[Mention]) -> Mention:
    """Once a report says from which release on it fails, the others that it names fall on either side."""
    first = next((each for each in mentions if each.is_first_bad), None)
    if not first or mention.role == "suspect" or mention.age > first.age:
        return mention
    return replace(mention, role="good" if mention.age[0] < first.age[0] else "bad")


def _in_prose(passages: Sequence[Passage]) -> Iterator[Mention]:
    candidates = (
        (passage, sentence.start(), match)
        for passage in passages
        if passage.kind == "prose"
        for sentence in _SENTENCE.finditer(passage.text)
        for match in _MENTION.finditer(re.sub(r"[`*\\](?<!\.\*)", "", sentence[0]))
    )
    for passage, offset, match in islice(candidates, _MOST_MENTIONS):
        before, after = match.string[: match.start()], match.string[match.end() :]
        if mention := _mention(match, before[-60:], after):
            role = _role(match, before, after)
            if role == "suspect" or (role and not match["pull"]):
                is_first_bad = role == "bad" and bool(match["number"]) and after.startswith("+")
                mention = replace(mention, role=role, origin=passage.origin(offset), is_first_bad=is_first_bad)
                yield mention
                if last := re.match(r"-(\d\d)\b(?![.-]\d)", after) if match["number"] else None:  # as in 14-18
                    yield replace(mention, spelled=last[1], revision=last[1], age=_age(last[1]))


def _mention(match: re.Match[str], before: str, after: str) -> Mention | None:
    if match["hash"] or match["pull"]:
        return Mention(match["hash"] or f"#{match['pull']}", match["hash"], _UNKNOWN_AGE, "bad", "")
    names_tool = match["named"] and not match["named"].lower().startswith(("version", "release"))
    if (_VENDOR_BEFORE if names_tool else _OTHER_PRODUCT).search(before):
        return None
    if match["trunk"]:
        return Mention(match["trunk"], "trunk", _TRUNK_AGE, "bad", "")
    number, suffix = match["number"], match["suffix"] or ""
    if not names_tool:
        in_context = _BARE_BEFORE.search(before) and _BARE_AFTER.match(after)
        plausible = match["named"] or number.count(".") == 2 or suffix or in_context
        if not plausible or not 10 <= version_key(number)[0] <= 30 or _UNIT_AFTER.match(after):
            return None
    if suffix in ("git", "-init") or match["dev"]:
        return Mention(number + suffix, None, (version_key(number)[0], 0, 0), "bad", "")
    return Mention(number, number, _age(number), "bad", "")


def _role(match: re.Match[str], before: str, after: str) -> Role | None:
    if match["hash"] or match["pull"]:
        lead = re.sub(r"\S*/\S*$", "", before[-200:])[-70:]
        if _BLAME.search(lead) or re.match(r"(?i)\W*(?:\w+ ){0,3}(?:caus|introduc|broke|culprit|first bad)", after):
            return "suspect"
        if "/" in before[-1:] + match[0][:1] or re.search(r"(?i)\bfix", lead):
            return None  # a link to a commit, for some other reason
        if not _INTRODUCES_COMMIT.search(lead) and not claim_in(after[:30]):
            return None
    elif _OLDER_END.search(before[-60:]) or re.match(r" *(?:->|→)", after):
        return "good"
    elif re.search(r"(?i)\b(?:before|prior to|until) *$", before[-30:]):
        return "good" if _tone_around(before, after) == "bad" else "bad"
    elif _NEWER_END.search(before[-60:]) or re.match(r"(?i)\+| onwards?| (?:or|and) (?:above|later|newer|up)", after):
        return "good" if re.search(r"(?i)\b(?:fixed|works) \w+ *$", before[-30:]) else "bad"
    return _tone_around(before + match[0], after)


def _tone_around(before: str, after: str) -> Role:
    """By the mention's own clause; else as the clause before it, unless a "but" lies between."""
    pieces = _CLAUSE_BREAK.split(before)
    clauses, breaks = pieces[::2], pieces[1::2]
    later = _CLAUSE_BREAK.split(after)
    if said := claim_in(clauses[-1] + later[0], near=len(clauses[-1])):
        return said
    flipped = bool(re.search(r"(?i)\bnot\b|n't", clauses[-1] + later[0]))
    for clause, contrast in zip(clauses[-2::-1], breaks[::-1], strict=True):
        flipped = flipped or bool(contrast)
        if said := claim_in(clause):
            return said if not flipped else "good" if said == "bad" else "bad"
    for contrast, clause in zip(later[1::2], later[2::2], strict=True):  # "16, 17 and 18 work"
        if contrast:
            break
        if said := claim_in(clause, near=0):
            return said
    return "bad"


def _in_commands(attempts: Sequence[Attempt]) -> Iterator[Mention]:
    """clang-17 beside clang-18, of which one fails."""
    any_failed = any(attempt.failed for attempt in attempts)
    for attempt in attempts:
        version = (attempt.steps[0].version or "").rstrip(".")
        if attempt.typed and re.fullmatch(_NUMBER, version):
            failed = attempt.failed or (not any_failed and claim_in(attempt.lead_in) != "good")
            same_command_fails = any(other.failed and other.text == attempt.text for other in attempts)
            if failed or same_command_fails:
                yield Mention(version, version, _age(version), "bad" if failed else "good", attempt.origin)


def _in_banners(passages: Sequence[Passage], said: Sequence[Mention], notes: list[str]) -> Iterator[Mention]:
    working = [mention.spelled for mention in said if mention.role == "good"]
    lead_in = ""
    for passage in passages:
        for line in per_line(_BANNER).finditer(passage.text) if passage.kind != "source" else ():
            banner = re.search(r"(?:\w+ ){0,2}\S+ version:? (\d+(?:\.\d+){1,2})(git)?\S*(?: \([^)]*\))?", line[0][:500])
            if not banner or (passage.kind == "prose" and not banner[0].endswith(")")):
                continue
            try:
                revision = parse_revision(banner[0]).value
            except ValueError as error:
                revision = None
                if not banner[2]:
                    notes.append(f"{error}.")
                    continue
            spelled = revision or banner[1] + banner[2]
            works = any(f"{banner[1]}.".startswith(f"{good}.") or spelled.startswith(good) for good in working)
            is_about_it = len(lead_in) < 40 and not re.search(r"\d", lead_in)
            works = works or (is_about_it and claim_in(lead_in) == "good")
            yield Mention(spelled, revision, _age(banner[1]), "good" if works else "bad", passage.origin(line.start()))
        if passage.kind != "command":
            lead_in = passage.text.rpartition("\n")[2] if passage.kind == "prose" else ""


def _in_program_names(passages: Sequence[Passage], working: set[str]) -> Iterator[Mention]:
    """The last resort: a program that calls itself clang-21, or lives in a folder that says what it is."""
    pattern = r"(?:^|/)(?:clang|flang|llvm)(?:\+\+)?-(?:assertions-)?(\d\d(?:\.\d+\.\d+)?|trunk)(?:[:/ ]|-\d{8})"
    for passage in passages:
        if passage.kind == "output" and (found := per_line(pattern).search(passage.text)) and found[1] not in working:
            age = _TRUNK_AGE if found[1] == "trunk" else _age(found[1])
            yield Mention(found[1], found[1], age, "bad", f"a program's name, {passage.origin(found.start())}")


def _age(number: str) -> tuple[int, ...]:
    """A bare 17 means the last of 17's releases."""
    return (*version_key(number), 99)[:3]

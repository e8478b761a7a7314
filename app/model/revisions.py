"""What people write for a revision: hashes, names, dates, releases, commit links and version banners."""

import re
from datetime import UTC, datetime
from typing import Literal, NamedTuple

_VERSION = r"\d{1,2}(?:\.\d{1,2}){0,2}"
_VENDOR = re.compile(r"\b(Apple|AMD|Intel|ROCm|Android|IBM|Arm)\b", re.IGNORECASE)


class Revision(NamedTuple):
    kind: Literal["name", "release", "date", "trunk"]
    value: str


def parse_revision(text: str) -> Revision:
    text = text.strip()
    if text.lower() in ("trunk", "tip"):
        return Revision("trunk", "")
    if release := re.fullmatch(rf"(?:llvm|clang|flang)?[ -]?({_VERSION})(?:\.x)?", text, re.IGNORECASE):
        return Revision("release", release[1])
    if candidate := re.fullmatch(rf"(?:llvm|clang|flang)?[ -]?({_VERSION})-?(rc\d+)", text, re.IGNORECASE):
        return _release_candidate(*candidate.groups())
    if described := re.fullmatch(r"[\w./+-]+-\d+-g([0-9a-f]{7,40})(?:-dirty)?", text, re.IGNORECASE):
        return Revision("name", described[1].lower())
    if re.match(r"\d{4}-\d\d-\d\d($|[T ])", text):
        return Revision("date", _moment(text))
    if link := re.fullmatch(r"https?://\S+/(?:commits?/|rG)([0-9a-fA-F]{7,40})(?:[/?#.]\S*)?", text):
        return Revision("name", link[1].lower())
    if banner := re.search(rf"\bversion:? ({_VERSION})(\S*)(.*)|^({_VERSION})(git)\b(.*)", text, re.IGNORECASE):
        return _from_banner(text, *(part for part in banner.groups() if part is not None))
    if re.fullmatch(r"\w[\w./+-]*(?:[~^]\d*)*", text, re.ASCII) and ".." not in text:
        return Revision("name", text)
    raise ValueError(f"{text[:80]!r} is not a revision; give a hash, tag, branch, release, date or commit link")


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


def newest_matching(wanted: str, versions: list[str]) -> str | None:
    """The newest of the versions that start like the wanted one: 14 means 14.0.6, and so does 14.0."""
    prefix = version_key(wanted)
    return max((v for v in versions if version_key(v)[: len(prefix)] == prefix), key=version_key, default=None)


def _moment(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text if len(text) > 10 else f"{text}T23:59:59")
    except ValueError:
        raise ValueError(f"{text!r} is not a date; write it as YYYY-MM-DD") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()


def _from_banner(text: str, version: str, suffix: str, rest: str) -> Revision:
    if vendor := _VENDOR.search(text.partition("version")[0]):
        raise ValueError(f"{vendor[1]}'s version numbers are not LLVM's; give an upstream release or commit")
    # A release's own hash is often its packager's. Up to 16, main calls itself N.0.0 without "git".
    from_main = suffix.startswith("git") or version.endswith(".0.0")
    candidate = re.match(r"-?(rc\d+)", suffix, re.IGNORECASE)
    if (from_main or candidate) and (commit := re.search(r"[ (+]([0-9a-f]{9,40})[)-]", rest)):
        return Revision("name", commit[1])
    if suffix.startswith("git"):
        raise ValueError(f"{version}git is a build of main and names no commit; give its hash or its date")
    return _release_candidate(version, candidate[1]) if candidate else Revision("release", version)


def _release_candidate(version: str, suffix: str) -> Revision:
    return Revision("name", f"llvmorg-{version}-{suffix.lower()}")


def release_in(text: str | None) -> str | None:
    """The version, if the text names a release or its tag."""
    kind, value = parse_revision(text.removeprefix("llvmorg-")) if text else (None, None)
    return value if kind == "release" else None

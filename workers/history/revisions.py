"""From what a user wrote to one commit."""

import re

from app.errors import InputError
from app.model.history import End
from app.model.revisions import newest_matching, parse_revision
from workers.history.fetching import FILLED
from workers.history.mirror import Mirror
from workers.history.source import PERSONAL

_RELEASE_TAG = re.compile(rf"(?:refs|{FILLED})/tags/(?:llvmorg-|v)?(\d+\.\d+(?:\.\d+)?)")
# Where a name is looked for. The first group that has it decides.
_PLACES = (
    ("", "refs/heads/", "refs/tags/", "refs/remotes/"),
    ("refs/remotes/origin/",),
    (f"{FILLED}/heads/", f"{FILLED}/tags/"),
)
_HEX = re.compile(r"[0-9a-fA-F]{4,40}")


def is_settled(mirror: Mirror, text: str | None) -> bool:
    """Whether the revision is a hash that the mirror has. Anything else may mean another commit after a fetch."""
    return text is not None and len(text) >= 12 and bool(_HEX.fullmatch(text)) and mirror.has(text)


def release_tags(mirror: Mirror) -> dict[str, str]:
    """Version -> commit."""
    return {tag[1]: commit for name, commit in mirror.refs.items() if (tag := _RELEASE_TAG.fullmatch(name))}


def trunk(mirror: Mirror) -> str:
    if mirror.project.trunk:
        return _named(mirror, mirror.project.trunk)
    usual = [f"refs/{place}/{name}" for place in ("heads", "remotes/origin") for name in ("main", "master")]
    tip = next(filter(None, map(mirror.refs.get, [*mirror.default_branch, *usual, mirror.head_ref])), None)
    if tip is None:
        raise InputError("The repository has no main branch; commit to it, or set 'trunk' in the configuration.")
    return tip


def tagged(mirror: Mirror, tag: str) -> str | None:
    return mirror.refs.get(f"refs/tags/{tag}") or mirror.refs.get(f"{FILLED}/tags/{tag}")


def resolve(mirror: Mirror, text: str) -> End:
    kind, value = parse_revision(text)
    releases = release_tags(mirror)
    if kind == "trunk":
        commit = trunk(mirror)
    elif kind == "date":
        commit = mirror.git("rev-list", "-1", "--first-parent", f"--before={value}", trunk(mirror))
        if not commit:
            raise InputError(f"The history starts after {text}; give a later date.")
    elif kind == "release" and not _refs_called(mirror, text):
        if (version := newest_matching(value, list(releases))) is None:
            raise InputError(
                f"The repository has no tag for release {value}; give another release, a commit or a date."
            )
        commit = releases[version]
    else:
        commit = _named(mirror, value if kind == "name" and not _refs_called(mirror, text) else text)
    return End(commit=commit, release=next((version for version, its in releases.items() if its == commit), None))


def _named(mirror: Mirror, text: str) -> str:
    name, steps = re.split(r"(?=[~^])|$", text, maxsplit=1)
    meanings = _refs_called(mirror, name)
    if _HEX.fullmatch(name):
        objects = mirror.git("rev-parse", f"--disambiguate={name.lower()}").split()
        meanings |= {commit: commit for commit in objects if _is_published(mirror, commit)}
    if len(set(meanings.values())) > 1:
        choices = " and ".join(sorted(meanings)[:3])
        raise InputError(f"The revision {text!r} is ambiguous, since it names {choices}; give one of those in full.")
    commit = meanings and mirror.ask("rev-parse", "--verify", f"{next(iter(meanings.values()))}{steps}^{{commit}}")
    if not commit:
        raise InputError(f"The revision {text!r} {_why_unknown(text)}.")
    return commit


def _why_unknown(text: str) -> str:
    if PERSONAL.match(text):
        return "is a personal branch, which Culprit never builds; give one on trunk, or check it out and give HEAD"
    if len(text) >= 12 and _HEX.fullmatch(text):
        return (
            "is on no branch or tag that Culprit builds, as after a force-push, or in a pull request or under users/; "
            "give a commit that is on one"
        )
    return "is on no branch or tag of the repository; check its spelling"


def _refs_called(mirror: Mirror, name: str) -> dict[str, str]:
    if name.upper() == "HEAD":
        name = mirror.head_ref
    for places in _PLACES:
        for fold in (str, str.lower):
            wanted = {fold(place + name) for place in places}
            if found := {ref: commit for ref, commit in mirror.refs.items() if fold(ref) in wanted}:
                return found
    return {}


def _is_published(mirror: Mirror, name: str) -> bool:
    return mirror.git("cat-file", "-t", name) == "commit" and not mirror.git("rev-list", "-1", name, "--not", "--all")

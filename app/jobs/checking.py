"""The mistakes in a job that show without a repository or a sandbox. What is in doubt is left to the worker."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import select

from app.db.models import Job, ProjectRefs
from app.errors import InputError
from app.jobs.service import Service
from app.model.builds.needs import infer_needs
from app.model.builds.tools import TOOLS
from app.model.revisions import newest_matching, parse_revision, version_key
from app.model.scripts import is_archive, runnable, split_commands, unknown_tools_in
from app.model.spec import JobSpec
from app.zstd import zstd

_MOST_UNPACKED_BYTES = 64 << 20
_RECENT_JOBS = 100
_UNPACKERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_DAMAGE = (
    OSError, EOFError, ValueError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError,
    zstd.ZstdError,
)  # fmt: skip
Mistakes = Iterator[tuple[str, str]]


def recipe_of(service: Service, name: str) -> Literal["llvm", "cmake"] | None:
    """As the configuration, a local repository or the project's recent jobs have it."""
    project = service.config.project(name)
    if project.recipe:
        return project.recipe
    if project.is_local and Path(project.repo, "llvm/CMakeLists.txt").exists():
        return "llvm"
    if project.is_local and Path(project.repo, "CMakeLists.txt").exists():
        return "cmake"
    if re.search(r"/llvm-project(?:\.git)?/?$", project.repo):
        return "llvm"
    recent = select(Job.recipe, Job.ends, Job.local_repo).filter_by(project=name).order_by(Job.created_at.desc())
    with service.db.read() as session:
        rows = session.execute(recent.limit(_RECENT_JOBS))
        return next((recipe.name for recipe, ends, local in rows if recipe and ends and not local), None)


def mistakes_in(service: Service, spec: JobSpec, files: Mapping[str, bytes]) -> dict[str, str]:
    """A sentence for each key of the job that is at fault."""
    mistakes = dict(_in_archives(files)) | dict(_in_scripts(files))
    if spec.stop_after != "releases":
        mistakes |= mistakes_in_ends(service, spec.project, spec.good, spec.bad, spec.find)
    if recipe_of(service, spec.project) == "llvm":
        mistakes |= _in_tools(spec, files)
    return mistakes


def mistakes_in_ends(service: Service, project: str, good: str | None, bad: str | None, find: str) -> dict[str, str]:
    with service.db.read() as session:
        names = session.scalar(select(ProjectRefs.names).filter_by(project=project)) or []
    ends = {"good": good, "bad": bad}
    unknown = {end: sentence for end, text in ends.items() if text and (sentence := _unknown_release(text, names))}
    return unknown or (dict(_in_order(good, bad, find)) if good and bad else {})


def _unknown_release(text: str, names: list[str]) -> str | None:
    kind, wanted = parse_revision(text)
    releases = sorted((name for name in names if re.fullmatch(r"\d+(\.\d+){1,2}", name)), key=version_key)
    if kind != "release" or not releases or text in names or newest_matching(wanted, releases):
        return None
    if abs(version_key(wanted)[0] - version_key(releases[-1])[0]) <= 1:  # it may be newer than the list
        return None
    return f"There is no release {wanted}; give one from {releases[0]} to {releases[-1]}, or a tag or a commit."


def _in_order(good: str, bad: str, find: str) -> Mistakes:
    one, other = parse_revision(good), parse_revision(bad)
    if one == other:
        yield "good", "'good' and 'bad' are the same; give two different revisions."
    elif one.kind == other.kind and one.kind in ("release", "date"):
        # 17 may mean 17.0.6, so only the parts that both have are compared. Days are safe from time zones.
        parts = (re.findall(r"\d+", end.value)[:3] for end in (one, other))
        lead = next((int(a) - int(b) for a, b in zip(*parts, strict=False) if int(a) != int(b)), 0)
        relation, opposite = ("older", "regression") if find == "fix" else ("newer", "fix")
        if lead < 0 if find == "fix" else lead > 0:
            yield "good", f"{good} is {relation} than the bad end, {bad}; swap them, or set 'find' to {opposite}."


def _in_tools(spec: JobSpec, files: Mapping[str, bytes]) -> Mistakes:
    if not infer_needs(spec, files).tools:
        yield (
            "command",
            "This calls no LLVM tool; write one by its bare name, such as llc, or list it in 'build.tools'.",
        )
    for step, script in spec.scripts.items():
        for tool in (tool for command in split_commands(script) for tool in unknown_tools_in(command)):
            bare = re.sub(r"-\d+$", "", tool)
            advice = f"call it {bare}, which is each revision's own" if bare in TOOLS else "do without it"
            yield step, f"Culprit cannot supply {tool}, and never takes an LLVM tool from the system; {advice}."


def _in_scripts(files: Mapping[str, bytes]) -> Mistakes:
    try:
        for name, content in files.items():
            runnable(name, content)
    except InputError as error:
        yield "files", str(error)


def _in_archives(files: Mapping[str, bytes]) -> Mistakes:
    room = _MOST_UNPACKED_BYTES
    for name in filter(is_archive, files):
        try:
            room -= _read_through(files[name], room) if room > 0 else 0
        except _DAMAGE:
            yield "files", f"{name} is damaged, encrypted or no archive; pack it again."


def _read_through(content: bytes, room: int) -> int:
    """Returns its unpacked size. Like the worker, it goes by the content and not by the name."""
    if content.startswith((b"PK\3\4", b"PK\5\6")):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            # The other methods expand a whole block at once.
            plain = all(e.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in archive.infolist())
            if plain and size <= room and archive.testzip():
                raise zipfile.BadZipFile
        return size
    if unpack := next((unpack for magic, unpack in _UNPACKERS.items() if content.startswith(magic)), None):
        with unpack(io.BytesIO(content)) as stream:
            content = stream.read(room + 1)
    if len(content) <= room:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
            tar.getmembers()
    return len(content)

"""Prebuilt releases that the operator lists, as scripts. A script may call the real compiler of the build tools."""

import io
import json
import tarfile

from app.criteria.learner import criterion_of
from app.criteria.samples import Samples

REAL = "/culprit/host/bin"  # where the sandbox shows those tools
ASSERTION_REPORT = {
    "command": "llc",
    "symptom": {"kind": "assertion", "message": "Width > 0"},
    "stop_after": "releases",
    "explain": False,
}


def list_releases(home, releases):
    """`releases` maps each version to its programs' scripts."""
    with (home / "culprit.toml").open("a") as config:
        config.write("[projects.llvm.releases]\n")
        for version, programs in releases.items():
            (folder := home.parent / f"llvm-{version}/bin").mkdir(parents=True)
            for name, script in programs.items():
                (folder / name).write_text(f"#!/bin/bash\n{script}\n")
                (folder / name).chmod(0o755)
            config.write(f'"{version}" = "{folder.parent}"\n')


def publish(channel, packages):
    """`packages` holds (name, version, {path: script})."""
    records = {}
    for folder in ("noarch", "linux-64"):
        (channel / folder).mkdir(parents=True)
    for name, version, files in packages:
        index = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"}
        contents = {path: f"#!/bin/bash\n{script}\n" for path, script in files.items()}
        paths = [{"_path": path, "path_type": "hardlink"} for path in files]
        contents |= {
            "info/index.json": json.dumps(index),
            "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
        }
        with tarfile.open(channel / "linux-64" / f"{name}-{version}-0.tar.bz2", "w:bz2") as archive:
            for path, text in contents.items():
                entry = tarfile.TarInfo(path)
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        records[f"{name}-{version}-0.tar.bz2"] = index
    (channel / "linux-64/repodata.json").write_text(json.dumps({"info": {"subdir": "linux-64"}, "packages": records}))
    (channel / "noarch/repodata.json").write_text("{}")


def real_tools(major, flags=""):
    """The real clang, which takes itself for that release."""
    pretend = f"-Wno-builtin-macro-redefined -U__clang_major__ -D__clang_major__={major} {flags}"
    drivers = {name: f'exec {REAL}/{name} {pretend} "$@"' for name in ("clang", "clang++")}
    return drivers | {name: f'exec {REAL}/{name} "$@"' for name in ("llc", "opt", "llvm-as")}


def letters(releases):
    return "".join(release.verdict[0] for release in releases)


def learned(spec, runs):
    """The criterion, from the runs of a toolchain that is said to be bad."""
    return criterion_of(Samples(spec, runs, claimed=frozenset({"bad"})))

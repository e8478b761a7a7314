"""A job as a folder that stands alone: its files, a job.toml, and a script with Culprit's own judge."""

import io
import pprint
import zipfile
from collections.abc import Mapping
from importlib import resources

import tomli_w

from app.criteria.criterion import Criterion
from app.criteria.failure import Failure
from app.criteria.rules import Condition
from app.model.reproducers.run_lines import with_lit_config
from app.model.revisions import version_key
from app.model.scripts import SOURCE_ARCHIVE, is_archive, runnable
from app.model.spec import JobSpec
from app.model.targets import Release, Target, Tree, root_of
from app.model.usage import default_compilers

REDUCED = "reduced.zip"
JOB_FILE = "job.toml"
# What belongs to the job as it was submitted, and not to its reproducer.
_LEFT_OUT = {
    "only", "reduce", "explain", "stop_after", "versions", "alternatives", "drafted", "callback", "slack_channel",
    "good", "bad", "overrule", "build_releases",
}  # fmt: skip


def bundle(spec: JobSpec, criterion: Criterion, files: Mapping[str, bytes], good: Target | None, bad: Target) -> bytes:
    """A zip file. Ours give way to the job's own files of the same name."""
    job = spec.model_dump(mode="json", exclude_defaults=True, exclude=_LEFT_OUT)
    environment = default_compilers(spec, files)
    if spec.reproducer.calls_lit:
        files = with_lit_config(files)
    job |= {end: _revision(target) for end, target in (("good", good), ("bad", bad)) if target}
    if isinstance(good, Release) and isinstance(bad, Release):
        job["find"] = "fix" if version_key(good.version) > version_key(bad.version) else "regression"
    names = {name: f"culprit-{name}" if name in files else name for name in (JOB_FILE, "verdict.py", "judge.zip")}
    facts = {
        "judge": names["judge.zip"],
        "files": [*files],
        "archives": [*filter(is_archive, files)],
        "scripts": spec.reproducer.scripts,
        "environment": environment,
        "timeout": spec.timeout,
        "patterns": spec.patterns,
    }
    script = _source("report/standalone/verdict.py").replace("Any] = {}", f"Any] = {pprint.pformat(facts)}", 1)
    own: dict[str, str | bytes] = {
        JOB_FILE: tomli_w.dumps(job | {"files": [name for name in files if name != SOURCE_ARCHIVE]}),
        "verdict.py": script,
        "judge.zip": _judge(criterion),
    }
    return _zipped({names[name]: content for name, content in own.items()} | {n: runnable(n, files[n]) for n in files})


def _judge(criterion: Criterion) -> bytes:
    """The modules that judge a run, as Python imports them from a zip file, and the job's criterion."""
    criteria = (
        f"criteria/{file.name}" for file in resources.files("app.criteria").iterdir() if file.name.endswith(".py")
    )
    names = ["__init__.py", "model/__init__.py", "model/run.py", "model/wording.py", *criteria]
    modules = {f"app/{name}": _source(name) for name in names}
    modules["app/model/patterns.py"] = _source("report/standalone/patterns.py")
    imports = [f"from {kind.__module__} import {kind.__name__}\n" for kind in (type(criterion), Condition, Failure)]
    return _zipped(modules | {"learned.py": f"{''.join(imports)}\nCRITERION = {criterion!r}\n"})


def _source(name: str) -> str:
    return resources.files("app").joinpath(name).read_text(encoding="utf-8")


def _zipped(files: Mapping[str, str | bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(entry := zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
            entry.external_attr = (0o100755 if name.endswith((".py", ".sh")) else 0o100644) << 16
    return packed.getvalue()


def _revision(target: Target) -> str:
    if isinstance(target, Release):
        return target.version
    return root_of(target) if isinstance(target, Tree) else target.key

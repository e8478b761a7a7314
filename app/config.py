"""The operator's configuration file."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from app.errors import InputError
from app.model.field_types import Script
from app.model.spec import BuildOptions, JobSpec
from app.model.value import AnyCase, OneOrMany, UserInput
from app.planner.goals.build_ahead import Coverage
from app.secrets import remember_secrets_of

LLVM_REPO = "https://github.com/llvm/llvm-project.git"
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Address = Annotated[str, AfterValidator(remember_secrets_of)]
_URL = r"^https?://\S+$"
ARCHIVE_REVISION = r"\d\d(\.\d+){0,2}|[0-9a-f]{7,40}"
ArchivePart = Literal["clang", "clang-tools-extra", "lld", "mlir", "flang", "polly", "openmp"]
Version = Annotated[str, Field(pattern=r"^\d+(\.\d+){0,2}$")]


def _mountable(folder: Path) -> Path:
    if len(folder.parts) < 2 or folder.parts[1] in ("culprit", "dev", "proc") or folder == Path("/tmp"):
        raise ValueError(
            f"{folder} would hide a folder of the sandbox's own; name one that lies elsewhere, or inside it"
        )
    return folder


class Archives(UserInput):
    """Toolchains that someone else has built: one top folder, with bin/ in it."""

    url: Annotated[Address, Field(pattern=_URL)]
    """Where each archive is, with `{revision}` in place of its version or commit."""
    revisions: Annotated[tuple[Annotated[str, AnyCase, Field(pattern=f"^({ARCHIVE_REVISION})$")], ...], OneOrMany] = ()
    """The versions or commits that have an archive."""
    index: Annotated[Address, Field(pattern=_URL)] | None = None
    """The URL of a list of more revisions, one on each line."""
    assertions: bool = False
    """Whether these toolchains were built with assertions."""
    without: Annotated[tuple[Annotated[ArchivePart, AnyCase], ...], OneOrMany] = ()
    """What they lack, so that a job which needs it fetches none: `clang`, `clang-tools-extra`, `lld`, `mlir`, `flang`,
    `polly`, or `openmp` for offloading."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if "{revision}" not in self.url:
            raise ValueError("the URL of archives needs {revision} in it, where each one's name differs")
        if not (self.revisions or self.index):
            raise ValueError("no archive is named; add 'revisions' or 'index'")
        return self


class Project(UserInput):
    repo: Address = LLVM_REPO
    """The git repository: a URL or a path."""
    recipe: Annotated[Literal["llvm", "cmake"] | None, AnyCase] = None
    """`llvm`, or `cmake` for a plain CMake project. By default, told from what the repository holds."""
    cmake_args: Annotated[tuple[str, ...], OneOrMany] = ()
    """More arguments for CMake, such as `["-DLLVM_ENABLE_EXPENSIVE_CHECKS=ON"]`. Jobs cannot set any."""
    trunk: str | None = None
    """The branch that `trunk` means. By default, the repository's default branch."""
    web: str | None = None
    """The repository's page on GitHub, for links. By default `repo`, if that is on GitHub."""
    releases: dict[Version, Folder] = {}
    """Installed toolchains, such as `{ "17.0.6" = "/opt/llvm-17" }`, at the same path on every node."""
    release_channel: str = "conda-forge"
    """The conda channel of other releases. If it is empty, no release, CUDA or ROCm is downloaded."""
    archives: Annotated[tuple[Archives, ...], OneOrMany] = ()
    """Toolchains that someone else has built. Each archive holds one top folder, with `bin/` in it."""

    @property
    def is_local(self) -> bool:
        return not re.match(r"\w+://|[\w.@-]+:", self.repo)

    @property
    def web_url(self) -> str | None:
        hosted = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", self.repo)
        return self.web.rstrip("/") if self.web else hosted and f"https://github.com/{hosted[1]}"


class Limits(UserInput):
    """For each step of a reproducer."""

    memory_mb: int = Field(16_384, gt=0)
    """The most memory."""
    processes: int = Field(1024, gt=0)
    """The most processes."""
    disk_mb: int = Field(8192, gt=0)
    """The most disk space."""
    output_mb: int = Field(64, gt=0)
    """The most output."""


class Site(UserInput):
    """What reproducers get of the node, besides /usr."""

    mounts: Annotated[tuple[Annotated[Folder, AfterValidator(_mountable)], ...], OneOrMany] = ()
    """Folders to show read-only, at the same path, such as `["/opt/spack"]`. Every node must have them."""
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = {}
    """Variables to set, such as `{ CMAKE_PREFIX_PATH = "/opt/spack/view" }`. Every job can read them."""


class Sources(UserInput):
    hosts: Annotated[tuple[Annotated[str, AnyCase], ...], OneOrMany] = ()
    """The hosts that a server may fetch from: a name such as `github.com` for HTTPS, or a whole origin."""
    size_mb: int = Field(512, gt=0, le=8192)
    """The largest checkout with its submodules, and the largest download for one."""


class Ahead(Coverage):
    """A configuration that idle workers build for."""

    project: Annotated[str, AnyCase] = "llvm"
    """The project to build."""
    command: Script
    """A command like those of the jobs to serve. It is never run; it only says which tools and back ends to build."""
    build: BuildOptions = BuildOptions()
    """The same as a job's `build`, without `revert` and `cherry_pick`."""

    @model_validator(mode="after")
    def _carries_nothing(self) -> Self:
        if self.build.revert or self.build.cherry_pick:
            raise ValueError("commits are built ahead as they are; remove 'revert' and 'cherry_pick'")
        return self


def _projects_meant(given: object) -> object:
    """`true` stands for the default project, as everywhere else that none is named."""
    with suppress(ValidationError):
        return ["llvm"] if TypeAdapter(bool).validate_python(given) else []
    return given


class Builds(UserInput):
    store: Address | None = None
    """Where nodes share their builds: a folder, or an `s3://` URL with credentials in the `AWS_*` variables. By
    default, a folder in `CULPRIT_HOME`."""
    publish: Annotated[tuple[Annotated[str, AnyCase], ...], OneOrMany, BeforeValidator(_projects_meant)] = ()
    """The projects whose builds may be used by anyone who can read the store. `true` means `["llvm"]`."""
    published: Annotated[Address, Field(pattern=r"^https?://[^\s/]+(/\S*)?$")] | None = None
    """The URL of another's published store, which is read for what this one lacks."""
    jobs: int | None = Field(None, gt=0)
    """How many compilers run at once. By default, one for each core that the worker was given."""
    ccache_gb: float = Field(40, gt=0)
    """The size of each node's ccache."""
    shared_ccache: Folder | None = None
    """A folder that all nodes mount, as ccache's remote storage. Builds have no network."""
    store_gb: float = Field(100, gt=0)
    """The size of the store. The builds that were used longest ago go first."""
    workspaces_gb: float = Field(50, gt=0)
    """The size of a node's checkouts with their build folders. The one used last always stays."""
    releases_gb: float = Field(30, gt=0)
    """The size of the prebuilt releases in the cache. Those used in the last day always stay."""
    log_days: float = Field(90, gt=0, le=36_500)
    """How long a finished job keeps its logs. Its runs and its result stay."""
    failure_days: float = Field(7, ge=0, le=36_500)
    """How long other jobs remember that a commit does not build."""
    check_share: float = Field(0.05, ge=0, le=1)
    """The most of a worker's time that goes to checking stored builds against clean ones; 0 for none."""
    ahead: Annotated[tuple[Ahead, ...], OneOrMany] = ()
    """What idle workers build before any job asks for it."""


class Config(UserInput):
    projects: dict[Annotated[str, AnyCase], Project] = {}
    """The repositories that jobs can bisect, by name. `llvm` exists even if it is not listed."""
    limits: Limits = Limits()
    """Limits for each step of a reproducer."""
    sandbox: Site = Site()
    """What reproducers get of a node, besides `/usr`."""
    sources: Sources = Sources()
    """For jobs that take their project from git, with `source.git`."""
    builds: Builds = Builds()
    """Building, and keeping builds."""
    toolkits: Annotated[tuple[Folder, ...], OneOrMany] | None = None
    """Folders of CUDA and ROCm. By default, `/usr/local/cuda*`, `/opt/rocm*`, `/opt/rocm/core-*` and `$ROCM_PATH`."""

    def others_for(self, spec: JobSpec) -> list[Project]:
        """The operator's other repositories, in which a commit that the job carries may lie."""
        carries = spec.build.revert or spec.build.cherry_pick
        return [self.project(name) for name in self.projects if carries and name != spec.project]

    @property
    def project_names(self) -> list[str]:
        return list(dict.fromkeys([*self.projects, "llvm"]))

    def project(self, name: str, local_repo: str | None = None) -> Project:
        """With `local_repo`, that folder stands in for the project's repository."""
        if name not in self.project_names:
            known = ", ".join(self.project_names)
            raise InputError(
                f"There is no project {name!r}; choose from {known}, or add it to the configuration.", "project"
            )
        project = self.projects.get(name, Project())
        return project.model_copy(update={"repo": local_repo}) if local_repo else project


def read_config(path: Path) -> Config:
    config = Config.read(read_toml(path), str(path))
    for named in (*(ahead.project for ahead in config.builds.ahead), *config.builds.publish):
        config.project(named)
    for name, project in config.projects.items():
        if project.is_local:
            repo = str(path.parent / Path(project.repo).expanduser())
            config.projects[name] = project.model_copy(update={"repo": repo})
    return config


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = "; put patterns in single quotes" if "\\" in str(error) else "; correct it there"
        raise InputError(f"{path} is not valid TOML: {error}{hint}.") from None

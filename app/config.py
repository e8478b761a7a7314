"""The operator's configuration file."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from app.errors import InputError
from app.model.spec import BuildOptions, Script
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
    revisions: Annotated[tuple[Annotated[str, AnyCase, Field(pattern=f"^({ARCHIVE_REVISION})$")], ...], OneOrMany] = ()
    """Versions or commits."""
    index: Annotated[Address, Field(pattern=_URL)] | None = None
    """A list of more, with one on each line."""
    assertions: bool = False
    without: Annotated[tuple[Annotated[ArchivePart, AnyCase], ...], OneOrMany] = ()
    """A job that needs one of these does not fetch them. `openmp` means offloading."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if "{revision}" not in self.url:
            raise ValueError("the URL of archives needs {revision} in it, where each one's name differs")
        if not (self.revisions or self.index):
            raise ValueError("no archive is named; add 'revisions' or 'index'")
        return self


class Project(UserInput):
    repo: Address = LLVM_REPO
    recipe: Annotated[Literal["llvm", "cmake"] | None, AnyCase] = None
    """By what the repository holds, if absent."""
    cmake_args: Annotated[tuple[str, ...], OneOrMany] = ()
    trunk: str | None = None
    """The repository's default branch, if absent."""
    web: str | None = None
    """The GitHub page of the repository, for links. Taken from `repo` if that is on GitHub."""
    releases: dict[Version, Folder] = {}
    """Toolchains that are already on the nodes, by version."""
    release_channel: str = "conda-forge"
    """Where other releases come from; nowhere, if empty."""
    archives: Annotated[tuple[Archives, ...], OneOrMany] = ()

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
    processes: int = Field(1024, gt=0)
    disk_mb: int = Field(8192, gt=0)
    output_mb: int = Field(64, gt=0)


class Site(UserInput):
    """What reproducers get of the node, besides /usr."""

    mounts: Annotated[tuple[Annotated[Folder, AfterValidator(_mountable)], ...], OneOrMany] = ()
    """Read-only, at the same path."""
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = {}


class Sources(UserInput):
    hosts: Annotated[tuple[Annotated[str, AnyCase], ...], OneOrMany] = ()
    """Where a server's jobs may take `source.git` from: `host` for HTTPS, or a whole origin."""
    size_mb: int = Field(512, gt=0, le=8192)
    """Of a checkout with its submodules, and of what is downloaded for it."""


class Ahead(Coverage):
    """A configuration that idle workers build for."""

    project: Annotated[str, AnyCase] = "llvm"
    command: Script
    """Like those of the jobs that it is to serve. It is never run."""
    build: BuildOptions = BuildOptions()


def _projects_meant(given: object) -> object:
    """`true` stands for the default project, as everywhere else that none is named."""
    with suppress(ValidationError):
        return ["llvm"] if TypeAdapter(bool).validate_python(given) else []
    return given


class Builds(UserInput):
    store: Address | None = None
    """A folder or an s3:// URL that nodes share. In the home, if absent."""
    publish: Annotated[tuple[Annotated[str, AnyCase], ...], OneOrMany, BeforeValidator(_projects_meant)] = ()
    """The projects whose builds anyone who can read the store may use."""
    published: Annotated[Address, Field(pattern=r"^https?://[^\s/]+(/\S*)?$")] | None = None
    """Another store, which is read for what this one lacks."""
    jobs: int | None = Field(None, gt=0)
    """Compilers at once. One per core, if absent."""
    ccache_gb: float = Field(40, gt=0)
    shared_ccache: Folder | None = None
    """A folder that all nodes mount, for ccache's remote storage."""
    store_gb: float = Field(100, gt=0)
    workspaces_gb: float = Field(50, gt=0)
    releases_gb: float = Field(30, gt=0)
    log_days: float = Field(90, gt=0, le=36_500)
    """How long a finished job keeps its logs."""
    failure_days: float = Field(7, ge=0, le=36_500)
    """How long other jobs take a failed build's word."""
    check_share: float = Field(0.05, ge=0, le=1)
    """Of a node's time, for holding stored builds against clean ones while it is idle."""
    ahead: Annotated[tuple[Ahead, ...], OneOrMany] = ()


class Config(UserInput):
    projects: dict[Annotated[str, AnyCase], Project] = {}
    limits: Limits = Limits()
    sandbox: Site = Site()
    sources: Sources = Sources()
    builds: Builds = Builds()
    toolkits: Annotated[tuple[Folder, ...], OneOrMany] | None = None
    """Folders of CUDA or ROCm. Those in the usual places, if absent."""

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

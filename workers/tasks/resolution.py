"""The first task of a job that goes on to a commit: its revisions, and its releases' places among them.

Bad input ends here, before any build.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from app.errors import InputError, MachineError
from app.model.builds.estimate import first_build_of
from app.model.builds.recipe import Recipe
from app.model.history import Carried, End, Ends, ReleaseTag
from app.model.mistakes import same_ends, swapped_ends
from app.model.overrules import check_overrules
from app.model.revisions import newest_matching, release_in, version_key
from app.model.spec import JobSpec, Overrule
from app.queue.outcomes import Prepared
from app.report.sentences import counted, first_build
from workers.context import TaskContext
from workers.history.carrying import require_carriable, resolve_carried
from workers.history.driver import clang_at
from workers.history.forks import releases_of_line, require_on_one_side
from workers.history.mirror import Mirror
from workers.history.revisions import is_settled, release_tags, resolve, tagged, trunk
from workers.history.source import UnreachableError
from workers.providers.catalogue import Catalogue
from workers.providers.provider import OLDEST_MAJOR
from workers.tasks.preparation import Preparation
from workers.workshop import Workshop

_MAX_BRANCHES = 200


class _Revisions(NamedTuple):
    good: End | None
    bad: End | None
    tip: str
    overrule: dict[str, Overrule]
    carried: Carried


def resolve_job(preparation: Preparation, known: Ends | None = None) -> Prepared:
    """A job that is set up again keeps the commits that it has: a branch may have moved."""
    spec, workshop, mirror = preparation.spec, preparation.workshop, preparation.workshop.mirror
    ends = known or _ends(mirror, spec, workshop.context)
    good, bad, tip = ends.good, ends.bad, ends.tip
    mirror.require([tip, *(end.commit for end in (good, bad) if end)])
    name = mirror.project.recipe or _recipe_name(mirror, (bad or good or End(commit=tip)).commit)
    recipe = preparation.recipe(name)
    workshop.context.say(
        f"good {good.commit if good else 'unknown'}, bad {bad.commit if bad else 'unknown'}, recipe {name}"
    )

    older = spec.in_time(good, bad)[0] or bad
    oldest = clang_at(mirror, older) if older and recipe.needs.offload else None
    placement, catalogue = preparation.placement(recipe, oldest), workshop.catalogue(recipe)
    offers = [] if spec.times_the_compiler else _offers(mirror, catalogue, good, bad, tip)
    setup = preparation.setup(catalogue, placement, offers, catalogue.left_out() if offers else {})
    releases = _places_of(mirror, {*setup.archives, *(version for offer in offers for version in offer)}, tip)
    newer = spec.in_time(good, bad)[1]
    releases = releases_of_line(mirror, releases, newer.commit if newer else tip)
    return Prepared(setup, ends.model_copy(update={"releases": releases}))


def _ends(mirror: Mirror, spec: JobSpec, context: TaskContext) -> Ends:
    good, bad, tip, overrule, carried = _up_to_date_revisions(mirror, spec, context)

    def on_bad_side(one: str, other: str) -> bool:
        return mirror.is_ancestor(*spec.in_time(other, one))

    check_overrules(overrule, good.commit if good else None, bad.commit if bad else None, on_bad_side)
    if bad:
        require_carriable(mirror, carried, bad.commit)
    suspects = _suspects(mirror, spec, context)
    if spec.lit and good and bad:  # such a commit may change nothing that is built, and would be tried last
        span = f"{good.commit}...{bad.commit}"
        suspects += tuple(mirror.git("rev-list", "-2", "--first-parent", span, "--", *spec.lit).split())
    floor = tagged(mirror, f"llvmorg-{OLDEST_MAJOR}-init")
    suspects = tuple(dict.fromkeys(suspects))
    return Ends(good=good, bad=bad, tip=tip, floor=floor, overrule=overrule, suspects=suspects, carried=carried)


def _up_to_date_revisions(mirror: Mirror, spec: JobSpec, context: TaskContext) -> _Revisions:
    named = (spec.good, spec.bad, *spec.overrule, *spec.suspects, *spec.build.revert, *spec.build.cherry_pick)
    try:
        if mirror.project.is_local or not all(is_settled(mirror, text) for text in named):
            mirror.update()
    except UnreachableError as outage:
        with suppress(InputError):  # what is missing may be upstream
            if mirror.path.exists():
                revisions = _revisions(mirror, spec)
                context.announce(f"{outage.problem}. Going on with the copy here, whose trunk is {revisions.tip[:12]}.")
                return revisions
        raise
    try:
        return _revisions(mirror, spec)
    except InputError:
        if not mirror.is_shallow:
            raise
    mirror.deepen()
    return _revisions(mirror, spec)


def _revisions(mirror: Mirror, spec: JobSpec) -> _Revisions:
    good, bad = (
        resolve_field(mirror, text, end) if text else None for end, text in (("good", spec.good), ("bad", spec.bad))
    )
    tip = trunk(mirror)
    if good and bad:
        mirror.require_history(f"{good.commit}...{bad.commit}")
    elif not spec.only:  # the search for the other end may go anywhere
        mirror.require_history(tip, *(end.commit for end in (good, bad) if end))
    _check_order(mirror, spec, good, bad, tip)
    overrule = {resolve_field(mirror, text, "overrule").commit: verdict for text, verdict in spec.overrule.items()}
    return _Revisions(good, bad, tip, overrule, resolve_carried(mirror, spec.build))


def resolve_field(mirror: Mirror, text: str, field: str) -> End:
    try:
        return resolve(mirror, text)
    except InputError as error:
        raise InputError(str(error), field) from None


def _suspects(mirror: Mirror, spec: JobSpec, context: TaskContext) -> tuple[str, ...]:
    """They are only hints, so one that cannot be found does not stop the job."""
    commits = []
    for text in spec.suspects:
        try:
            commits.append(resolve(mirror, text).commit)
        except InputError as error:
            context.say(f"Going on without the suspect {text}: {error}")
    return tuple(dict.fromkeys(commits))


def releases_to_build(workshop: Workshop, recipe: Recipe, asked: Sequence[str]) -> tuple[ReleaseTag, ...]:
    """Says which of them are not stored yet, and what that will cost."""
    tags, built = _newest_releases(workshop.mirror, asked), workshop.catalogue(recipe).built
    if missing := [tag.version for tag in reversed(tags) if tag.version not in built]:
        line = f"{counted(len(missing), 'release')} to build with assertions: {', '.join(missing)}."
        cost = first_build_of(recipe, None)
        workshop.context.announce(f"{line} {first_build(cost)}" if cost else line)
    return tags


def _newest_releases(mirror: Mirror, asked: Sequence[str]) -> tuple[ReleaseTag, ...]:
    """Of each version that is asked for, or else of each major that Culprit can build. Oldest first."""
    tags, versions = [*release_tags(mirror)], set[str]()
    for text in asked or {str(major) for tag in tags if (major := version_key(tag)[0]) >= OLDEST_MAJOR}:
        if not (version := newest_matching(release_in(text) or "0", tags)):
            raise InputError(f"The repository has no tag for release {text}; check it.", "versions")
        versions.add(version)
    return _places_of(mirror, versions, trunk(mirror))


def offered_names(mirror: Mirror) -> list[str]:
    """Releases, newest first, and branches: what a form can suggest."""
    branches = [ref.removeprefix("refs/heads/") for ref in mirror.refs if ref.startswith("refs/heads/")]
    return [*sorted(release_tags(mirror), key=version_key, reverse=True), *branches[:_MAX_BRANCHES]]


def _recipe_name(mirror: Mirror, commit: str) -> Literal["llvm", "cmake"]:
    found = mirror.git("ls-tree", "--name-only", commit, "llvm/CMakeLists.txt", "CMakeLists.txt")
    if not found:
        raise InputError(
            f"{commit[:12]} has no CMakeLists.txt or llvm/CMakeLists.txt; Culprit builds only CMake projects."
        )
    return "llvm" if "llvm/" in found else "cmake"


def _check_order(mirror: Mirror, spec: JobSpec, good: End | None, bad: End | None, tip: str) -> None:
    if good and bad and good.commit == bad.commit:
        raise same_ends(good.commit[:12])
    older, newer = spec.in_time(good, bad)
    if older is None:
        return
    if newer is None:
        if older.commit == tip and not spec.seeks_fix:  # a fix is then simply not there yet
            raise InputError(f"Nothing is newer than {tip[:12]}, which is trunk; give an older revision.", "good")
        return
    if older.release and newer.release:
        swapped = version_key(older.release) > version_key(newer.release)
    else:
        swapped = mirror.is_ancestor(newer.commit, older.commit)
    require_on_one_side(mirror, older, newer, tip, spec.in_time("good", "bad")[1])
    if swapped:
        raise swapped_ends(spec)


def _offers(mirror: Mirror, catalogue: Catalogue, good: End | None, bad: End | None, tip: str) -> list[tuple[str, ...]]:
    tags = release_tags(mirror)
    if not tags or (good and bad and not _spans_a_release(mirror, tags, good, bad, tip)):
        return []
    try:
        offers = [
            *catalogue.usual_offers(),
            *(catalogue.offer(end.release) for end in (good, bad) if end and end.release),
        ]
    except MachineError as error:
        catalogue.context.announce(f"{error} Going on without releases.")
        return []
    return [offer for offer in dict.fromkeys(offers) if offer and offer[0] in tags]


def _places_of(mirror: Mirror, versions: set[str], tip: str) -> tuple[ReleaseTag, ...]:
    tags = release_tags(mirror)
    forks = {v: mirror.ask("merge-base", tags[v], tip) for v in sorted(versions & tags.keys(), key=version_key)}
    return tuple(ReleaseTag(version=v, commit=tags[v], branch_point=fork) for v, fork in forks.items() if fork)


def _spans_a_release(mirror: Mirror, tags: dict[str, str], good: End, bad: End, tip: str) -> bool:
    if good.release or bad.release:
        return True
    between = set(mirror.git("rev-list", f"{good.commit}...{bad.commit}").split())
    newest_of_major = {version_key(version)[0]: tags[version] for version in sorted(tags, key=version_key)}
    return bool(between & {*tags.values(), *(mirror.ask("merge-base", tag, tip) for tag in newest_of_major.values())})

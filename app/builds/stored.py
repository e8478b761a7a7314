"""Finding stored builds."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import String, func, or_, select, type_coerce

from app.db.models import Build, Series
from app.errors import InputError
from app.jobs.service import Service
from app.model.builds.overview import Mismatch, Overview, StoredConfiguration

_STORED = Build.store.is_not(None)


def stored_builds(service: Service, commits: Sequence[str], node: str, configuration: str) -> Sequence[Build]:
    """Each is given by its start. A commit's builds include the trial reverts on it, and of it."""
    target = type_coerce(Build.target, String)
    named = {
        start: target.startswith(start, autoescape=True) | target.contains(f":{start}", autoescape=True)
        for start in commits
    }
    wanted = select(Build).where(_STORED, Build.node.startswith(node, autoescape=True))
    wanted = wanted.where(Build.configuration.startswith(configuration, autoescape=True))
    with service.db.read() as session:
        for start, is_named in named.items():
            if not session.scalar(wanted.where(is_named).limit(1)):
                raise InputError(f"No stored build of {start} matches; see `culprit builds list`.")
        return session.scalars(wanted.where(or_(*named.values())) if named else wanted).all()


def overview(service: Service) -> Overview:
    by_node = select(Build.configuration, Build.node, func.count(), func.count().filter(Build.check == "same"))
    with service.db.read() as session:
        counts = defaultdict(list)
        for configuration, *row in session.execute(by_node.where(_STORED).group_by(Build.configuration, Build.node)):
            counts[configuration].append(row)
        series = session.scalars(select(Series).order_by(Series.used_at.desc())).all()
        differing = session.scalars(select(Build).where(Build.check == "differs").order_by(Build.checked_at)).all()
    configurations = [
        StoredConfiguration(
            configuration=configuration,
            needs=needs,
            builds=sum(builds for _, builds, _ in counts[configuration]),
            checked=sum(checked for _, _, checked in counts[configuration]),
            size=sum(each.size for each in series if each.configuration == configuration),
            nodes=sorted(node for node, _, _ in counts[configuration]),
        )
        for configuration, needs in {each.configuration: each.recipe.needs for each in series}.items()
        if configuration in counts
    ]
    mismatches = [
        Mismatch(commit=build.target.key, configuration=build.configuration, node=build.node, found_at=build.checked_at)
        for build in differing
    ]
    return Overview(configurations=configurations, mismatches=mismatches)

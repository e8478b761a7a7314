"""What the stores hold, in words."""

from app.model.builds.overview import Overview
from app.report.sentences import counted


def overview_lines(overview: Overview) -> list[str]:
    lines = []
    for each in overview.configurations:
        needs = each.needs
        holds = " ".join([*needs.tools, *needs.backends, *needs.runtimes, *needs.architectures]) or "a CMake project"
        if needs.optimize:
            holds += ", optimised"
        if not needs.assertions:
            holds += ", no assertions"
        size = f"{each.size / 10**6:,.1f} MB"
        lines.append(f"{each.configuration}  {counted(each.builds, 'build')}, {each.checked} checked, {size}  {holds}")
    differing = [
        f"{found.found_at:%Y-%m-%d}: {found.commit[:12]} in {found.configuration}, built on {found.node}, "
        "differed from a clean build and was forgotten."
        for found in overview.mismatches
    ]
    return (lines or ["No build is stored."]) + differing

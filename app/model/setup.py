"""What a worker works out before a reproducer can be run."""

from app.model.builds.recipe import Recipe
from app.model.gpu.equipment import Placement
from app.model.usage import Usage
from app.model.value import Value


class Setup(Value):
    recipe: Recipe
    placement: Placement = Placement()
    offers: tuple[tuple[str, ...], ...] = ()
    """The prebuilt releases to try. Each is followed by those that may take its place if it cannot be installed."""
    left_out: dict[str, str] = {}
    """Those that nobody offers, each with the reason."""
    with_assertions: tuple[str, ...] = ()
    """Those among the offers and the archives that have them."""
    archives: tuple[str, ...] = ()
    """Further releases. Each is a large download, and is run only if the answer needs it."""
    archived_commits: tuple[str, ...] = ()
    """They may be abbreviated."""
    usage: Usage = Usage()
    """What it was worked out from, besides the job's text."""
    scouts: tuple[str, ...] | None = None
    """Releases of which one is to show what the job uses. None if its steps show that themselves."""
    is_project: bool = False

"""Every kind of criterion. The first that suits a job is the one that it gets."""

from typing import get_args

from app.criteria.by_code import ByLength
from app.criteria.by_failure import ByFailure
from app.criteria.by_number import ByNumber
from app.criteria.by_output import ByOutput
from app.criteria.by_quote import ByQuote
from app.criteria.by_reference import ByReference
from app.criteria.by_tests import ByTests
from app.criteria.criterion import Criterion

AnyCriterion = ByNumber | ByReference | ByTests | ByQuote | ByLength | ByOutput | ByFailure
KINDS: tuple[type[Criterion], ...] = get_args(AnyCriterion)

import random

from app.criteria.by_failure import ByFailure
from app.criteria.rules import Condition
from app.model.run import Run, Step
from app.planner.pass_search import Counted, Invocation, PassSearch

CRITERION = ByFailure(bad_when=(Condition(step="command", exit_codes=(1,)),))


def search(exit_code_after):
    def run_with(limits):
        number = 200 if limits is None else limits.get("only", 0)
        where = {"key": "only", "tool": "clang", "file": "a.c", "triple": "", "side": "", "links": False, "started": 0}
        run = Run(steps=(Step(name="command", exit_code=exit_code_after(number)),))
        return Counted(run, [Invocation(**where, number=number, pass_name=f"pass {number}", function="f")])

    return PassSearch(CRITERION, None, True, run_with).find()


def test_a_program_that_goes_wrong_by_chance_gives_the_first_pass_after_which_it_can():
    chance = random.Random(1).random
    found = [
        search(lambda ran: int(ran >= 150 or (ran >= 50 and chance() < 0.5))).invocation.number for _ in range(100)
    ]
    assert found.count(50) >= 90 and min(found) == 50


def test_no_pass_is_named_if_the_one_before_it_leaves_another_failure():
    assert search(lambda ran: 1 if ran >= 50 else 2).why == "unclear_before"

"""What the package exports, and what its parts may know of each other."""

import ast
from pathlib import Path

import pytest
from oracles import oracle

import csopt

SOURCE = Path(csopt.__file__).parent


def test_the_model_and_the_errors_are_exported():
    assert {"CsoptError", "DecisionModel", "RunError"} <= set(csopt.__all__)
    assert isinstance(oracle(), csopt.DecisionModel)
    assert issubclass(csopt.RunError, Exception)


def goals():
    """The name and the class of each goal, as the source has them."""
    for path in SOURCE.glob("_decide/goals/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef) and "Goal" in map(ast.unparse, node.bases):
                yield node.name
                for line in node.body:
                    if isinstance(line, ast.Assign) and ast.unparse(line.targets[0]) == "name":
                        yield ast.unparse(line.value)


def questions(source, names):
    """The lines that compare something with one of `names`, or test for such a class."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
        elif isinstance(node, ast.MatchValue | ast.MatchClass):
            sides = list(ast.iter_child_nodes(node))
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
            sides = node.args[1:]
        else:
            continue
        if names & {ast.unparse(one) for side in sides for one in getattr(side, "elts", [side])}:
            yield node.lineno


@pytest.mark.parametrize(
    "line", ["task == 'fmeasure'", "name in ('cost', 'x')", "isinstance(goal, LeastCost)"]
)
def test_a_question_about_the_goal_is_seen(line):
    assert list(questions(line, set(goals()))) == [1]


def test_no_module_outside_the_goals_asks_which_goal_it_is():
    names = set(goals())
    asking = [
        f"{path.relative_to(SOURCE)}:{line}"
        for path in SOURCE.rglob("*.py")
        if path.parent.name != "goals"
        for line in questions(path.read_text(encoding="utf-8"), names)
    ]
    assert asking == []

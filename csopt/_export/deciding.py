"""The rest of a prediction's graph: from probabilities to the costs that rank the decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from csopt._data.costs.costs import term_of
from csopt._data.table.formula import CostFormula, Term, evaluate
from csopt._decide.exploring import draws_of, first_least, propensities, second_choices
from csopt._decide.policy import Policy
from csopt._export.cells import Checked
from csopt._export.columns import Reader
from csopt._graph.nodes import Dense, Node, apply, concat


@dataclass(frozen=True)
class Program:
    ranked: Node
    """The first decision with the least of these is taken, unless a capacity turns the row away."""
    ranking_costs: Node
    """Before the limits."""
    expected_costs: Node
    proba: Node
    policy: Policy
    propensity: Node | None = None
    score: Node | None = None
    texts: Mapping[str, tuple[Node, Sequence[str]]] = field(default_factory=dict)
    """Further outputs by name. Each is a position, and the texts among which it counts."""


def program_of(
    proba: Node, policy: Policy, reader: Reader, expectations: Mapping[tuple[int, str], Node]
) -> Program:
    table, shown = policy.table, policy.fitted_limits.rebalanced(proba)

    @cache
    def cost(true: int, cell: Any) -> Any:
        if not isinstance(cell, str):
            return float(cell)
        given = {part: expectations[true, CostFormula.of(part)] for part in table.parts(cell)}
        return _amount(term_of(cell), reader, given)

    def weighed(cells: Any) -> Node:
        costs = [[cost(true, cell) for cell in row] for true, row in enumerate(cells)]
        fixed = [[0.0 if isinstance(each, Node) else each for each in row] for row in costs]
        expected = Dense(shown, np.array(fixed, dtype=float))
        sums = [expected[:, [made]] for made in range(expected.width)]
        for true, made in np.ndindex(len(costs), len(sums)):
            if isinstance(costs[true][made], Node):
                sums[made] += shown[:, [true]] * costs[true][made]
        return concat(sums) if table.varies else expected

    expected = weighed(table.cells)
    ranking_costs = expected if policy.decides_by is None else weighed(policy.decides_by)
    ranked = policy.fitted_limits.ranked(policy.settings, proba, ranking_costs)
    return Program(ranked, ranking_costs, expected, shown, policy)


def exploring(program: Program, proba: Node, values: Node) -> Program:
    """With some rows turned by chance. `values` are the rows' typed columns."""
    policy, ranked = program.policy, program.ranked
    taken, draws = first_least(ranked), draws_of(values, policy.settings.seed)
    others, chance = second_choices(policy.settings, policy.fitted_limits, proba, ranked, taken)
    turned = apply("where", draws < chance, others, ranked)
    return replace(program, ranked=turned, propensity=propensities(draws, chance))


def _amount(term: Term, reader: Reader, given: Mapping[Term, Node]) -> Any:
    """`given` are the values of the parts that are known only afterwards."""
    readers: dict[str, Any] = {"column": reader.amount, "is": reader.equals}

    def known(part: Term) -> Node | None:
        return given.get(part) or (readers[part.op](*part.args) if part.op in readers else None)

    value, name = (
        evaluate(term, known),
        term.args[0] if term.op == "column" else CostFormula.of(term),
    )
    fault = f"the cost {name} needs a finite number in every row"
    return Checked(value, fault) if isinstance(value, Node) else float(value)

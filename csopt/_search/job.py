"""The job that the engine runs: a goal, over a search space, on folds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csopt._base.records import Candidate, TrialRecord
from csopt._decide.goals.goal import Goal
from csopt._search.folds import Folds
from csopt._search.limited_goal import GoalWithLimits
from csopt._search.plan import Plan
from csopt._search.space import GENERATED, PLAIN, SearchSpace
from csopt._search.stored_space import adopted, space_to_json
from csopt._search.study.job import TRIALS_IN_FLIGHT, Outcome, Proposal, Suggest, TrialLimits
from csopt._search.trial import CROSS_ENTROPY, CrossValidation
from csopt.protocols import Problem

PRUNING_QUANTILE = 0.5
_FEWEST_TRIALS_TO_PRUNE = 3
_FEWEST_ROWS_TO_PRUNE = 300
_LARGEST_RESERVE = 0.5
_SLOTS_PER_BRANCH = 3


@dataclass
class TuningJob:
    limited_goal: GoalWithLimits
    plan: Plan
    problem: Problem
    space: SearchSpace
    folds: Folds

    @property
    def goal(self) -> Goal:
        return self.limited_goal.goal

    def comparable(self, history: Sequence[TrialRecord]) -> list[TrialRecord]:
        """The trials that were scored under the present limits."""
        key = self.limited_goal.key
        return [record for record in history if record.scores and record.scores.limits == key]

    @property
    def timeout(self) -> float | None:
        return self.plan.search.timeout

    @property
    def blends(self) -> bool:
        return len(self.space.backends) > 1

    @property
    def refits(self) -> bool:
        """Whether the final model is trained afresh, or averages the fold models."""
        return not self.blends or self.folds.splits.partial or self.plan.chosen is not None

    def identity(self) -> dict[str, Any]:
        validation = {"folds": len(self.folds), "repeats": round(self.folds.splits.repeats)}
        given = {**self.plan.identity, "seed": self.plan.seed, **self.goal.identity(), **validation}
        if self.plan.monotone:
            given["monotone"] = self.plan.monotone
        return given

    def searched(self) -> dict[str, Any]:
        return space_to_json(self.space)

    def adopt(self, searched: Mapping[str, Any]) -> list[str]:
        self.space, changes = adopted(searched, self.space, self.plan, self.problem)
        return changes

    def learns_from(self, slot: int) -> range:
        planned = self.space.planned
        if slot >= len(planned):
            # The first draws are random. Those that follow should not be, for want of results.
            first_round = TRIALS_IN_FLIGHT if slot >= TRIALS_IN_FLIGHT else 0
            return range(max(slot + 1 - TRIALS_IN_FLIGHT, first_round))
        if self.blends and (trunk := _trunk(planned[slot])) in planned[:slot]:
            return range(planned.index(trunk), planned.index(trunk) + 1)
        return range(0)

    def propose(self, suggest: Suggest, slot: int, history: Sequence[TrialRecord]) -> Proposal:
        complete, planned = ranked(self.comparable(history)), self.space.planned
        start = planned[slot] if slot < len(planned) else self._branch(slot, complete)
        candidate = self.space.draw(
            suggest, start, GENERATED if self.space.screens(self.problem) else None
        )
        if slot >= len(planned):
            peers = [r for r in complete if r.candidate.backend == candidate.backend]
            peers *= len(peers) >= _FEWEST_TRIALS_TO_PRUNE
        else:
            # The fixed branches are many, so each goes on only while it beats its own start.
            is_branch = self.blends and candidate.loss != CROSS_ENTROPY
            peers = [r for r in complete if is_branch and r.candidate == _trunk(candidate)]
        return Proposal(candidate, self._medians(peers) if self.plan.search.prune else ())

    def evaluate(self, proposal: Proposal, limits: TrialLimits) -> Outcome:
        # One slow trial must leave time for the other starts.
        share = math.inf if self.timeout is None else self.timeout / 3
        kin = (proposal.candidate, _trunk(proposal.candidate))
        proposal = replace(proposal, planned=any(each in self.space.planned for each in kin))
        return CrossValidation(self.folds, proposal, limits, share).run(self.limited_goal)

    def reserve(self, history: Sequence[TrialRecord]) -> float:
        complete = ranked(history)
        if self.timeout is None or not complete:
            return 0.0
        leaders = {record.candidate.backend: record for record in reversed(complete)}
        refitted = list(leaders.values()) if self.refits else []
        if self.plan.baselines:
            # One with oversampling, and one plain unless the winner or fold models serve.
            plain = best_cross_entropy(history) or complete[:1]
            refitted += plain * (2 if self.refits and plain[0] not in refitted else 1)
        seconds = sum(self.refit_seconds(record) for record in refitted)
        if self.plan.abilities(complete[0].candidate.backend).size_param and not self.blends:
            seconds += complete[0].seconds
        # The first trial of a feature step paid for fitting it, and a refit will pay again.
        paid = {record.candidate.features: record for record in reversed(history)}
        steps = {record.candidate.features for record in refitted} - {PLAIN}
        seconds += sum(min(self.refit_seconds(paid[s]), self.folds.step_seconds) for s in steps)
        return min(0.02 * self.timeout + seconds, _LARGEST_RESERVE * self.timeout)

    def refit_seconds(self, record: TrialRecord) -> float:
        trained = sum(len(train) for train, _ in self.folds.splits.pairs)
        return 1.2 * record.seconds * len(self.folds.data) / trained

    def _branch(self, slot: int, complete: Sequence[TrialRecord]) -> Candidate | None:
        """In some slots: the best fit that can be shared, with the loss's params left to draw."""
        losses = [name for name in self.space.losses if name != CROSS_ENTROPY]
        if slot % _SLOTS_PER_BRANCH or not losses:
            return None
        for trunk in (record.candidate for record in complete):
            abilities = self.plan.abilities(trunk.backend)
            if trunk.loss == CROSS_ENTROPY and abilities.shares_starts:
                return replace(trunk, loss=losses[slot // _SLOTS_PER_BRANCH % len(losses)])
        return None

    def _medians(self, peers: Sequence[TrialRecord]) -> list[float]:
        """Peers are of one backend, since a blend wants the best of each."""
        steps = [record.scored.steps for record in peers]
        seen = np.cumsum([len(valid) for _, valid in self.folds.splits.pairs])
        enough = min(_FEWEST_ROWS_TO_PRUNE, seen[-1] / 2)
        return [
            float(np.quantile(values, PRUNING_QUANTILE)) if rows >= enough else np.inf
            for rows, values in zip(seen, zip(*steps, strict=False), strict=False)
        ]


def _trunk(candidate: Candidate) -> Candidate:
    """The same settings with cross-entropy, which is how the Bregman loss begins."""
    return replace(candidate, loss=CROSS_ENTROPY, loss_params={})


def ranked(history: Sequence[TrialRecord]) -> list[TrialRecord]:
    """The complete trials, best first. A tie goes to the earlier, which is the plainer."""
    scored = [
        (record.scores.value, record.number, record)
        for record in history
        if record.state == "complete" and record.scores
    ]
    return [record for *_, record in sorted(scored, key=lambda entry: entry[:2])]


def best_cross_entropy(history: Sequence[TrialRecord]) -> list[TrialRecord]:
    """The best trial with cross-entropy, in a list that is empty if there is none."""
    return [record for record in ranked(history) if record.candidate.loss == CROSS_ENTROPY][:1]


def shortlist(history: Sequence[TrialRecord], per_backend: int) -> list[TrialRecord]:
    """The best few trials of each backend: all the leaders first, then the runners-up."""
    places: dict[str, int] = {}
    placed = []
    for record in ranked(history):
        place = places[record.candidate.backend] = places.get(record.candidate.backend, -1) + 1
        if place < per_backend:
            placed.append((place, record))
    return [record for _, record in sorted(placed, key=lambda entry: entry[0])]

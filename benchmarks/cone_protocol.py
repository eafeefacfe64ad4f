"""The protocol of Bascol et al. (2019): its nine tasks, its splits, and fits kept on disk."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from csopt._base.math.calibration import Calibrator
from csopt._base.math.costs import zero_one
from csopt._base.math.link import softmax
from csopt._base.math.losses import Bregman, CrossEntropy
from csopt._decide.cone.fmeasure import Errors, FMeasure, decision_t, smoothed_f
from csopt._decide.cone.strategies import Auto, Dinkelbach
from csopt._decide.cone.t_search import noise_of, search_t
from csopt._features.encoder import Encoder
from csopt._learners.linear import Linear
from csopt._learners.svm import Svm
from csopt.protocols import FitRequest, Rows, Strategy

# File, positive labels (None for micro-F), and the size of the official training part.
TASKS = {
    "Adult": ("adult", [">50K"], 32_561),
    "Abalone10": ("abalone", [10], None),
    "Satimage": ("satimage", [4], 4_435),
    "IJCNN": ("ijcnn1", [1], 49_990),
    "Abalone12": ("abalone", [12], None),
    "Pageblocks": ("pageblocks", [3, 4, 5], None),
    "Yeast": ("yeast", ["ME2"], None),
    "Wine": ("wine_quality_red", [4], None),
    "Letter": ("letter", None, None),
}
SETTINGS = {
    "svm": [{"C": 2.0**power} for power in range(-6, 7)],
    "bregman": [{"l2": l2, "R": R} for l2 in (0.1, 10.0) for R in (2.0, 8.0, 64.0)],
}
LARGE = ("Adult", "IJCNN", "Letter")
# On the large tasks the penalty hardly matters, and the full grids are slow.
FEW_SETTINGS = {"svm": SETTINGS["svm"][::3], "bregman": [{"l2": 0.1, "R": 8.0}]}


class LenientFMeasure(FMeasure):
    """The micro-F of Bascol et al. (2019): only a background row can be a false positive.

    It is higher than scikit-learn's.
    """

    def _mistakes(self, labels, decisions):
        wrong = labels != decisions
        return wrong & (labels != self.background), wrong & (labels == self.background)


@dataclass(frozen=True)
class Tried:
    """One fit. `own` and `moved` are validation and test F, at its own and the best threshold."""

    errors: Errors
    own: list[float]
    moved: list[float]
    criterion: float
    """What a run judges a fit by, on the validation rows."""
    seconds: float


class Run:
    """One split of one task."""

    def __init__(self, task: str, seed: int, data: Path, cache: Path, full: bool = False) -> None:
        self.settings = FEW_SETTINGS if task in LARGE and not full else SETTINGS
        file, positive, n_official = TASKS[task]
        self.frame = pd.read_csv(data / f"{file}.csv.gz")
        target = self.frame.pop("target")
        named = target if positive is None else target.isin(positive)
        self.labels = np.unique(named, return_inverse=True)[1]
        counts = np.bincount(self.labels)
        self.measure = LenientFMeasure(1.0, len(counts), int(counts.argmax()))
        self.seed = seed
        rows = np.arange(len(target))
        rest, test = np.split(rows, [n_official]) if n_official else self._split(rows, 1 / 4)
        self.parts = (*self._split(rest, 1 / 3), test)
        self.totals = self.measure.totals(self.labels[self.parts[0]])
        self.path = cache / f"{task}-{seed}.jsonl"
        lines = self.path.read_text().splitlines(keepends=True) if self.path.exists() else []
        # A kill may have cut the last line short.
        whole = [line for line in lines if line.endswith("\n")]
        if len(whole) < len(lines):
            self.path.write_text("".join(whole))
        self.known = dict(json.loads(line) for line in whole)
        self.work: dict = {}

    def outcome(self, learner: str, strategy: Strategy) -> tuple[float, float]:
        """Test F, and fits for each setting. Training rows steer t; validation rows choose.

        `auto` searches and chooses among one setting's fits as it does in a run.
        """
        entrants: list[Tried] = []
        settings, is_auto, n_fits = self.settings[learner], isinstance(strategy, Auto), 0
        if is_auto:
            options = vars(strategy) | {"tolerance": noise_of(self.totals.positives)}
            strategy = (Auto if learner == "svm" else Dinkelbach)(**options)
        for setting in settings:
            tried: list[Tried] = []

            def fit_at(t: float, setting: dict = setting, tried: list = tried) -> Errors:
                tried.append(self.tried(learner, setting, t))
                return tried[-1].errors

            search_t(fit_at, strategy, self.totals)
            entrants += [min(tried, key=lambda fit: fit.criterion)] if is_auto else tried
            n_fits += len(tried)
        scores = [fit.moved if strategy.threshold else fit.own for fit in entrants]
        return max(scores, key=lambda pair: pair[0])[1], n_fits / len(settings)

    def tried(self, learner: str, setting: dict, t: float) -> Tried:
        key = f"{learner} {setting} {t!r}"
        if key not in self.known:
            self.known[key] = self.fit(learner, setting, t)
            with self.path.open("a") as file:
                file.write(json.dumps([key, self.known[key]]) + "\n")
        (fn, fp, others, cuts), *rest = self.known[key]
        return Tried(Errors(fn, fp, np.array(others), np.array(cuts)), *rest)

    def fit(self, learner: str, setting: dict, t: float) -> list:
        measure, labels = self.measure, [self.labels[rows] for rows in self.parts]
        started = time.process_time()
        if learner == "svm":
            weights = measure.class_weights(t)[labels[0]]
            rows = Rows(self.features[0], labels[0], zero_one(measure.n_classes), weights)
            model = Svm().fit(FitRequest(rows, CrossEntropy(), {**Svm.defaults, **setting})).model
        else:
            rows = Rows(self.features[0], labels[0], measure.costs(t), cache=self.work)
            params = {**Linear.defaults, "l2": setting["l2"]}
            model = Linear().fit(FitRequest(rows, Bregman(setting["R"]), params)).model
        seconds = time.process_time() - started
        margins = [model.margins(part) for part in self.features]
        flags = [self._flags(learner, part, t) for part in margins]
        train, valid = (measure.scored_errors(labels[at], *flags[at]) for at in (0, 1))
        own, moved = (
            [
                measure.score(truth, np.where(scores > cut, picks, measure.background))
                for truth, (picks, scores) in zip(labels[1:], flags[1:], strict=True)
            ]
            for cut in (0.0, valid.best_cut(measure.totals(labels[1]))[1])
        )
        errors = [train.fn, train.fp, train.others.tolist(), train.cuts.tolist()]
        proba = Calibrator.fit(margins[1], labels[1]).proba(margins[1])
        smoothed = smoothed_f(measure, decision_t(measure, proba, None), proba, labels[1], None)
        return [errors, own, moved, 1 - smoothed, seconds]

    @cached_property
    def features(self) -> list[np.ndarray]:
        typed = self.frame.astype(
            {
                name: "float32" if pd.api.types.is_numeric_dtype(kind) else "category"
                for name, kind in self.frame.dtypes.items()
            }
        )
        train, *others = self.parts
        encoder, features = Encoder.fit_transform("scaled", typed, train, self.labels[train])
        return [features, *(encoder.transform(typed, rows) for rows in others)]

    def _flags(self, learner: str, margins: np.ndarray, t: float) -> tuple[np.ndarray, np.ndarray]:
        if learner == "bregman":
            # The paper's micro-F has its own costs, under which this is the cheapest decision.
            margins = np.log(softmax(margins) * self.measure.class_weights(t))
        return self.measure.flags_of_margins(margins)

    def _split(self, rows: np.ndarray, share: float) -> list[np.ndarray]:
        return train_test_split(
            rows, test_size=share, stratify=self.labels[rows], random_state=self.seed
        )

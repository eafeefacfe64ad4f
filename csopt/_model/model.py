"""A trained model with its costs: raw rows in, decisions out."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.math.labels import Label
from csopt._base.messages import respelling, warn
from csopt._base.notes import Notes
from csopt._base.spec import DecideSpec, ReasonsSpec
from csopt._data.history.past import Past
from csopt._data.table.frames import as_frame
from csopt._decide.policy import exploring_in_words
from csopt._model.answers import answers, with_reason_codes
from csopt._model.applying import apply, features_of, priced, without_rows
from csopt._model.codec import from_first_pickle, model_from_state, model_to_state
from csopt._model.drift import Sliced, drift
from csopt._model.explain.contributions import contributions
from csopt._model.explain.reasons import check_reasons
from csopt._model.exporting import export
from csopt._model.fitted import Fitted
from csopt._model.scorecard.printed import scorecard_of
from csopt._model.stand_in import baseline_as_model
from csopt._model.store import MODEL_FORMAT, write_state
from csopt.protocols import Array

MODEL_FILE = "model.csopt"


_ARGUMENTS = {f"decide.{key}": key for key in vars(DecideSpec())}


class DecisionModel(Fitted):
    """A trained model with its costs, as `csopt.load` and an estimator's `model_` give it.

    The attributes and methods that are documented here are public. It is not built directly.

    Attributes
    ----------
    classes : tuple
        The labels, in the order of the columns of `predict_proba`.
    decisions : tuple
        What `predict` may answer: the classes, and any further decision that the costs name.
    costs : dict
        The model's own costs, as ``{true: {decision: cost}}``.
    scorecard : dict or None
        With ``backend="scorecard"``, the table as `result.json` has it: `base`, `bins`, `rows`,
        `scale`, `cutoffs`, `totals` and `notes`.

    Examples
    --------
    >>> import csopt
    >>> X, y = [[1], [2], [3], [7], [8], [9]], ["good"] * 3 + ["bad"] * 3
    >>> model = csopt.CostSensitiveClassifier(backend="linear").fit(X, y).model_
    >>> model.predict([[0], [10]]).tolist()
    ['good', 'bad']
    """

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.pricing.classes

    @property
    def decisions(self) -> tuple[Label, ...]:
        return self.pricing.decisions

    @property
    def costs(self) -> dict[Label, dict[Label, float | str]]:
        return self.pricing.by_label()

    @property
    def scorecard(self) -> dict[str, Any] | None:
        return scorecard_of(self)

    def __repr__(self) -> str:
        return f"DecisionModel(backend={self.parts[0].backend!r}, costs={self.costs})"

    def __getstate__(self) -> dict[str, Any]:
        # The stored format outlives any change to the classes that a model is made of.
        return {"format_version": MODEL_FORMAT, "state": self._state(None)}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if "format_version" in stored:
            vars(self).update(vars(model_from_state(stored["state"], stored["format_version"])))
        else:
            vars(self).update(vars(from_first_pickle(stored)))

    def _state(self, keep_rows: bool | None) -> dict[str, Any]:
        keeps = self.keeps_rows if keep_rows is None else keep_rows
        return model_to_state(self if keeps else without_rows(self))

    def predict_proba(self, X: Any, *, history: Any = None, events: Any = None) -> Array:
        """Class probabilities, under the class balance of training.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Raw rows. Columns are matched by name, and further ones are ignored.
        history, events : default=None
            For a model that was trained with `dataset.entity`: the past, as for `features`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each of `classes`.
        """
        return self.predictor.proba(self.schema.apply_quickly(self._with_past(X, history, events)))

    def predict(self, X: Any, costs: Any = None, **settings: Any) -> Array:
        """The `decision` column of `decide`.

        Parameters
        ----------
        X, costs, **settings
            As for `decide`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.decide(X, costs, **settings | {"reasons": 0})["decision"].to_numpy()

    def decide(
        self,
        X: Any,
        costs: Any = None,
        *,
        capacity: float | None = None,
        per: Any = None,
        decision: Label | None = None,
        priors: Any = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        confidence: float | None = None,
        share: float | None = None,
        explore: float | None = None,
        seed: int | None = None,
        reasons: int | None = None,
        history: Any = None,
        events: Any = None,
    ) -> pd.DataFrame:
        """Each row's cheapest decision, within any limits.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Raw rows, with any columns that the costs name.
        costs : matrix, mapping, path or array, default=None
            In place of the model's own: `[true][decision]`, `{true: {decision: cost}}`, some of
            `fn`, `fp`, `tp` and `tn`, or an array (rows, classes, decisions).
        capacity : int, default=None
            The most rows of `X` that may get `decision`.
        per : str or array-like, default=None
            A column, or a value for each row, for each of whose values `capacity` holds.
        decision : label, default=None
            The one that a limit is about; by default the positive class.
        priors : float, mapping or "estimate", default=None
            A changed class balance.
        min_precision, min_recall : float, default=None
            A floor.
        confidence : float, default=None
            How surely the floor must hold; 0.95 unless the run said otherwise.
        share : float, default=None
            The long-run share of rows that may get `decision`.
        explore : float, default=None
            The share of rows that get their second-best decision by chance. Adds `propensity`.
        seed : int, default=None
            With a row's values, it settles whether the row is explored; 0 by default.
        reasons : int, default=None
            Adds so many main reasons, as `reason_1`, `reason_1_text` and so on. By default there
            are four if the model has reason codes, and otherwise none.
        history, events : default=None
            For a model that was trained with `dataset.entity`: the past, as for `features`.

        Returns
        -------
        DataFrame
            `decision`, `expected_cost`, and `p_LABEL` for each class, and a scorecard's `score`.
            Its `attrs` hold `notes` and, where they apply, `priors`, `price`, `worth_of_one_more`
            and `price_of_exploring`.

        Examples
        --------
        >>> import csopt
        >>> X, y = [[1], [2], [3], [7], [8], [9]], ["good"] * 3 + ["bad"] * 3
        >>> model = csopt.CostSensitiveClassifier(backend="linear", loss="cross_entropy")
        >>> model = model.fit(X, y).model_
        >>> costs = {"bad": {"good": 20}, "good": {"bad": 1}}
        >>> model.decide([[4]], costs)["decision"].tolist()
        ['bad']
        """
        limit: Any = capacity  # A whole number, or infinity to lift the run's own.
        given = DecideSpec(
            limit,
            per,
            decision,
            priors,
            min_precision,
            min_recall,
            confidence,
            share,
            explore,
            seed,
        )
        spec = self.limits.overlaid(given)
        check_reasons(self, reasons := self.reason_codes.count(reasons))
        X = self._with_past(X, history, events)
        with respelling(_ARGUMENTS):
            features = features_of(self, X, spec, as_frame=reasons > 0)
            policy, made = apply(self, X, costs, spec, features)
        prices = priced(self, policy.table, X, features) if reasons else np.empty(0)
        decided = answers(self, X, features, made, policy.table, prices, reasons)
        if isinstance(X, pd.DataFrame | pd.Series):
            decided.index = X.index
        decided.attrs["notes"] = policy.notes
        if explored := policy.settings.explore:
            decided.attrs["notes"].append(exploring_in_words(explored, made.price, len(decided)))
            decided.attrs["price_of_exploring"] = made.price
        if policy.fitted_limits.priors is not None:
            decided.attrs["priors"] = dict(
                zip(self.classes, policy.fitted_limits.priors.tolist(), strict=True)
            )
        if policy.settings.share is not None:
            decided.attrs["price"] = policy.fitted_limits.price
        if policy.settings.capacity is not None:
            worth = policy.worth.get(None, 0.0) if spec.per is None else policy.worth
            decided.attrs["worth_of_one_more"] = worth
        return decided

    def with_reasons(self, codes: Any = None, exclude: Sequence[str] | None = None) -> Self:
        """A copy that gives its reasons in your own codes and words, also when saved or exported.

        Parameters
        ----------
        codes : DataFrame or path, default=None
            A table with the columns `column`, `code` and `text`.
        exclude : list of str, default=None
            Columns that are never named as a reason.

        Returns
        -------
        DecisionModel

        Examples
        --------
        >>> import csopt, pandas as pd
        >>> X = pd.DataFrame({"debt": [1, 2, 3, 7, 8, 9]})
        >>> fitted = csopt.CostSensitiveClassifier(backend="linear").fit(X, [0, 0, 0, 1, 1, 1])
        >>> codes = pd.DataFrame({"column": ["debt"], "code": ["D1"], "text": ["Too much debt"]})
        >>> fitted.model_.with_reasons(codes).decide(X)["reason_1_code"].iloc[-1]
        'D1'
        """
        with respelling({"reasons.codes": "codes", "reasons.exclude": "exclude"}):
            model, warnings = with_reason_codes(self, ReasonsSpec(codes, exclude))
        for warning in warnings:
            warn(warning)
        return model

    def explain(
        self, X: Any, label: Label | None = None, *, history: Any = None, events: Any = None
    ) -> pd.DataFrame:
        """What each column adds to each row's log-odds.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
        label : label, default=None
            The class whose log-odds against all others are split up. Of two classes, the positive
            one by default.
        history, events : default=None
            For a model that was trained with `dataset.entity`: the past, as for `features`.

        Returns
        -------
        DataFrame
            A column for each input feature. A row's sum plus ``attrs["base"]`` is the log-odds
            of ``attrs["label"]`` under `predict_proba`.

        Examples
        --------
        >>> import csopt, pandas as pd
        >>> X = pd.DataFrame({"debt": [1, 2, 3, 7, 8, 9], "age": [30, 50, 40, 40, 50, 30]})
        >>> fitted = csopt.CostSensitiveClassifier(backend="linear").fit(X, [0, 0, 0, 1, 1, 1])
        >>> fitted.model_.explain(X).iloc[-1].idxmax()
        'debt'
        """
        return contributions(self, self._with_past(X, history, events), label)

    def features(self, X: Any, *, history: Any = None, events: Any = None) -> pd.DataFrame:
        """The rows with the summaries of their past, which then need no past to be decided.

        Parameters
        ----------
        X : DataFrame
            Rows with their entities and times.
        history : DataFrame or path
            Earlier rows, in the columns of training. For each row of `X`, only those count that
            are strictly earlier, so it may hold `X` and later rows too.
        events : dict, default=None
            A frame or a path for each table of events, by its name.

        Returns
        -------
        DataFrame
            The columns of `X`, and one for each summary.
        """
        rows, notes = as_frame(X)[0], Notes()
        if not isinstance(events, Mapping | None):
            raise CsoptError(
                'events is a dict of tables by their names, as in {"payments": frame}.'
            )
        summaries = Past(history, events or {}).summaries(rows, self.schema, notes)
        for note in notes:
            warn(note.text)
        own = rows.drop(columns=summaries.columns, errors="ignore")
        return pd.concat([own, summaries.set_axis(rows.index)], axis=1)

    def _with_past(self, X: Any, history: Any, events: Any) -> Any:
        is_given = history is not None or events is not None
        return self.features(X, history=history, events=events) if is_given else X

    def baseline(self, name: str) -> Self:
        """One of the model's baselines as a model of its own, to deploy in its place.

        Parameters
        ----------
        name : str
            A name from the result's ``baselines``, such as ``"cross_entropy"``.

        Returns
        -------
        DecisionModel
            It keeps this model's costs and ``decide`` keys.
        """
        return baseline_as_model(self, name)

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        format: str | None = None,
        dialect: str | None = None,
        table: str | None = None,
        schema: str | None = None,
        ids: Sequence[str] = (),
        columns: Sequence[str] = (),
        costs: Any = None,
        reasons: int | None = None,
        history: str | None = None,
        events: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> str | bytes:
        """Write the model, from raw columns to the decision, as a SQL query or for ONNX.

        Parameters
        ----------
        path : path, default=None
            A file to write as well.
        format : {"sql", "onnx"}, default=None
            By default "onnx" if `path` ends in `.onnx`, and "sql" otherwise.
        dialect : {"sqlite", "postgres", "duckdb"}
            Needed for SQL.
        table, schema : str
            The table or view that the query reads and, optionally, its schema.
        ids : list of str, default=()
            Columns that the query copies to its result.
        columns : list of str, default=()
            The names that the columns have there, where they differ from those of training in
            case, spaces or underscores. Others are ignored, so a whole header will do.
        reasons : int, default=None
            For a scorecard of two classes, as for `decide`.
        history, events : str and dict of str
            For SQL, the tables that hold the past, if the model uses it.
        costs, **settings
            Costs and limits in place of the model's own, as for `decide`.

        Returns
        -------
        str or bytes
            The query, or the ONNX model.

        Examples
        --------
        >>> import csopt, pandas as pd, sqlite3
        >>> X = pd.DataFrame({"debt": [1, 2, 3, 7, 8, 9]})
        >>> fitted = csopt.CostSensitiveClassifier(backend="linear").fit(X, [0, 0, 0, 1, 1, 1])
        >>> database = sqlite3.connect(":memory:")
        >>> _ = X.to_sql("loans", database)
        >>> query = fitted.model_.export(dialect="sqlite", table="loans")
        >>> pd.read_sql(query, database)["decision"].tolist()
        [0, 0, 0, 1, 1, 1]
        >>> database.close()
        """
        file = None if path is None else Path(path).expanduser()
        ids, columns = ([x] if isinstance(x, str) else list(x) for x in (ids, columns))
        spec = self.limits.overlaid(DecideSpec(**settings))
        past = Past(history, events or {})
        place = format, dialect, table, schema, ids, columns
        return export(self, file, *place, costs, spec, past, reasons)

    def monitor(
        self,
        X: Any,
        *,
        by: str | Sequence[str] = (),
        favourable: Label | None = None,
        history: Any = None,
        events: Any = None,
    ) -> dict[str, Any]:
        """Compare unlabelled rows with the training rows.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
        by : str or list of str, default=()
            Columns for whose `slices` to give the shares of decisions and the impact ratios.
        favourable : label, default=None
            The decision that those ratios are about. Of two classes, the one that suits the
            negative class by default.
        history, events : default=None
            For a model that was trained with `dataset.entity`: the past, as for `features`.

        Returns
        -------
        dict
            What ``csopt monitor`` writes: `alerts`, each with a `column` and a `text`, and the
            figures behind them in `columns`, `scores`, `decisions` and `expected_cost`.

        Examples
        --------
        >>> import csopt, pandas as pd
        >>> X = pd.DataFrame({"debt": [10, 20, 30, 40] * 50})
        >>> fitted = csopt.CostSensitiveClassifier(backend="linear").fit(X, [0, 1, 0, 0, 1] * 40)
        >>> [alert["column"] for alert in fitted.model_.monitor(X + 100)["alerts"]]
        ['debt']
        """
        sliced = Sliced([by] if isinstance(by, str) else list(by), favourable)
        return drift(self, [self._with_past(X, history, events)], Notes(), sliced)

    def save(self, path: str | os.PathLike[str], *, keep_rows: bool | None = None) -> Path:
        """Write the model, for `csopt.load` to open.

        Parameters
        ----------
        path : path
            A folder, or a file whose name ends in `.csopt`.
        keep_rows : bool, default=None
            Whether to keep each validation row's label, costs, weight and probabilities, in place
            of a summary. By default, only if the model was opened from a file that holds them.

        Returns
        -------
        Path
            The file.

        Examples
        --------
        >>> import csopt, tempfile
        >>> fitted = csopt.CostSensitiveClassifier(backend="linear").fit([[1], [9]], ["a", "b"])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     csopt.load(fitted.model_.save(folder)).classes
        ('a', 'b')
        """
        if odd := [x for x in self.classes + self.decisions if not isinstance(x, Label)]:
            raise CsoptError(
                f"The label {odd[0]!r} cannot be saved. Fit with labels that are text, numbers "
                "or truth values."
            )
        path = Path(path).expanduser()
        path = path if path.suffix == ".csopt" else path / MODEL_FILE
        write_state(path, self._state(keep_rows))
        return path

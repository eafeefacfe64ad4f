"""A run's rows with the summaries of their past."""

from dataclasses import replace
from typing import Any

import pandas as pd

from csopt._base.notes import Notes
from csopt._base.spec import RunSpec
from csopt._base.wording import counted
from csopt._data.history.past import Past
from csopt._data.history.timeline import schema_of
from csopt._data.loading.fair_split import open_again
from csopt._data.loading.run_data import RunData
from csopt._data.table.later import open_later
from csopt._data.table.summaries import OWN_ROWS, History
from csopt._features.history.choice import Chosen, choose_history, with_summaries


def with_history(
    data: RunData, spec: RunSpec, frame: Any, like: History | None = None, past: Any = None
) -> RunData:
    """`like` has the summaries of an earlier run, which then need no choosing.

    `past` holds the earlier rows, if the table itself does not.
    """
    history = data.train.schema.history
    if not (history and history.entity):
        return data
    table = frame if hasattr(frame, "columns") else open_again(spec.dataset, frame)
    chosen = choose_history(data.train, table, spec.events, spec.dataset, data.notes, like)
    if past is not None:
        summaries = Past(past, chosen.events).summaries(table, chosen.schema, data.notes)
        chosen, table = replace(chosen, values=summaries), past
    data.notes.hint(
        f"Kept {counted(chosen.values.shape[1], 'feature')} of the past. The model needs that "
        "past to decide, in --history and any --events."
    )
    train = replace(
        data.train, schema=chosen.schema, rows=with_summaries(data.train.rows, chosen.values)
    )
    later = _of_test_file(chosen, table, spec) if spec.dataset.test_path else chosen.values
    return replace(
        data,
        train=train,
        test=data.test and with_summaries(data.test, later),
        unlabelled=data.unlabelled and with_summaries(data.unlabelled, later),
        identity=data.identity | {"past": str(pd.util.hash_pandas_object(chosen.values).sum())},
    )


def _of_test_file(chosen: Chosen, table: Any, spec: RunSpec) -> pd.DataFrame:
    """Its rows have the training file behind them, and each other."""
    reading = schema_of(chosen.schema, OWN_ROWS)
    test = open_later(str(spec.dataset.test_path), reading, Notes(), spec.dataset)
    return Past([table, test], chosen.events).summaries(test, chosen.schema, Notes())

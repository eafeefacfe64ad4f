"""The codec keeps the keys that earlier releases stored."""

import pytest

from csopt._base.records import Scores
from csopt._base.states import from_state, to_state
from csopt._data.table.columns import Text
from csopt._data.table.numeric import Number, Style
from csopt._data.table.schema import Schema


def test_a_renamed_field_keeps_its_key():
    state = to_state(Scores(0.5, cut_short=True))
    assert state["hurried"] is True
    assert "cut_short" not in state
    assert from_state(Scores, state).cut_short


def test_only_a_field_with_a_default_may_be_absent():
    assert from_state(Scores, {"value": 0.5}) == Scores(0.5)
    with pytest.raises(KeyError, match="value"):
        from_state(Scores, {"steps": []})


def test_members_of_a_union_are_told_apart_and_passing_settings_are_left_out():
    schema = Schema((Number("age"), Text("town", ("a", "b"))), style=Style(stated=True))
    state = to_state(schema)
    assert [column["kind"] for column in state["features"]] == ["number", "text"]
    assert set(state["style"]) == {"decimal", "day_first", "case_sensitive"}
    assert from_state(Schema, state).features == schema.features

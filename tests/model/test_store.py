import json
import math
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from csopt import CsoptError
from csopt._model.store import read_state, write_state

LEAVES = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text('aé\0"\ud800')
    | arrays.arrays(
        arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
KEYS = st.text("a$") | st.integers() | st.sampled_from(["$array", "$float", "$pairs"])
STATES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=6
)


@pytest.fixture
def file(tmp_path):
    write_state(tmp_path / "model.csopt", {"weights": np.arange(40.0), "name": "x"})
    return tmp_path / "model.csopt"


def edit_header(file, change):
    with zipfile.ZipFile(file) as archive:
        header, packed = json.loads(archive.read("state.json")), archive.read("arrays.zst")
    change(header)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("state.json", json.dumps(header))
        archive.writestr("arrays.zst", packed)


@given(STATES)
def test_any_state_comes_back(tmp_path_factory, state):
    path = tmp_path_factory.getbasetemp() / "any.csopt"
    write_state(path, {"state": state})
    np.testing.assert_equal(read_state(path)[0], {"state": state})


def test_arrays_keep_their_type_and_a_shared_one_is_stored_once(tmp_path):
    noise = np.random.default_rng(0).random((100, 100), dtype=np.float32).T
    write_state(tmp_path / "twice", {"a": noise, "b": [noise], "limit": math.inf})
    state = read_state(tmp_path / "twice")[0]
    assert state["b"][0].dtype == np.float32
    assert state["a"].flags.writeable
    np.testing.assert_array_equal(state["a"], noise)
    assert (tmp_path / "twice").stat().st_size < 1.1 * noise.nbytes


@pytest.mark.parametrize("value", [np.array([{}]), np.array(["text"]), object()])
def test_what_would_need_a_pickle_is_refused_and_the_old_file_stays(file, value):
    with pytest.raises(TypeError, match="saved state holds"):
        write_state(file, {"value": value})
    assert read_state(file)[0]["name"] == "x"


def test_a_failed_write_leaves_the_old_file_and_no_other(file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(CsoptError, match="No space left"):
        write_state(file, {"name": "y"})
    assert read_state(file)[0]["name"] == "x"
    assert list(file.parent.iterdir()) == [file]


def test_no_cut_or_flipped_byte_is_misread(file):
    whole, state = file.read_bytes(), read_state(file)
    refusals = []
    for at in range(len(whole)):
        for broken in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            file.write_bytes(broken)
            try:
                np.testing.assert_equal(read_state(file), state)
            except CsoptError as error:
                refusals.append(str(error))
    assert len(refusals) > 1.5 * len(whole)
    assert all("damaged" in refusal for refusal in refusals)


def test_a_newer_format_asks_for_an_upgrade(file):
    edit_header(file, lambda header: header.update(format_version=99, csopt_version="7.0"))
    with pytest.raises(CsoptError, match=r"csopt 7\.0 in format 99.*Upgrade"):
        read_state(file)


@pytest.mark.parametrize(
    "change",
    [
        lambda header: header["arrays"][0].update(dtype="O"),
        lambda header: header["arrays"][0].update(shape=[10**9]),
        lambda header: header.update(array_bytes=10**15),
        lambda header: header.pop("format_version"),
    ],
)
def test_a_header_that_does_not_fit_its_arrays_is_damage(file, change):
    edit_header(file, change)
    with pytest.raises(CsoptError, match="damaged"):
        read_state(file)

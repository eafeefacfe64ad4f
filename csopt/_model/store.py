"""One versioned file for nested JSON values and numeric arrays. Reading it runs no code."""

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from csopt._base import limits
from csopt._base.errors import CsoptError
from csopt._base.files import replacing
from csopt._base.version import VERSION
from csopt.protocols import Array

MODEL_FORMAT = 3
_HEADER, _ARRAYS = "state.json", "arrays.zst"
_NUMERIC_KINDS = "biuf"
_ALIGNMENT = 64
_MOST_BYTES = 16 * 2**30
_FAULTS_OF_A_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
FAULTS_OF_A_STATE = (LookupError, ValueError, TypeError, AttributeError)


def write_state(path: Path, state: Mapping[str, Any]) -> None:
    """Replace `path` in one step. An array that appears twice is stored once."""
    packer = _Packer()
    header = {
        "format_version": MODEL_FORMAT,
        "csopt_version": VERSION,
        "state": packer.pack(state),
        "arrays": packer.index,
        "array_bytes": len(packer.buffer),
    }
    # Zstandard packs a forest several times faster than the zip format's own method.
    packed = pa.Codec("zstd", compression_level=1).compress(packer.buffer, asbytes=True)
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header), zipfile.ZIP_DEFLATED, 1)
        archive.writestr(zipfile.ZipInfo(_ARRAYS), packed)


def read_state(path: Path) -> tuple[dict[str, Any], int]:
    """The state, and the version of its format."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(
                sum(one.file_size for one in archive.infolist()), limits.most_unpacked(path)
            )
            header = json.loads(archive.read(_HEADER))
            _check_version(path, header)
            _check_size(header["array_bytes"], _most_array_bytes(path.stat().st_size))
            buffer = pa.Codec("zstd").decompress(archive.read(_ARRAYS), header["array_bytes"])
        arrays = [_view(buffer, **entry) for entry in header["arrays"]]
        return dict(_unpack(header["state"], arrays)), header["format_version"]
    except CsoptError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise CsoptError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (OSError, *_FAULTS_OF_A_ZIP, *FAULTS_OF_A_STATE) as error:
        raise damaged(path, error) from error


def damaged(path: Path, error: Exception) -> CsoptError:
    return CsoptError(
        f"{path} is damaged or is not a csopt model ({type(error).__name__}: {error}). "
        "Copy it again, or repeat the run's command with the same output to rebuild it."
    )


class _Packer:
    """Turns a state into JSON, moving each array's bytes to one buffer."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        self.index: list[dict[str, Any]] = []
        self._numbers: dict[int, int] = {}

    def pack(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"$array": self._number(value)}
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: self.pack(item) for key, item in value.items()}
            return {"$pairs": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            return [item if type(item) is str else self.pack(item) for item in value]
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"$float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        raise TypeError(f"A saved state holds JSON values and arrays, not {type(value).__name__}.")

    def _number(self, array: Array) -> int:
        if array.dtype.kind not in _NUMERIC_KINDS:
            raise TypeError(f"A saved state holds numeric arrays, not arrays of {array.dtype}.")
        if id(array) not in self._numbers:
            self._numbers[id(array)] = len(self.index)
            dtype = array.dtype.newbyteorder("<")
            self.buffer += bytes(-len(self.buffer) % _ALIGNMENT)
            self.index.append({"dtype": dtype.str, "shape": array.shape, "start": len(self.buffer)})
            self.buffer += array.astype(dtype, copy=False).tobytes()
        return self._numbers[id(array)]


def _unpack(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, list):
        return [_unpack(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return arrays[value["$array"]]
    if "$float" in value:
        return float(value["$float"])
    if "$pairs" in value:
        return dict(_unpack(value["$pairs"], arrays))
    return {key: _unpack(item, arrays) for key, item in value.items()}


def _view(buffer: Any, dtype: str, shape: list[int], start: int) -> Array:
    if np.dtype(dtype).kind not in _NUMERIC_KINDS:
        raise ValueError(f"an array has the type {dtype}")
    return np.frombuffer(buffer, dtype, math.prod(shape), start).reshape(shape)


def _check_version(path: Path, header: Mapping[str, Any]) -> None:
    if header["format_version"] > MODEL_FORMAT:
        raise CsoptError(
            f"{path} was saved by csopt {header.get('csopt_version')} in format "
            f"{header['format_version']}, which is newer than format {MODEL_FORMAT} of this "
            f"csopt {VERSION}. Upgrade csopt to load it."
        )


def _most_array_bytes(packed: int) -> int:
    # The weights of a wide sparse model are mostly zeros, and shrink a great deal.
    return min(max(2**30, limits.MOST_EXPANSION * packed), _MOST_BYTES)


def _check_size(n_bytes: int, limit: int) -> None:
    if not 0 <= n_bytes <= limit:
        raise ValueError(f"it claims {n_bytes:,} bytes, and the limit is {limit:,}")

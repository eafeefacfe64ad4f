"""Moments as clocks and offsets, and the zone in which a column tells the time."""

from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from csopt.protocols import Array

Zone: TypeAlias = int | str | None
"""Minutes east of UTC, a name such as Europe/Berlin, or None for each row's own clock."""

_MINUTE = np.timedelta64(60_000_000, "us")
# One place for each common rule of summer time.
_PLACES = (
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Halifax")),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "America/Santiago"),
)


class Moments(NamedTuple):
    clocks: Array
    """As they were written, in microseconds."""
    offsets: Array
    """In minutes; NaN where none was written."""

    @classmethod
    def of(cls, typed: pd.Series | pd.DatetimeIndex) -> Self:
        index = pd.DatetimeIndex(typed).as_unit("us")
        if index.tz is None:
            return cls(index.to_numpy(), np.full(len(index), np.nan))
        clocks = index.tz_localize(None).to_numpy()
        return cls(clocks, (clocks - index.tz_convert(None).to_numpy()) / _MINUTE)

    def zone(self) -> Zone:
        """The one zone that all the offsets are of, if there is one."""
        zoned = ~np.isnan(self.offsets) & ~np.isnat(self.clocks)
        offsets = self.offsets[zoned]
        seen = np.unique(offsets)
        if len(seen) == 1:
            return int(seen[0])
        if len(seen) != 2:
            return None
        instants = self.instants(None)[zoned]
        return next((at for at in _PLACES if (_offsets(instants, at) == offsets).all()), None)

    def local(self, zone: Zone) -> Array:
        """What a clock in the zone showed. A moment without an offset is in it already."""
        if zone is None or np.isnan(self.offsets).all():
            return self.clocks
        return _later(self.clocks, _offsets(self.instants(None), zone) - self.offsets)

    def instants(self, zone: Zone) -> Array:
        """In UTC. A moment without an offset is in the zone."""
        offsets = self.offsets
        if zone and np.isnan(offsets).any():
            roughly = _later(self.clocks, -_offsets(self.clocks, zone))
            offsets = np.where(np.isnan(offsets), _offsets(roughly, zone), offsets)
        return _later(self.clocks, -offsets)


def _offsets(instants: Array, zone: int | str) -> Array:
    if isinstance(zone, int):
        return np.full(len(instants), float(zone))
    return Moments.of(pd.DatetimeIndex(instants, tz="UTC").tz_convert(zone)).offsets


def _later(clocks: Array, minutes: Array) -> Array:
    return clocks + np.round(np.nan_to_num(minutes) * 60).astype("m8[s]")

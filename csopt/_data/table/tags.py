"""Tagged missing values, as in Stata and SAS: a NaN that says which word stood in its cell.

A word among numbers, such as `V57` or `<5`, is no quantity, and nor is a special code. As a NaN it
stays out of every order and all arithmetic, and by its tag a learner can still tell it from other
words and from a gap.
"""

import numpy as np

from csopt.protocols import Array

_NAN = np.uint32(0x7FC00000)
_PAYLOAD = np.uint32(0x003FFFFF)


def tagged(tags: Array) -> Array:
    """A float32 NaN for each tag. Words have tags from 1, and 0 is a plain gap."""
    return (np.asarray(tags, dtype=np.uint32) | _NAN).view(np.float32)


def tags_of(values: Array) -> Array:
    """The tag of each float32 value; 0 for numbers and plain gaps."""
    return np.where(np.isnan(values), values.view(np.uint32) & _PAYLOAD, 0).astype(np.int64)

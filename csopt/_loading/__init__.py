"""A table and its costs, joined into the data that a search learns from."""

from csopt._loading.files import load_data
from csopt._loading.labelled import read_labelled

__all__ = ["load_data", "read_labelled"]

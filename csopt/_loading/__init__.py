"""A table and its costs, joined into the data that a search learns from."""

from csopt._loading.asked import checked_meanings
from csopt._loading.labelled import read_labelled
from csopt._loading.run_data import RunData
from csopt._loading.training import TrainingData, note_guessed_positive

__all__ = ["RunData", "TrainingData", "checked_meanings", "note_guessed_positive", "read_labelled"]

"""The command line; the only importer of Hydra."""

from csopt._cli.api import run
from csopt._cli.main import main

__all__ = ["main", "run"]

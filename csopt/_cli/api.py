"""`csopt run` as a function."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from csopt._base import CsoptError

if TYPE_CHECKING:
    from csopt._cli.compose import Plan
    from csopt._cli.progress import TerminalProgress


def run(
    overrides: Sequence[str], *, config_dir: str | os.PathLike[str] | None = None
) -> dict[str, Any]:
    """Tune a model as `csopt run` does, without printing, and return what `result.json` holds.

    `overrides` are the command's `key=value` arguments, such as `["dataset=german"]`.
    `config_dir` is a folder of your own config groups. Bad input raises `CsoptError`.
    """
    if not isinstance(overrides, list | tuple) or not all(isinstance(o, str) for o in overrides):
        raise CsoptError('Give the overrides as a list of text, such as ["dataset=german"].')
    # Imported late, so that the command's help does not wait for Hydra.
    from csopt._cli.compose import Composer
    from csopt._cli.overrides import Override

    composer = Composer([os.fspath(config_dir)] if config_dir else [])
    return carry_out(composer.plan([Override.parse(override) for override in overrides]))


def carry_out(plan: Plan, progress: TerminalProgress | None = None) -> dict[str, Any]:
    # Imported late, so that a fault in the config is reported before the heavy libraries load.
    from csopt._workflow import run as run_spec

    return run_spec(
        plan.spec, command=plan.command, config_text=plan.config_text, progress=progress
    )

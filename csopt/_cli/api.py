"""`csopt run` as a function."""

import os
from collections.abc import Sequence
from typing import Any

from csopt._base.errors import CsoptError
from csopt._base.result import Result


def run(
    overrides: Sequence[str] = (),
    *,
    data: Any = None,
    config_dir: str | os.PathLike[str] | None = None,
) -> Result:
    """Tune a model as ``csopt run`` does. Progress goes to the logger ``csopt``.

    Parameters
    ----------
    overrides : list of str
        The command's ``key=value`` arguments, such as ``["dataset=german"]``.
    data : DataFrame, default=None
        A pandas or polars table in place of ``dataset.path``, with the label among its columns.
    config_dir : path, default=None
        A folder of your own config groups.

    Returns
    -------
    dict
        What the run's ``result.json`` holds.

    Raises
    ------
    CsoptError
        If the input is at fault.
    RunError
        If sound input could not be served, as when every trial fails.

    Examples
    --------
    >>> import csopt, tempfile
    >>> keys = ["dataset=german", "backend=linear", "search.n_trials=1", "tracking=off"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = csopt.run([*keys, f"output={folder}"])
    >>> result["test"]["n_rows"]
    250
    """
    if not isinstance(overrides, list | tuple) or not all(isinstance(o, str) for o in overrides):
        raise CsoptError('Give the overrides as a list of text, such as ["dataset=german"].')
    if data is not None and not hasattr(data, "columns"):
        raise CsoptError(
            f"data must be a DataFrame, not {type(data).__name__}. A file is named by dataset.path."
        )
    # Imported late, so that the command's help does not wait for Hydra.
    from csopt._cli.compose import Composer
    from csopt._cli.overrides import Override

    composer = Composer([os.fspath(config_dir)] if config_dir else [], has_frame=data is not None)
    return composer.plan([Override.parse(word) for word in overrides]).run(frame=data)

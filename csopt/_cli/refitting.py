"""A refit's settings: those of its parent, less what belonged to that run alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from csopt._base.errors import CsoptError, listing
from csopt._base.spec import CostsSpec
from csopt._cli.compose import Composer
from csopt._cli.overrides import Override
from csopt._cli.sources import read_settings
from csopt._evidence.results.reading import read_result
from csopt._runs.refitting import Refitting

_NOT_INHERITED = (
    *("output", "dataset.test_path", "dataset.test_from"),
    *("search.storage", "search.scheduler", "search.study", "tracking.name"),
)
# Of one file, so that others are looked at afresh.
_LAYOUT = ("header", "skip_rows", "separator", "encoding", "sheet")


def refit_of(
    parent: Path,
    files: Sequence[Path],
    overrides: Sequence[Override],
    history: str | None,
    events: Mapping[str, str],
) -> Refitting:
    """Without `files`, it is on all the rows of the parent, its test rows included."""
    result, config = read_result(parent), parent / "config.yaml"
    settings = read_settings(config)[0]
    forgotten = [*_NOT_INHERITED, *(f"dataset.{key}" for key in _LAYOUT if files)]
    changes = [*(Override(key, None) for key in forgotten), Override("dataset.test_size", "0")]
    if unknown := set(events) - set(settings.get("events") or ()):
        raise CsoptError(f"{parent} was not trained with events called {listing(sorted(unknown))}.")
    changes += [Override(f"events.{name}.path", path) for name, path in events.items()]
    spec = Composer(config_file=str(config), has_frame=True).plan([*changes, *overrides]).spec
    if spec.costs.path and not any(x.key.startswith("costs.") for x in overrides):
        # The file of costs may have moved or changed since.
        costs = result["costs"]
        rows = (dict(zip(costs["decisions"], row, strict=True)) for row in costs["matrix"])
        spec.costs = CostsSpec(matrix=dict(zip(costs["classes"], rows, strict=True)))
    if spec.reasons.codes and not any(x.key == "reasons.codes" for x in overrides):
        # So may the file of reason codes. The parent's model holds them.
        spec.reasons.codes = None
    if not files:
        own = [settings["dataset"].get(key) for key in ("path", "test_path")]
        files = [Path(file) for file in (result.get("refit") or {}).get("files", own) if file]
        if not files or not all(file.exists() for file in files):
            where = f"at {' and '.join(map(str, files))}" if files else "in a file"
            raise CsoptError(
                f"The rows of {parent} are not {where}. Name them: csopt refit RUN FILE ..."
            )
    return Refitting.of(parent, files, spec, history)

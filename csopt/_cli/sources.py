"""Where config files are looked for, and how they are read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.utils import setup_globals
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from csopt._base.errors import CsoptError
from csopt._base.files import guess_encoding
from csopt._base.registry import GROUPS, installed

BUNDLED = Path(str(files("csopt.conf")))
# Editors indent with tabs and web pages with no-break spaces; YAML takes neither.
_ODD_SPACES = re.compile(r"^[ \t\xa0]+|(?<=:)\xa0", re.MULTILINE)


def config_loader(config_dirs: Sequence[str]) -> ConfigLoader:
    """A loader of its own, since `csopt.run` may be called inside another Hydra application."""
    named = [Path(folder).expanduser().resolve() for folder in config_dirs]
    for folder in named:
        if not folder.is_dir():
            raise CsoptError(f"There is no config folder {folder}. Check --config-dir.")
    setup_globals()
    OmegaConf.register_new_resolver("csopt.data", _bundled_file, replace=True)
    SourcesRegistry.instance().register(TextSource)
    path = create_config_search_path(None)
    # ./conf may belong to another application, so it adds options but displaces none.
    for folder in dict.fromkeys([*named, BUNDLED, *_plugin_folders(), Path.cwd() / "conf"]):
        if folder.is_dir():
            path.prepend("csopt", f"{TextSource.scheme()}://{folder}", SearchPathQuery("schema"))
    return ConfigLoaderImpl(path)


def read_settings(path: Path) -> tuple[dict[str, Any], str]:
    """A YAML file's mapping, with every leaf as text, and the file's own text."""
    try:
        raw = path.read_bytes()
        text = raw.decode(guess_encoding([raw]) or "utf-8", errors="replace")
        text = _ODD_SPACES.sub(_plain_spaces, text.removeprefix("\ufeff"))
        settings = yaml.load(text, _TextLoader)
    except OSError as error:
        raise CsoptError(f"Cannot read the config {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}," if mark else ""
        raise CsoptError(
            f"The config {path}{place} is not valid YAML: {getattr(error, 'problem', error)}. "
            "Check the indentation, and quote text that starts with a sign such as > or %."
        ) from error
    if not isinstance(settings, dict | None):
        raise CsoptError(f"The config {path} must hold lines of the form `key: value`.")
    return settings or {}, text


class TextSource(FileConfigSource):
    """A folder of configs in which the labels `no` and `01` do not become False and 1."""

    @staticmethod
    def scheme() -> str:
        return "csopt"

    def load_config(self, config_path: str) -> ConfigResult:
        settings, text = read_settings(Path(self.path, self._normalize_file_name(config_path)))
        header = self._get_header_dict(text)
        if header["package"] is None and config_path.partition("/")[0] in settings:
            header["package"] = "_global_"
        config = OmegaConf.create(settings)
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is repeated", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"(~|null|)\Z"), None)
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"<<\Z"), ["<"])


def _plain_spaces(match: re.Match[str]) -> str:
    return match[0].expandtabs(4).replace("\xa0", " ")


def _bundled_file(name: str) -> str:
    return str(BUNDLED / "data" / name)


def _plugin_folders() -> list[Path]:
    """Each plugin's `conf` folder, found without running any of its code."""
    points = [point for kind in GROUPS for point in installed(kind).values()]
    folders = []
    for package in sorted({point.value.partition(":")[0].partition(".")[0] for point in points}):
        with suppress(ImportError, ValueError):
            places = getattr(find_spec(package), "submodule_search_locations", None) or []
            folders += [Path(place, "conf") for place in places]
    return folders

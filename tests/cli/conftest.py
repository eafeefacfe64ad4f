import sys
from dataclasses import dataclass

import pytest

from csopt._cli import main
from csopt._cli.compose import Composer
from csopt._cli.overrides import Override


@dataclass
class Ending:
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfd):
    """Run a command in this process."""

    def call(*arguments):
        code = main([str(argument) for argument in arguments])
        return Ending(code, *capfd.readouterr())

    return call


@pytest.fixture
def spec_of():
    def compose(*arguments, folders=(), file=None):
        return Composer(folders, file).plan([Override.parse(word) for word in arguments]).spec

    return compose


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a package `toys` of backends, for this process and its children."""
    site = tmp_path / "site"

    def write(backends, files):
        points = "".join(f"{name} = {target}\n" for name, target in backends.items())
        metadata = {
            "toys-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: toys\nVersion: 1.0\n",
            "toys-1.0.dist-info/entry_points.txt": f"[csopt.backends]\n{points}",
        }
        for name, text in (metadata | files).items():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            (site / name).write_text(text)
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", str(site))

    yield write
    sys.modules.pop("toy_plugin", None)

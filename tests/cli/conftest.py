from dataclasses import dataclass

import pytest

from csopt._cli.compose import Composer
from csopt._cli.main import main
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

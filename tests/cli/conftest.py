import sys

import pytest


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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

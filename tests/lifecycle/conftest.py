import pytest
from loan_book import command, loans, saved, train


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    return train(loans(800, 0), tmp_path_factory.mktemp("runs") / "old")


@pytest.fixture(scope="session")
def new(old):
    """Refitted after the risks have changed."""
    rows = saved(loans(800, 1, turn=0.8), old.parent / "new.csv")
    assert command("refit", old, rows, "-o", old.parent / "new") == 0
    return old.parent / "new"

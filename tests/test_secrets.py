import pytest


@pytest.fixture
def redact(cli, monkeypatch):
    """What the command shows of a fault that holds the text."""

    def shown(text):
        def fail(*_, **__):
            raise OSError(f"< {text} >")

        monkeypatch.setattr("rich.console.Console.print", fail)
        return cli("plugins").err.partition("< ")[2].rpartition(" >")[0]

    return shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql+psycopg://me:pw@db:5432/x", "postgresql+psycopg://me:***@db:5432/x"),
        ("redis://:pw@db", "redis://:***@db"),
        ("http://me:p@ss/w#rd@host/", "http://me:***@host/"),
        ("https://me@corp.org:pw@host", "https://me@corp.org:***@host"),
        ("https://t0ken@host/x", "https://***@host/x"),
        ("postgresql://db/x?password=pw&user=me", "postgresql://db/x?password=***&user=me"),
        (
            "mssql:///?odbc_connect=UID%3Dme%3BPWD%3Dpw",
            "mssql:///?odbc_connect=UID%3Dme%3BPWD%3D***",
        ),
        ('["http://a:1@b","http://c:2@d"]', '["http://a:***@b","http://c:***@d"]'),
    ],
)
def test_passwords_are_hidden(redact, text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "http://127.0.0.1:5000 is run by me@example.org",
        "postgresql://me@db:5432/x",
        "sqlite:///C:/Users/me@home/mlflow.db",
        "dataset.target=password_reset",
    ],
)
def test_other_text_is_kept(redact, text):
    assert redact(text) == text

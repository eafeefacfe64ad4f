"""Where runs go, and whether that place answers."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from csopt._base.errors import CsoptError
from csopt._base.wording import redact
from csopt._tracking import internals

UI_PORT = 5000
_SQLITE = "sqlite:///"
_DATABASE_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}


class ForeignDatabase(CsoptError):
    """The address is that of another application's database."""


@dataclass(frozen=True, repr=False)
class Address:
    uri: str

    @classmethod
    def of(cls, given: str | None, theirs: str | None) -> "Address":
        """The given store, else that of the user's MLflow, else the one that their runs share."""
        uri = str(given or theirs or "").strip()
        if not uri:
            return cls.default()
        if uri.startswith(_SQLITE) and "?" not in uri and ":memory:" not in uri:
            return cls.of_file(Path(unquote(uri.removeprefix(_SQLITE))))
        if "://" not in uri and uri.endswith((".db", ".sqlite", ".sqlite3")):
            return cls.of_file(Path(uri))
        if given and "://" not in uri and not uri.startswith(("databricks", "file:", "arn:")):
            raise CsoptError(
                f"tracking.uri={redact('://' + uri)[3:]} names neither a server nor a database. "
                "Write it like http://127.0.0.1:5000 or sqlite:///mlflow.db."
            )
        return cls(uri)

    @classmethod
    def default(cls) -> "Address":
        return cls.of_file(Path(os.environ.get("CSOPT_HOME") or "~/.csopt") / "mlflow.db")

    @classmethod
    def of_file(cls, path: Path) -> "Address":
        absolute = path.expanduser().absolute().as_posix()
        return cls(_SQLITE + absolute.replace("%", "%25").replace("?", "%3F"))

    def __str__(self) -> str:
        return redact(self.uri)

    @property
    def file(self) -> Path | None:
        """The SQLite file, if the store is one."""
        is_plain = self.uri.startswith(_SQLITE) and "?" not in self.uri
        path = Path(unquote(self.uri.removeprefix(_SQLITE)))
        return path if is_plain and path.is_absolute() else None

    @property
    def artifacts(self) -> Path:
        """A database's files. MLflow would use ./mlruns, of whoever opens the store first."""
        file = self.file
        return file.with_name(f"{file.stem}-artifacts") if file else self.default().artifacts

    @property
    def dialect(self) -> str:
        return self.uri.lower().partition(":")[0].partition("+")[0]

    @property
    def is_database(self) -> bool:
        return self.dialect in ("sqlite", *_DATABASE_PORTS)

    @property
    def is_server(self) -> bool:
        return self.dialect in ("http", "https")

    def link(self, page: str, port: int = UI_PORT) -> str:
        """A page of the UI. A database is shown by `csopt ui`, on this machine."""
        site = f"http://127.0.0.1:{port}"
        if self.is_server:
            parts = urlsplit(self.uri)
            site = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        return f"{site}/{page}"

    def check(self, seconds: float) -> None:
        """Raise unless the server answers. MLflow's own calls would retry for four minutes."""
        try:
            if self.is_server:
                internals.ask_server(self.uri, seconds)
            elif (port := _DATABASE_PORTS.get(self.dialect)) and (
                to := urlsplit(self.uri)
            ).hostname:
                socket.create_connection((to.hostname, to.port or port), seconds).close()
        except Exception as error:
            raise ConnectionError("it does not answer") from error

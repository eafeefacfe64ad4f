"""Where runs go, and whether that place answers."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from csopt._base import CsoptError, redact

UI_PORT = 5000
_SQLITE = "sqlite:///"
_DATABASE_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}


@dataclass(frozen=True, repr=False)
class Address:
    uri: str

    @classmethod
    def of(cls, given: str | None) -> "Address":
        """The given store, else MLflow's variable, else the store that a user's runs share."""
        uri = str(given or os.environ.get("MLFLOW_TRACKING_URI") or "").strip()
        if not uri:
            return cls.of_file(Path(os.environ.get("CSOPT_HOME") or "~/.csopt") / "mlflow.db")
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
    def artifacts(self) -> Path | None:
        """MLflow would use a folder under whichever working directory opens the store first."""
        return self.file and self.file.with_name(f"{self.file.stem}-artifacts")

    @property
    def is_server(self) -> bool:
        return self.uri.lower().startswith(("http://", "https://"))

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
                self._ask_server(seconds)
                return
            parts = urlsplit(self.uri)
            usual_port = _DATABASE_PORTS.get(parts.scheme.partition("+")[0])
            if usual_port and parts.hostname:
                socket.create_connection(
                    (parts.hostname, parts.port or usual_port), seconds
                ).close()
        except Exception as error:
            raise ConnectionError("it does not answer") from error

    def _ask_server(self, seconds: float) -> None:
        from mlflow.utils.credentials import get_default_host_creds
        from mlflow.utils.rest_utils import http_request

        endpoint = "/api/2.0/mlflow/experiments/get?experiment_id=0"
        server = get_default_host_creds(self.uri)
        http_request(server, endpoint, "GET", max_retries=0, timeout=seconds)

import re

from hydra.errors import CompactHydraException

_SECRET = "(?:password|passwd|pwd|secret|token|api[_-]?key)"


class SweepError(CompactHydraException):
    """Hydra shows this kind without a traceback, and exits with 1."""


def hide_passwords(text: str) -> str:
    """As csopt does, which the sweeper does not depend on; and in overrides like `db.token=`."""
    text = re.sub(r"(://[^\s:/]*:)(?:(?!://)\S)+@", r"\1***@", text)
    text = re.sub(r"(?i)(https?://)[^\s:/@]+@(?![^\s/]*@)", r"\1***@", text)
    return re.sub(rf"(?i)({_SECRET}(?:=|%3D))[^\s&'\"]+", r"\1***", text)


def shown(key: str, value: object) -> str:
    """A setting's value, unless its key says that it is a secret."""
    return "***" if re.search(f"(?i){_SECRET}$", key) else hide_passwords(str(value))


def cause(error: BaseException) -> str:
    return hide_passwords(f"{type(error).__name__}: {error}".strip())[:2000]

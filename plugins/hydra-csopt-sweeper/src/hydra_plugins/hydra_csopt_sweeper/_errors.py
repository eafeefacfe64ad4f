import re

from hydra.errors import CompactHydraException


class SweepError(CompactHydraException):
    """Hydra shows this kind without a traceback, and exits with 1."""


def hide_passwords(text: str) -> str:
    text = re.sub(r"(://[^\s:/]*:)\S+@", r"\1***@", text)
    return re.sub(r"(?i)((?:password|token|secret)=)[^\s&'\"]+", r"\1***", text)


def cause(error: BaseException) -> str:
    return hide_passwords(f"{type(error).__name__}: {error}".strip())[:2000]

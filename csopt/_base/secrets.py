"""Keep the passwords in storage and tracking URLs out of whatever csopt prints or saves."""

import re

# The last "@" of the word ends the password, since people leave "@", "/" and "#" in it unescaped.
_IN_AUTHORITY = re.compile(r"(://[^\s:/]*:)(?:(?!://)\S)+@")
_TOKEN_AS_USER = re.compile(r"(https?://)[^\s:/@]+@(?![^\s/]*@)", re.IGNORECASE)
_IN_QUERY = re.compile(
    r"((?:[?&;]|%3B)[\w.-]*?(?:password|passwd|pwd|secret|token|api_?key)(?:=|%3D))[^\s&;'\"]+",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    """Replace the password of every URL in `text` with `***`."""
    text = _IN_AUTHORITY.sub(r"\1***@", text)
    text = _TOKEN_AS_USER.sub(r"\1***@", text)
    return _IN_QUERY.sub(r"\1***", text)

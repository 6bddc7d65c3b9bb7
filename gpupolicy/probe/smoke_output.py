"""Takes what looks like a secret out of a smoke command's output. Free text allows no more."""

import re
from typing import Mapping

from .arguments import REDACTED

_SECRET_WORD = (
    r"(?:(?<!by)pass(?:word|wd|phrase|code)?|pwd?|secrets?|token|credentials?|creds?"
    r"|auth(?:orization)?|key|psk|jwt|bearer|cookie|signature|session|dsn|webhook)(?![a-z])"
)

# In each of these patterns, the first group stays and the rest of the match is replaced.

_PRIVATE_KEY = r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\Z)"
# https://host/path
_URL = r"\b([a-zA-Z][\w+]{0,15}://)\S+"
# A label and the rest of its line, or the next line: `token = x`, `"api_key": "x"`, `<password>x`
_LABELLED_VALUE = (
    "(?i)(" + _SECRET_WORD + r"""[\w.-]{0,40}\\?["'\]]{0,2}[ \t]*(?:=>|[=:>])\s*(?:[|>]-?\s+)?)"""
    r"""(?:"[^"]*"|'[^']*')?.*"""
)
# --client-secret x
_OPTION_VALUE = r"(?i)((?<![\w-])--?[\w-]{0,40}?" + _SECRET_WORD + r"[\w-]{0,40}[ \t]+)\S.*"
# the password is x
_SENTENCE = (
    r"""(?i)((?:password|passwd|passphrase|secret|token|bearer|[_ -]key|apikey)["']?,?[ \t]+)"""
    r"\S.*"
)
# Basic dXNlcjpwYXNz
_BASIC_AUTHENTICATION = r"(?i)(\bbasic )\S{8,}"
# docker login -u me -p x
_LOGIN_COMMAND = (
    r"(\b(?:login|sshpass|mysql\w*|mariadb|redis-cli|ipmitool|curl|wget)\b"
    r".{0,200}? (?:-[pPau]|--user) ?).*"
)
# me:x@host
_USER_AND_PASSWORD = r"(?<![^\s=])()[^\s=:@]+:\S*(?=@)"
# ANYTHING=x, unless the value is a number
_VARIABLE = r"(?m)(^(?:declare -x |export |\++ )?[A-Z_][A-Z0-9_]+=)(?![\d,.]{0,15}$).*"
# hf_xxxxxxxxxxxx
_TOKEN_WITH_KNOWN_PREFIX = (
    r"\b()(?:hf_|gh[opsur]_|github_pat_|glpat-|nvapi-|sk-|xox[a-z]-|hvs\.|AKIA|ASIA|AIza|eyJ)"
    r"[\w.+/=-]{12,}"
)
# Twenty characters or more, with both cases and a digit
_RANDOM_TEXT = (
    r"(?<![A-Za-z0-9+])()(?=[A-Za-z+]*\d)(?=[A-Z0-9+]*[a-z])(?=[a-z0-9+]*[A-Z])"
    r"[A-Za-z0-9+]{20,}[\w+/=-]*"
)
_LONG_HEXADECIMAL = r"\b()[0-9a-f]{32,}\b"
_LINE_OF_BASE64 = r"(?m)^()(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{60,}=*$"

_SECRET_PATTERNS = (
    _PRIVATE_KEY,
    _URL,
    _LABELLED_VALUE,
    _OPTION_VALUE,
    _SENTENCE,
    _BASIC_AUTHENTICATION,
    _LOGIN_COMMAND,
    _USER_AND_PASSWORD,
    _VARIABLE,
    _TOKEN_WITH_KNOWN_PREFIX,
    _RANDOM_TEXT,
    _LONG_HEXADECIMAL,
    _LINE_OF_BASE64,
)
_SECRETS = [re.compile(pattern) for pattern in _SECRET_PATTERNS]
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MIN_SECRET_LENGTH = 6


def without_colours(text: str) -> str:
    """Return the text without a terminal's colour codes."""
    return _COLOUR.sub("", text)


def reduce(text: str, environment: Mapping[str, str]) -> str:
    """Turn `docker login -u me -p abc` into `docker login -u REDACTED`.

    `environment` is the command's own. The value of each secret variable is removed too.
    """
    text = without_colours(text)
    for name, value in environment.items():
        if _is_secret_variable(name, value):
            text = text.replace(value, REDACTED)
    for pattern in _SECRETS:
        text = pattern.sub(r"\1" + REDACTED, text)
    return text


def _is_secret_variable(name: str, value: str) -> bool:
    if len(value) < _MIN_SECRET_LENGTH or name in ("PWD", "OLDPWD"):
        return False
    return bool(re.search(_SECRET_WORD, name, re.IGNORECASE))

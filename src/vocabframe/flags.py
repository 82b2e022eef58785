"""Messages are written with the command's flags; a caller in Python is told the keywords."""

import contextlib
import re
from collections.abc import Iterator

_SWITCHES = "by-source documents eos fill force per-line"
_NEGATED = "bos chat-template fast model"
_PLAIN = """add balance chat-template config count-field counts coverage delimiter digits eos-token
    exclude extend held-out keep-id keep-text keep-token manifest max-json-depth max-record-size
    max-token-length min-count ngrams out pad-to-multiple pad-token pattern records reserved
    revision script split stop-words top-k weights work-dir"""
_NUMBER = r"\d+(?:\.\d+)?"
_SIZE = rf"{_NUMBER} ?[kKMGT]?i?B"
# What a message may give as the value after a flag.
_VALUES = {
    "by": "FIELD",
    "drop-kind": "word|number|symbol|space|newline",
    "encoding": "cp1252",
    "format": "text|jsonl|tsv",
    "header": r"none|\d+",
    "learn-from": _SIZE,
    "max-size": r"\d+",
    "max-skipped": _NUMBER,
    "memory-limit": _SIZE,
    "on-error": "skip|replace",
    "preset": "single_characters",
    "quoting": "none|csv",
    "ray": "local",
    "scanner": "unicode|whitespace",
    "text-field": r"(?!(?:and|names|with)\b)\w+",
    "validation": _NUMBER,
}
_in_command = False


@contextlib.contextmanager
def kept() -> Iterator[None]:
    """While the command runs, on any of its threads, messages keep their flags."""
    global _in_command
    before, _in_command = _in_command, True
    try:
        yield
    finally:
        _in_command = before


def for_caller(message: str) -> str:
    if _in_command or "--" not in message:
        return message
    for name in _SWITCHES.split():
        message = re.sub(_flag(name), f"{_keyword(name)}=True", message)
    for name in _NEGATED.split():
        message = re.sub(_flag(f"no-{name}"), f"{_keyword(name)}=False", message)
    for name, value in _VALUES.items():
        message = re.sub(rf"(?:{_flag(name)} (?:{value})\b ?)+", _assignment, message)
    for name in [*_PLAIN.split(), *_VALUES]:
        message = re.sub(_flag(name), f"`{_keyword(name)}`", message)
    return message


def _flag(name: str) -> str:
    """The flag as a word of its own, so that a path or a quoted token stays as it is."""
    return rf"(?<![^\s(])--{name}(?![\w/-]|\.\w)"


def _keyword(name: str) -> str:
    return name.replace("-", "_")


def _assignment(found: re.Match[str]) -> str:
    pairs = [given.strip().partition(" ") for given in found[0].split("--")[1:]]
    values = [value if re.fullmatch(_NUMBER, value) else f'"{value}"' for _, _, value in pairs]
    value = values[0] if len(values) == 1 else f"[{', '.join(values)}]"
    return f"{_keyword(pairs[0][0])}={value}{' ' * found[0].endswith(' ')}"

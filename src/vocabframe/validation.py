"""Checks of single settings, each refusing with the setting's name and what it takes."""

import difflib
import re
from collections.abc import Collection, Iterable

from vocabframe.errors import ConfigError

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def check_whole(name: str, value: object, least: int) -> None:
    if type(value) is not int or not least <= value < 2**63:
        raise ConfigError(f"{name} is {value!r}. Give a whole number, {least} or more.")


def check_share(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= 1:
        raise ConfigError(f"{name} is {value!r}. Give a share above 0 and up to 1, such as 0.95.")
    return float(value)


def check_switch(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise ConfigError(f"{name} is {value!r}. Give true or false.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ConfigError(f"{name} is {value!r}. Choose from: {', '.join(choices)}.")


def check_texts(name: str, value: object) -> tuple[str, ...]:
    """One text or several, as a tuple."""
    texts = tuple(value) if isinstance(value, list | tuple | set | frozenset) else (value,)
    for text in texts:
        if not isinstance(text, str) or not text or re.search("[\ud800-\udfff]", text):
            raise ConfigError(f"{name} holds {text!r}. Give valid text that is not empty.")
    return tuple(map(str, texts))


def check_size(name: str, value: object) -> int:
    """Bytes from a number or from a text such as "1GB" or "256MiB"."""
    size = value if type(value) is int else 0
    if isinstance(value, str) and (found := _SIZE.fullmatch(value)):
        power = " kmgt".index((found[2] or " ").lower())
        size = int(float(found[1]) * (1024 if found[3] else 1000) ** power)
    if size < 1:
        raise ConfigError(f"{name} is {value!r}. Give a size such as 500MB or 2GiB.")
    return size


def check_known(keys: Iterable[str], known: Collection[str], where: str = "") -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            advice = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(sorted(known))}."
            raise ConfigError(f"{where}unknown key {key!r}. {advice}")

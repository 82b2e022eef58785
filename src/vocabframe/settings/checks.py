"""Checks of single settings, each refusing with the setting's name and what it takes."""

import codecs
import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from vocabframe.errors import ConfigError

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def plain(value: Any) -> Any:
    """A NumPy number as Python's, with the digits that it prints. Anything else stays."""
    if type(value).__module__ != "numpy" or value.ndim or value.dtype.kind not in "biuf":
        return value
    return float(str(value)) if value.dtype.kind == "f" else value.item()


def check_whole(name: str, value: object, least: int) -> int:
    value = plain(value)
    if type(value) is not int or not least <= value < 2**63:
        raise ConfigError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return value


def check_number(name: str, value: object, most: float = 1, *, zero: bool = True) -> float:
    """From 0 to `most`. Without `zero` it must be above 0."""
    number = value if isinstance(value, int | float) and not isinstance(value, bool) else -1
    if not 0 <= number <= most or not (number or zero):
        least = "from 0" if zero else "above 0 and up"
        raise ConfigError(f"{name} is {value!r}. Give a number {least} to {most:,}.")
    return float(number)


def check_switch(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise ConfigError(f"{name} is {value!r}. Give true or false.")
    return value


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ConfigError(f"{name} is {value!r}. Choose from: {', '.join(choices)}.")
    return value


def check_each(name: str, items: Any, types: tuple[type, ...]) -> tuple[Any, ...]:
    """One value of these types, or any iterable of them."""
    is_one = isinstance(items, str | Mapping) or not isinstance(items, Iterable)
    values = tuple(map(plain, [items] if is_one else items))
    for value in values:
        if not isinstance(value, types) or isinstance(value, bool):
            raise ConfigError(f"{name} holds {value!r}. Give values of type {types[0].__name__}.")
        if isinstance(value, str) and re.search(r"[\ud800-\udfff]", value):
            raise ConfigError(f"{name}: {value!r} is not valid Unicode. Pass it as UTF-8.")
    return values


def check_texts(name: str, value: object) -> tuple[str, ...]:
    if "" in (texts := check_each(name, value, (str,))):
        raise ConfigError(f"{name} holds ''. Give text that is not empty.")
    return tuple(map(str, texts))


def check_in_order(name: str, value: object) -> tuple[str, ...]:
    if isinstance(value, set | frozenset):
        raise ConfigError(f"{name} is a set, and its order would give the IDs. Give a list.")
    return check_texts(name, value)


def check_distinct(name: str, value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(check_texts(name, value)))


def check_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise ConfigError(f"{name} is {value!r}. Give one text.")
    return check_texts(name, value)[0]


def check_encoding(name: str, value: object) -> str:
    encoding = check_text(name, value)
    try:
        "".encode(encoding)  # refuses codecs that are not for text, such as hex
        codecs.getincrementaldecoder(encoding)("backslashreplace").decode(b"a")  # and idna
    except (LookupError, ValueError):
        raise ConfigError(
            f"{name} {value!r} is unknown. Give one such as cp1252 or shift_jis."
        ) from None
    return encoding


def check_delimiter(name: str, value: object) -> str:
    text = check_text(name, value)
    text = "\t" if text in ("\\t", "tab") else text  # a tab is hard to type in a shell
    if len(text) != 1 or text in '"\r\n':
        raise ConfigError(f"{name} is {value!r}. Give one character, such as ';', or tab.")
    return text


def check_size(name: str, value: object) -> int:
    """Bytes from a number or from a text such as "1GB" or "256MiB"."""
    size = value if type(value) is int else 0
    if isinstance(value, str) and (found := _SIZE.fullmatch(value)):
        power = " kmgt".index((found[2] or " ").lower())
        size = int(float(found[1]) * (1024 if found[3] else 1000) ** power)
    if size < 1:
        raise ConfigError(f"{name} is {value!r}. Give a size such as 500MB or 2GiB.")
    return size


def check_known(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            advice = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(sorted(known))}."
            raise ConfigError(f"unknown key {key!r}. {advice}")

"""A whole job in a --config file, whose keys are the command's own arguments."""

import argparse
import glob
import os
import re
from collections.abc import Mapping
from typing import Any

from vocabframe.errors import ConfigError
from vocabframe.settings import checks as valid
from vocabframe.settings.jobs import SETTINGS, ConfigFile, read_toml

_INPUTS = {"sources", "on", "manifest", "records", "counts"}
_RIVALS = ({"weights", "balance"}, {"quiet", "progress"})
_PATHS = {"FILE", "DIR", "SOURCE", "TOKENIZER"}  # as the help calls them
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


def read_job(
    path: str, actions: Mapping[str, argparse.Action], flags: Mapping[str, Any], *, scans: bool
) -> dict[str, Any]:
    """The file's values for the arguments that no flag overrides.

    The function of a command that `scans` reads the file's settings itself, and gets them as
    `config`: it takes all those of `build`, and `reserved` as the whole block.
    """
    table = read_toml(path)
    keys = {name: action for name, action in actions.items() if name != "config"}
    if "on" in keys:
        keys["sources"] = keys["on"]
    valid.check_known(table, [*keys, *(SETTINGS if scans else ())], f"{path}: ")
    settings = {name: table.pop(name) for name in SETTINGS if scans and name in table}
    job = {keys[name].dest: _value(path, name, value, keys[name]) for name, value in table.items()}
    if len(job) < len(table):
        raise ConfigError(f"{path}: `on` and `sources` are the same key. Keep one.")
    # Beside a tokenizer, counts do not take the corpus's place: that is still verified.
    inputs = _INPUTS - {"counts"} if "tokenizer" in keys else _INPUTS
    overridden = set(flags).union(*(names for names in (inputs, *_RIVALS) if names & set(flags)))
    job = {name: value for name, value in job.items() if name not in overridden and value != []}
    return job | {"config": ConfigFile(path, settings) if settings or not table else None}


def _value(path: str, name: str, value: Any, action: argparse.Action) -> Any:
    where = f"{path}: {name}"
    if action.nargs == 0:
        valid.check_switch(where, value)
        return value if value or action.default is not None else None
    if action.nargs in ("*", "+") or isinstance(action, argparse._AppendAction):
        values = value if isinstance(value, list) else [value]
        return [_one(path, where, each, action) for each in values]
    if name == "weights" and isinstance(value, list):
        value = ",".join(map(str, value))
    return _one(path, where, value, action)


def _one(path: str, where: str, value: Any, action: argparse.Action) -> Any:
    """A value as the flag would have given it."""
    words = set(str(action.metavar).split("|"))
    types: tuple[type, ...] = (str, int) if words & {"SIZE", "N"} else (str,)
    wanted = "one text, in quotes"
    if action.type is float:
        types, wanted = (int, float), "a number"
    elif action.type is int or (action.type and words == {"N"}):
        types, wanted = (int,), "a whole number"
    if type(value) not in types:
        raise ConfigError(f"{where} is {value!r}. Give {wanted}.")
    text = str(value)
    if words & _PATHS:
        if not text or "\0" in text:
            raise ConfigError(f"{where} is {value!r}. Give a path.")
        text = _beside(path, text, words | ({"SOURCE"} if action.dest == "sources" else set()))
    try:
        value = action.type(text) if callable(action.type) else text
    except (ValueError, argparse.ArgumentTypeError) as error:
        raise ConfigError(f"{where}: {error}.") from None
    if action.choices:
        valid.check_choice(where, value, tuple(action.choices))
    return value


def _beside(path: str, name: str, words: set[str]) -> str:
    """A path that starts at the file's folder. URLs, `-` and names on the hub stay."""
    if "://" in name or (name == "-" and "SOURCE" in words):
        return name
    folder, name = os.path.dirname(path), os.path.expanduser(name)
    joined = os.path.join(folder, name)
    if os.path.lexists(joined):
        return joined
    if "TOKENIZER" in words:
        is_remote = _HUB_NAME.fullmatch(name) and not os.path.lexists(name)
        return name if is_remote else os.path.abspath(joined)
    if "SOURCE" in words and glob.escape(name) != name:
        return os.path.join(glob.escape(folder), name)
    return joined

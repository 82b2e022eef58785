"""A command's flags and its help, both derived from the options of its job."""

import argparse
import difflib
import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from vocabframe.errors import Flag, UsageError, notify
from vocabframe.settings.base import Option
from vocabframe.settings.jobs import Job, as_paths, by_heading, help_of

_LAYOUT = partial(argparse.RawDescriptionHelpFormatter, max_help_position=28, width=100)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def flags_of(name: str, each: Option) -> list[str]:
    """The spellings of an option on the command line. An argument has none."""
    values = [None, False] if each.negatable else [False if each.default is True else None]
    spellings = [each.short, *(Flag(name, value).as_flag() for value in values)]
    return [flag for flag in spellings if flag and each.is_flag]


def options_of(job: type[Job]) -> dict[str, Option]:
    return {name: each for _, own in by_heading(job, job.flags) for name, each in own.items()}


def parse(job: type[Job], words: Sequence[str], after_dashes: Sequence[str]) -> dict[str, Any]:
    """The options that these words give."""
    options, parser = options_of(job), _Parser(usage="-", add_help=False, allow_abbrev=False)
    parser.add_argument("arguments", nargs="*")
    for name, each in options.items():
        for flag in flags_of(name, each):
            how: dict[str, Any] = {"type": each.parse, "choices": each.choices or None}
            how |= {"action": "extend", "nargs": "+"} if each.several else {"action": "append"}
            if each.metavar is None:
                how = {"action": "store_const", "const": not flag.startswith("--no-")}
            parser.add_argument(flag, dest=name, **how)
    found, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        known = [flag for name, each in options.items() for flag in flags_of(name, each)]
        raise UsageError(not_known("flag", unknown[0].partition("=")[0], known))
    values, left = dict[str, Any](), [*found.arguments, *after_dashes]
    for name, each in options.items():
        if each.is_flag and (value := getattr(found, name)) is not None:
            values[name] = _flag_value(name, each, value)
        elif left and not each.is_flag:
            values[name], left = (as_paths(left, each), []) if each.several else (left[0], left[1:])
    if left:
        raise UsageError(f"there is no place for the argument {left[0]!r}")
    return values


def _flag_value(name: str, each: Option, value: Any) -> Any:
    if each.several or each.repeats:
        return as_paths(value, each)
    if each.metavar is None:
        return value
    for earlier in value[:-1]:
        if earlier != value[-1]:
            used = f"{value[-1]!r} is used, and {earlier!r} is not"
            notify("repeated_flag", f"{Flag(name)} cannot repeat: {used}")
    return value[-1]


def not_known(what: str, word: str, known: Sequence[str]) -> str:
    begun = [each for each in known if len(word) > 3 and each.startswith(word)]
    nearest = begun or difflib.get_close_matches(word, known, 1, 0.65)
    return f"there is no {what} {word}." + (f" Did you mean {nearest[0]}?" if nearest else "")


def help_text(command: str, job: type[Job], *, is_whole: bool) -> str:
    """All the options, or for -h the common ones."""
    options, sections = options_of(job), by_heading(job, job.flags)
    needed = [usage(name, o) for name, o in options.items() if o.required or not o.is_flag]
    line = f"vocabframe {command} {' '.join(needed)} [options]"
    parser = _Parser(None, line, inspect.getdoc(job), formatter_class=_LAYOUT, add_help=False)
    if not is_whole and len(options) > 12:
        common = {name: o for name, o in options.items() if o.common or not o.is_flag}
        sections = [("common options", common)]
        parser.epilog = f"For all options: vocabframe {command} --help"
    for heading, own in sections:
        group = parser.add_argument_group(heading)
        for name, each in own.items():
            value = (each.metavar or "") + "..." * each.several
            how: dict[str, Any] = {"metavar": value} if value else {"action": "store_true"}
            help = help_of(each).replace("%", "%%")
            group.add_argument(*flags_of(name, each) or [name], help=help, **how)
    return parser.format_help().rstrip()


def usage(name: str, each: Option) -> str:
    spelled = " ".join([*flags_of(name, each), f"{each.metavar}{'...' * each.several}"])
    return spelled if each.required and each.command_default is None else f"[{spelled}]"

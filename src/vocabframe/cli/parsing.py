"""A command's flags and its help, both derived from the options of its job."""

import argparse
import difflib
import inspect
import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

from vocabframe.errors import Flag, UsageError, notify
from vocabframe.settings.base import Option
from vocabframe.settings.jobs import Job, as_paths, by_heading, help_of

_NAMES = 28  # columns of the help that the flags take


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
    values = _arguments(options, [*found.arguments, *after_dashes])
    for name, each in options.items():
        if each.is_flag and (value := getattr(found, name)) is not None:
            values[name] = _flag_value(name, each, value)
    return values


def _arguments(options: Mapping[str, Option], words: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, each in options.items():
        if words and not each.is_flag:
            values[name] = as_paths(words, each) if each.several else words[0]
            words = [] if each.several else words[1:]
    if words:
        raise UsageError(f"there is no place for the argument {words[0]!r}")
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
    options = options_of(job)
    about, _, examples = inspect.cleandoc(job.__doc__ or "").partition("\n\nexamples:")
    needed = [_usage(name, o) for name, o in options.items() if o.required or not o.is_flag]
    lines = [f"usage: vocabframe {command} {' '.join(needed)} [options]", "", about, ""]
    lines.append(f"examples:{examples}")
    sections = by_heading(job, job.flags)
    is_cut = not is_whole and len(options) > 12
    if is_cut:
        common = {name: o for name, o in options.items() if o.common or not o.is_flag}
        sections = [("common options", common)]
    for heading, own in sections:
        lines += ["", f"{heading}:", *(line for pair in own.items() for line in _entry(*pair))]
    return "\n".join(lines + ["", f"For all options: vocabframe {command} --help"] * is_cut)


def _usage(name: str, each: Option) -> str:
    spelled = _spelled(name, each)
    return spelled if each.required and each.command_default is None else f"[{spelled}]"


def _spelled(name: str, each: Option) -> str:
    value = (each.metavar or "") + "..." * each.several
    return f"{', '.join(flags_of(name, each))} {value}".strip()


def _entry(name: str, each: Option) -> Iterator[str]:
    head, width = f"  {_spelled(name, each)}", max(shutil.get_terminal_size().columns, 100)
    if len(head) + 2 > _NAMES:
        yield head
        head = ""
    rest = " " * _NAMES
    yield from textwrap.wrap(
        help_of(each), width, initial_indent=head.ljust(_NAMES), subsequent_indent=rest
    )

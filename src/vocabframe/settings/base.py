"""An option is one typed field of a `Settings` class.

    class ReadOptions(Settings):
        max_json_depth: Setting[int] = whole("of nesting in JSON", default=200)

That line gives the flag `--max-json-depth N`, the job file's key and Python's keyword
`max_json_depth`, their check and help, and the option's place in `as_json` and so in an identity.
"""

import dataclasses
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Generic,
    Literal,
    NoReturn,
    Self,
    TypeVar,
    dataclass_transform,
)

from vocabframe import stored
from vocabframe.settings import checks

FORMAT_VERSION = 1
StrPath = str | os.PathLike[str]
T = TypeVar("T")
V = TypeVar("V")


class Converted(Generic[T, V]):
    """Tells editors and type checkers that a field is given as T or None, and is read as V."""

    if TYPE_CHECKING:

        def __get__(self, instance: object, owner: object = None) -> V: ...
        def __set__(self, instance: object, value: T | None) -> None: ...


Setting = Converted[T, T]
Size = Converted[int | str, T]
Texts = Converted[str | Iterable[str], tuple[str, ...]]


@dataclass(frozen=True)
class Option:
    help: str  # without it, the option is only a key of job files and of stored settings
    metavar: str | None = None  # a switch has none
    check: Callable[[str, Any], Any] | None = None  # refuses a value, or gives its one form
    default: Any = None
    required: bool = False
    takes_none: bool = False  # None is a value here, and does not stand for the default
    no_limit: Any = None  # of a limit that has a default: the value that None stands for
    positional: bool = False  # in Python
    rivals: str | None = None  # giving one option of this name overrides a job file's others
    keys: tuple[str, ...] = ()  # its names in a job file, if they are not its own
    # What a path leads to. In a job file it starts at that file's folder. A "file" is only read.
    path: Literal["file", "place", "source", "tokenizer"] | None = None
    names: tuple[str, ...] = ()  # that are no paths, unless a file is called so

    # Of the command line alone:
    is_flag: bool = True  # or else an argument
    common: bool = False  # -h shows it
    short: str | None = None
    parse: Callable[[str], Any] = str
    choices: tuple[str, ...] = ()
    repeats: bool = False  # the flag may be given again
    several: bool = False  # and it takes several words at once
    negatable: bool = False  # a switch that has both --name and --no-name
    alone: bool = False  # with it, nothing else is required
    command_default: Any = None

    def checked(self, name: str, value: Any) -> Any:
        value = checks.plain(value)
        return value if value is None or self.check is None else self.check(name, value)


def option(help: str, metavar: str | None, check: Any = None, **more: Any) -> Any:
    """The functions below make the usual kinds. `more` are the other fields of `Option`."""
    return Option(help, metavar, check, **more)


def switch(help: str, default: bool | None = False, **more: Any) -> Any:
    return option(help, None, checks.check_switch, default=default, **more)


def whole(help: str, least: int = 1, metavar: str = "N", **more: Any) -> Any:
    return option(help, metavar, partial(checks.check_whole, least=least), parse=int, **more)


def number(help: str, most: float, metavar: str = "F", *, zero: bool = True, **more: Any) -> Any:
    check = partial(checks.check_number, most=most, zero=zero)
    return option(help, metavar, check, parse=float, **more)


def share(help: str, *, zero: bool = False, **more: Any) -> Any:
    return number(help, 1, zero=zero, **more)


def size(help: str, **more: Any) -> Any:
    return option(help, "SIZE", checks.check_size, **more)


def choice(help: str, choices: tuple[str, ...], **more: Any) -> Any:
    check = partial(checks.check_choice, choices=choices)
    return option(help, "|".join(choices), check, choices=choices, **more)


def text(help: str, metavar: str, **more: Any) -> Any:
    return option(help, metavar, checks.check_text, **more)


def texts(help: str, metavar: str, check: Any = checks.check_texts, **more: Any) -> Any:
    return option(help, metavar, check, **{"default": (), "repeats": True, **more})


def argument(help: str, metavar: str, check: Any = None, **more: Any) -> Any:
    usual = {"positional": True, "is_flag": False, "required": True}
    return option(help, metavar, check, **usual | more)


@dataclass_transform(kw_only_default=True)  # told that it is frozen, mypy misreads `Converted`
class Settings:
    """A subclass is a frozen dataclass, whose options are checked as it is made."""

    heading: ClassVar[str] = "options"  # of its own options, in a command's help
    options: ClassVar[dict[str, Option]] = {}  # with those of its bases
    own: ClassVar[dict[str, Option]] = {}

    def __init_subclass__(cls, kw_only: bool = True) -> None:
        """`kw_only` is for type checkers, which cannot see `Option.positional`."""
        cls.own = {name: each for name, each in vars(cls).items() if isinstance(each, Option)}
        for name, each in cls.own.items():
            setattr(cls, name, each.checked(name, each.default))
        bases = [base for base in reversed(cls.__mro__) if issubclass(base, Settings)]
        cls.options = {name: each for base in bases for name, each in base.own.items()}
        cls._finish()

    @classmethod
    def _finish(cls) -> None:
        dataclass(frozen=True)(cls)

    def __post_init__(self) -> None:
        for name, each in self.options.items():
            value, default = getattr(self, name), getattr(type(self), name)
            if value is None and not each.takes_none:
                self._set(name, default)
            elif value is not default:
                self._set(name, each.checked(name, value))
        self._settle()

    def _settle(self) -> None:
        """Check the options against each other."""

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    @classmethod
    def pick(cls, options: Mapping[str, Any]) -> Self:
        """These settings, out of a mapping that may hold others too."""
        return cls(**{name: options[name] for name in cls.options if name in options})

    def as_json(self) -> dict[str, Any]:
        """Unset values are left out, so that adding a setting changes no identity."""
        values = given({name: getattr(self, name) for name in self.options})
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}

    def changed(self) -> dict[str, Any]:
        """As JSON, the options that are not at their default."""
        defaults = type(self)().as_json()
        return {name: v for name, v in self.as_json().items() if v != defaults.get(name)}


def replace(base: Any, **changes: Any) -> Any:
    """An option that several commands share, as one of them has it."""
    return dataclasses.replace(base, **changes)


def identity(settings: Mapping[str, Any]) -> str:
    """The SHA-256 of settings as JSON with sorted keys."""
    spelled = json.dumps(dict(settings), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(spelled.encode()).hexdigest()


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


class FrozenDict(dict[T, V]):
    """A read-only mapping that, unlike `MappingProxyType`, can be pickled."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This mapping is read-only. Make a dict() of it to change it.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return stored.pickled(FrozenDict, items=dict(self))

    def __setstate__(self, state: stored.State) -> None:
        dict.update(self, stored.current("mapping", state)["items"])

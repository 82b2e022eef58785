"""What all settings share: their JSON, and the identity that follows from it."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, NoReturn, Self, TypeVar

StrPath = str | os.PathLike[str]

FORMAT_VERSION = 1
EXPORT_FORMATS = ("huggingface", "vocab-txt", "csv", "gensim", "tiktoken")
K = TypeVar("K")
V = TypeVar("V")


def identity(settings: Mapping[str, Any]) -> str:
    """The SHA-256 of settings as JSON with sorted keys."""
    text = json.dumps(dict(settings), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@dataclass(frozen=True)
class Settings:
    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def pick(cls, options: Mapping[str, Any]) -> Self:
        """These settings, out of a mapping that may hold others too."""
        return cls(**given({name: options.get(name) for name in cls.names()}))

    def as_json(self) -> dict[str, Any]:
        """Unset values are left out, so that adding a setting changes no identity."""
        values = given(asdict(self))
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


class FrozenDict(dict[K, V]):
    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This mapping is read-only. Make a dict() of it to change it.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)

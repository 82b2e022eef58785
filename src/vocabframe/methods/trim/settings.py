"""What to keep, as the user asked for it."""

import os
import re
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from vocabframe.errors import ConfigError, Flag
from vocabframe.methods.trim.presets import check_preset
from vocabframe.settings import StrPath, given
from vocabframe.settings import checks as valid
from vocabframe.subword.locating import read_text

_LISTS: dict[str, tuple[type, ...]] = {
    "preset": (str,),
    "keep_text": (str,),
    "keep_token": (str,),
    "keep_id": (int,),
    "keep_pattern": (str,),
    "keep_file": (str, os.PathLike),
}


@dataclass(frozen=True, kw_only=True)
class SelectionConfig:
    """The settings of `select_tokens`. Each list may be given as any iterable, or as one value."""

    min_count: int = 1
    top_k: int | None = None
    coverage: float | None = None
    max_vocab_size: int | None = None
    preset: tuple[str, ...] = ()
    keep_text: tuple[str, ...] = ()
    keep_token: tuple[str, ...] = ()
    keep_id: tuple[int, ...] = ()
    keep_pattern: tuple[str, ...] = ()
    keep_file: tuple[StrPath, ...] = ()
    chat_template: bool = True
    fill: bool = False

    def __post_init__(self) -> None:
        for name, types in _LISTS.items():
            object.__setattr__(self, name, _as_tuple(name, getattr(self, name), types))
        valid.check_whole("min_count", self.min_count, 1)
        for name, limit in (("top_k", self.top_k), ("max_size", self.max_vocab_size)):
            if limit is not None:
                valid.check_whole(name, limit, 1)
        if self.coverage is not None:
            object.__setattr__(self, "coverage", valid.check_share("coverage", self.coverage))
        valid.check_switch("chat_template", self.chat_template)
        valid.check_switch("fill", self.fill)
        if self.fill and self.max_vocab_size is None:
            raise ConfigError(
                Flag("fill", True),
                " spends the room that is left under a cap. Pass ",
                Flag("max_size"),
                ".",
            )
        for preset in self.preset:
            check_preset(preset)
        for pattern in self.keep_pattern:
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise ConfigError(f"{pattern!r} is not a regular expression: {error}.") from None
        self.file_tokens  # noqa: B018 - a missing file should fail before the corpus is counted

    @cached_property
    def file_tokens(self) -> dict[str, list[str]]:
        """The lines of `keep_file` by file name. Nothing is a comment: `##ing` is a token."""
        tokens: dict[str, list[str]] = {}
        for path in map(Path, self.keep_file):
            lines = re.split(r"\r\n|\r|\n", read_text(path))
            tokens.setdefault(path.name, []).extend(line for line in lines if line)
        return tokens

    @property
    def limits_corpus(self) -> bool:
        """Whether a token may go although the corpus uses it."""
        return self.min_count > 1 or self.top_k is not None or self.coverage not in (None, 1)

    def as_json(self) -> dict[str, Any]:
        """The settings without paths, and in one order however they were given."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values |= {name: sorted(set(values[name])) for name in _LISTS if name != "keep_file"}
        values["keep_file"] = {name: sorted(set(t)) for name, t in sorted(self.file_tokens.items())}
        values["max_size"] = values.pop("max_vocab_size")
        return given(values | {"fill": self.fill or None})


def _as_tuple(name: str, items: Any, types: tuple[type, ...]) -> tuple[Any, ...]:
    if items is None:
        return ()
    values = tuple(items) if hasattr(items, "__iter__") and not isinstance(items, str) else (items,)
    for value in values:
        if not isinstance(value, types) or isinstance(value, bool):
            raise ConfigError(f"{name} holds {value!r}. Give values of type {types[0].__name__}.")
        if isinstance(value, str) and re.search(r"[\ud800-\udfff]", value):
            raise ConfigError(f"{name}: {value!r} is not valid Unicode. Pass it as UTF-8.")
    return values

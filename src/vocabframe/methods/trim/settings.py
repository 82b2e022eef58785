"""What to keep, as the user asked for it."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from vocabframe.errors import ConfigError, Flag
from vocabframe.methods.trim.presets import check_preset
from vocabframe.settings import given
from vocabframe.settings.base import but
from vocabframe.settings.resizing import Limits, Requests, TrimJob
from vocabframe.subword.locating import read_text

_SETS = [name for name, each in Requests.options.items() if each.repeats and not each.path]


class SelectionConfig(Requests, Limits):
    """The settings of `select_tokens`. Each list may be given as any iterable, or as one value."""

    max_vocab_size: int | None = but(TrimJob.options["max_size"])

    def _settle(self) -> None:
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
        values = super().as_json()
        values |= {name: sorted(set(values[name])) for name in _SETS}
        values["keep_file"] = {name: sorted(set(t)) for name, t in sorted(self.file_tokens.items())}
        values["max_size"] = values.pop("max_vocab_size", None)
        return given(values | {"fill": self.fill or None})

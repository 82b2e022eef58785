"""The reserved strings of a learned tokenizer, their roles, and its chat template."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vocabframe.errors import ConfigError, Flag, Place, notify, system_reason
from vocabframe.settings import StrPath, given
from vocabframe.settings.checks import check_texts
from vocabframe.settings.training import MarkerOptions
from vocabframe.show.text import quote
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, BYTE_TEXTS

BOS = "<bos>"
FOR_MODELS, BERTS = (BOS, "<eos>", "<pad>"), ("[CLS]", "none", "[PAD]")


@dataclass(frozen=True)
class Markers:
    reserved: tuple[str, ...] = ()  # after BOS, in the order of their IDs
    eos_token: str | None = None
    pad_token: str | None = None
    chat_template: str | None = None  # its text
    bos_token: str | None = None  # if it is not BOS; "none" for no such marker
    max_length: int | None = None

    @classmethod
    def of(cls, options: MarkerOptions, usual: Sequence[str] = (BOS, "none", "none")) -> Self:
        """`usual` are BOS, EOS and padding unless the options name others.

        A string that has a role, or that the chat template writes as `<|name|>`, is reserved too.
        """
        texts, named = options.reserved, (options.bos_token, options.eos_token, options.pad_token)
        if len(set(texts)) < len(texts):
            again = next(text for text in texts if texts.count(text) > 1)
            raise ConfigError(f"The reserved string {quote(again)} is repeated. List it once.")
        bos, *others = (text or default for text, default in zip(named, usual, strict=True))
        eos, pad = (None if text == "none" else text for text in others)
        template = "" if options.chat_template is None else _read_template(options.chat_template)
        texts += (*filter(None, (eos, pad)), *re.findall(r"<\|\w+\|>", template, re.ASCII))
        reserved = tuple(text for text in dict.fromkeys(texts) if text != bos or bos == "none")
        name = None if bos == usual[0] == BOS else bos
        markers = cls(reserved, eos, pad, template or None, name, options.max_length)
        for text in markers.texts:
            _check_spelling(text)
        for role, lacks in {"bos_token": bos == "none", "eos_token": eos is None}.items():
            if lacks and re.search(rf"\b{role}\b", template):
                notify("markers", f"the chat template uses {role}, and {Flag(role)} names none")
        return markers

    @classmethod
    def from_json(cls, config: Mapping[str, Any]) -> Self:
        reserved, *others = map(config.get, cls.__annotations__)
        return cls(check_texts("reserved", reserved or ()), *others)

    def as_json(self) -> dict[str, Any]:
        return given(vars(self) | {"reserved": list(self.reserved) or None})

    @property
    def opening(self) -> tuple[str, ...]:
        """The marker that begins a document, if there is one."""
        return () if self.bos_token == "none" else (self.bos_token or BOS,)

    @property
    def texts(self) -> tuple[str, ...]:
        return *self.opening, *self.reserved


def _check_spelling(text: str) -> None:
    if text in BYTE_TEXTS:
        raise ConfigError(f"{quote(text)} is the entry of a byte. Reserve a longer string.")
    # The ByteLevel decoder cannot tell such a string from a spelling of other bytes.
    if not text.isascii() and set(text) <= BYTE_OF_CHARACTER.keys():
        raise ConfigError(
            f"tokenizers would take the accented letters in {quote(text)} for single bytes, and "
            "decode it wrongly. Reserve a string of ASCII characters."
        )


def _read_template(path: StrPath) -> str:
    advice = f"Give {Flag('chat_template')} a Jinja file in UTF-8."
    try:
        template = Path(path).read_text(encoding="utf-8-sig")
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(f"{Place(str(path)[:200])}: {system_reason(error)}. {advice}") from error
    if "messages" not in template or "\0" in template or Path(path).suffix == ".json":
        raise ConfigError(f"{Place(path)} is no template over `messages`. {advice}")
    return template

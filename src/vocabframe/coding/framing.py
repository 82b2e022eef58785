"""The marks around each document: BOS or a tokenizer's own, and EOS."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vocabframe.codec import Codec, Encoded
from vocabframe.coding.opening import Opened
from vocabframe.errors import ConfigError
from vocabframe.validation import check_switch


@dataclass(frozen=True)
class Framing:
    codec: Codec
    opening: tuple[int, ...]
    closing: tuple[int, ...]
    eos_id: int | None  # if it was asked for
    allow_special: bool

    @classmethod
    def of(cls, opened: Opened, bos: bool, eos: bool, allow_special: bool) -> Self:
        for name, value in (("bos", bos), ("eos", eos), ("allow_special", allow_special)):
            check_switch(name, value)
        codec = opened.allowing_special if allow_special else opened.codec
        opening, closing = (codec.opening, codec.closing) if bos else ((), ())
        if not eos:
            return cls(codec, opening, closing, None, allow_special)
        if codec.eos_id is None:
            ends = " ".join(codec.texts.get(id, str(id)) for id in codec.closing)
            raise ConfigError(
                f"This tokenizer has no EOS. {how_to_name('eos')} Or leave out --eos"
                + (
                    f": it ends each document with {ends} unless --no-bos is given."
                    if ends
                    else "."
                )
            )
        if closing[-1:] != (codec.eos_id,):  # T5 and RoBERTa end a text with it anyway
            closing += (codec.eos_id,)
        return cls(codec.guarding_eos(), opening, closing, codec.eos_id, allow_special)

    def marked(self, encoded: Encoded, *, begun: bool = False, more: bool = False) -> Encoded:
        """`begun` and `more` are for a part of a document that is not its first, or its last."""
        ids, offsets = encoded
        before, after = () if begun else self.opening, () if more else self.closing
        marks = np.array(before + after, np.uint32)
        places = np.column_stack([offsets[:-1], offsets[1:]]).repeat([len(before), len(after)], 1)
        return (
            np.insert(ids, places.ravel(), np.tile(marks, len(places))),
            offsets + len(marks) * np.arange(len(offsets)),
        )


def how_to_name(role: str) -> str:
    return (
        f"Train it with --{role}-token, or give a folder whose tokenizer_config.json names "
        f"its {role}_token."
    )

"""Refuses what would make tokenizers crash, panic or run on and on. Each check raises ValueError.

The limits are far above what real files have.
"""

import base64
import os

import numpy as np
import pyarrow.compute as pc
from tokenizers import Regex, pre_tokenizers

from vocabframe.tokenizer.entries import Model
from vocabframe.tokenizer.pipeline import Pipeline

MOST_TOKEN_LENGTH = 2**13  # characters; tokenizers frees a Unigram's pieces by recursion
MOST_WORD_LENGTH = 2**31 - 1  # of WordPiece's max_input_chars_per_word
_RUNS = [f"{text * 64}{end}" for text in ("a", "A", "1", " ", "\n", "-", "a ") for end in "!a"]


def check_limits(model: Model, pipeline: Pipeline) -> None:
    if model.type == "Unigram":
        check_length(pc.max(pc.utf8_length(model.arrow)).as_py() or 0)
    if (model.max_word_length or 0) > MOST_WORD_LENGTH:
        raise ValueError(f"its max_input_chars_per_word is above {MOST_WORD_LENGTH:,}")
    for step in pipeline.normalizers:
        if step.get("type") == "Precompiled":
            check_charsmap(base64.b64decode(step["precompiled_charsmap"] or ""))


def check_length(longest: int) -> None:
    if longest > MOST_TOKEN_LENGTH:
        raise ValueError(
            f"a token has {longest:,} characters, and the limit is {MOST_TOKEN_LENGTH:,}"
        )


def check_charsmap(charsmap: bytes) -> None:
    """SentencePiece's rules: a size, a double-array trie of that size, and the replacements."""
    size = int.from_bytes(charsmap[:4], "little")
    if not size or size % 1024 or 4 + size >= len(charsmap) or charsmap[-1]:
        raise ValueError("its precompiled_charsmap is cut short, or has a wrong size")
    units, texts = np.frombuffer(charsmap, "<u4", size // 4, 4), charsmap[4 + size :]
    is_leaf = units >> 31 == 1  # any other unit has the offset of its children
    offsets = (units >> 10) << ((units & 512) >> 6)
    children = (np.arange(len(units)) ^ offsets)[~is_leaf]
    if is_leaf[0] or children.max() >= len(units):
        raise ValueError("its precompiled_charsmap points beyond its end")
    starts = units[children[units[~is_leaf] & 256 != 0]] & (2**31 - 1)
    is_text = texts.decode(errors="ignore").encode() == texts
    is_inside = is_text and starts.max(initial=0) < len(texts)
    if not is_inside or (np.frombuffer(texts, np.uint8)[starts] >> 6 == 2).any():
        raise ValueError("its precompiled_charsmap has replacements that are not UTF-8")


def check_pattern(pattern: str) -> None:
    """Tries a regex on runs of like characters, where one that backtracks gives up in a panic."""
    try:
        splitter = pre_tokenizers.Split(Regex(pattern), "isolated")
    except Exception as error:  # tokenizers raises nothing narrower
        raise ValueError(f"is no regex ({error})") from None
    with open(os.devnull, "wb") as null, open(os.dup(2), "wb") as errors:
        os.dup2(null.fileno(), 2)  # where Rust prints the panic
        try:
            for text in _RUNS:
                splitter.pre_tokenize_str(text)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # a panic is no Exception
            raise ValueError("backtracks without end on a run of like characters") from None
        finally:
            os.dup2(errors.fileno(), 2)

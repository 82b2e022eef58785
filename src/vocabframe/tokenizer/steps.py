"""The steps from which a tokenizer's normalizer, pre-tokenizer and decoder are built."""

from collections.abc import Mapping
from typing import Any

Step = Mapping[str, Any]  # outside this package it is only built, passed on and compared

NFC: Step = {"type": "NFC"}
BERT_WORDS: Step = {"type": "BertPreTokenizer"}
BYTE_FALLBACK: Step = {"type": "ByteFallback"}
FUSE: Step = {"type": "Fuse"}
JOIN_WORDPIECES: Step = {"type": "WordPiece", "prefix": "##", "cleanup": True}
STRIP_FIRST_SPACE: Step = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
EACH_DIGIT: Step = {"type": "Digits", "individual_digits": True}
AT_SPACES: Step = {"type": "CharDelimiterSplit", "delimiter": " "}


def plain(name: str) -> Step:
    """A step that has no options, such as NFKC or Lowercase."""
    return {"type": name}


def byte_level(*, use_regex: bool = False, add_prefix_space: bool = False) -> Step:
    """A pre-tokenizer or a decoder. With `use_regex` it first cuts by GPT-2's rule."""
    options = {"add_prefix_space": add_prefix_space, "trim_offsets": False, "use_regex": use_regex}
    return {"type": "ByteLevel", **options}


def split(pattern: str, behavior: str = "Isolated", *, invert: bool = False) -> Step:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}


def replace(old: str, new: str, *, regex: bool = False) -> Step:
    return {"type": "Replace", "pattern": {"Regex" if regex else "String": old}, "content": new}


def prepend(text: str) -> Step:
    return {"type": "Prepend", "prepend": text}


def metaspace(mark: str, *, starts_words: bool = False) -> Step:
    """Spells a space as `mark`. With `starts_words` it begins every word, even the first."""
    scheme = "always" if starts_words else "never"
    return {
        "type": "Metaspace",
        "replacement": mark,
        "prepend_scheme": scheme,
        "split": starts_words,
    }


def precompiled(charsmap: str) -> Step:
    """SentencePiece's rules of normalization, in base64."""
    return {"type": "Precompiled", "precompiled_charsmap": charsmap}


def bert_normalizer(
    *, lowercase: bool, strip_accents: bool | None = None, chinese: bool = True
) -> Step:
    """If `strip_accents` is None, it follows `lowercase`."""
    return {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": chinese,
        "strip_accents": strip_accents,
        "lowercase": lowercase,
    }

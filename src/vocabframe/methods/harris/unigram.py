"""The three slabs as a Unigram model of the tokenizers library."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from tokenizers import Tokenizer

from vocabframe.subword.pretokens import PATTERN
from vocabframe.subword.spelling import spell

BOS = "<bos>"
FILES = ("tokenizer.json", "tokenizer_config.json")
NAT = 1024  # costs are whole 1024ths of a nat, which floats add exactly on every machine
BYTE_COST = 16 * NAT  # of a byte that the corpus never shows as a character

_BYTE_LEVEL = {
    "type": "ByteLevel",
    **dict.fromkeys(("add_prefix_space", "trim_offsets", "use_regex"), False),
}
_SEQUENCE = 2048  # pre-tokens that go to tokenizers as one sequence
_BATCH = 1 << 16  # and in one call

Pieces = Sequence[tuple[bytes, int]]  # by ID: the bytes and their cost


def tokenizer_files(pieces: Pieces) -> dict[str, bytes]:
    """The pieces take the first IDs and BOS the last. We write the JSON, so its bytes are fixed."""
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    split = {
        "type": "Split",
        "pattern": {"Regex": PATTERN},
        "behavior": "Isolated",
        "invert": False,
    }
    first, second = (
        [{"SpecialToken": {"id": BOS, "type_id": n}}, {"Sequence": {"id": name, "type_id": n}}]
        for n, name in enumerate("AB")
    )
    tokenizer = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": len(pieces), "content": BOS, **flags, "special": True}],
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, _BYTE_LEVEL]},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": first,
            "pair": first + second,
            "special_tokens": {BOS: {"id": BOS, "ids": [len(pieces)], "tokens": [BOS]}},
        },
        "decoder": _BYTE_LEVEL,
        "model": _model(pieces),
    }
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": BOS,
        "split_special_tokens": True,  # "<bos>" in a text is text; tokenizer.json cannot say so
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
    }
    return {
        name: (json.dumps(content, ensure_ascii=False, indent=1) + "\n").encode()
        for name, content in zip(FILES, (tokenizer, settings), strict=True)
    }


def count_uses(pieces: Pieces, pretokens: Iterable[pl.DataFrame]) -> NDArray[np.uint64]:
    """How often the encoder uses each piece in a corpus with these pre-tokens (text, count)."""
    bare = {"pre_tokenizer": _BYTE_LEVEL, "model": _model(pieces)}
    tokenizer, uses = Tokenizer.from_str(json.dumps(bare)), np.zeros(len(pieces), np.uint64)
    for batch in (batch for frame in pretokens for batch in frame.iter_slices(_BATCH)):
        # Pre-tokens with one count go in together, which spares an object for each of them.
        part = pl.int_range(pl.len()) // _SEQUENCE
        sequences = batch.with_columns(part=part).group_by("count", "part").agg("text")
        encodings = tokenizer.encode_batch_fast(sequences["text"].to_list(), is_pretokenized=True)
        for count, encoding in zip(sequences["count"], encodings, strict=True):
            np.add.at(uses, encoding.ids, np.uint64(count))
    return uses


def _model(pieces: Pieces) -> dict[str, Any]:
    scored = [(spell(data), -cost / NAT) for data, cost in pieces]
    return {"type": "Unigram", "unk_id": None, "byte_fallback": False, "vocab": scored}

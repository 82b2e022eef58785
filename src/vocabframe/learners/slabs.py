"""A learned tokenizer's entries and files. We write the JSON ourselves, to fix its bytes."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from vocabframe.engine.codec import kinds_of
from vocabframe.settings import given
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.roles import declaring
from vocabframe.tokenizer.spelling import BYTE_TEXTS, shown, whole
from vocabframe.tokenizer.splits import Split

FILES = ("tokenizer.json", "tokenizer_config.json")
_BYTE_LEVEL = {
    "type": "ByteLevel",
    **dict.fromkeys(("add_prefix_space", "trim_offsets", "use_regex"), False),
}
_FALLBACK = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]}


def lay_out(pieces: pl.DataFrame, slab: str, markers: Markers) -> pl.DataFrame:
    """Ordinary entries by ID, as (bytes, count, ...), to all the entries with all their columns."""
    data = pieces["bytes"].to_list()
    decoded = pl.Series(list(map(whole, data)), dtype=pl.String)
    ordinary = pieces.with_columns(
        pl.col("bytes").bin.encode("hex"),
        text=pl.Series(list(map(shown, data))),
        kind=pl.when(decoded.is_not_null()).then(kinds_of(decoded)),
        reserved=False,
        slab=pl.when(pl.int_range(pl.len()) < 256).then(pl.lit("byte")).otherwise(pl.lit(slab)),
    )
    first = ("text", "count", "kind", "reserved", "bytes", "slab")
    return (
        pl.concat([ordinary, _reserved(markers)], how="diagonal")
        .with_columns(pl.col("^(count|weighted)$").fill_null(0))
        .select(pl.int_range(pl.len()).alias("id"), *first, pl.exclude(first))
    )


def layout_problems(entries: pl.DataFrame, slab: str, markers: Markers) -> Iterator[str]:
    """The ways in which entries break that layout. Each check may rely on those before it."""
    learned = len(entries) - 256 - len(markers.texts)
    if learned < 0 or any(entries.schema.get(name) != pl.String for name in ("bytes", "slab")):
        yield "The entries lack a slab, or their bytes."
        return
    if entries["slab"][: 256 + learned].to_list() != ["byte"] * 256 + [slab] * learned:
        yield f"The slabs are not 256 bytes, the {slab}s and BOS, in that order."
    spelled = [(text, f"{byte:02x}") for byte, text in enumerate(BYTE_TEXTS)]
    if entries.head(256).select("text", "bytes").rows() != spelled:
        yield "A byte does not stand at its own value."
    last = _reserved(markers)
    if not entries[256 + learned :].select(last.columns).equals(last) or (
        entries["reserved"].sum() != len(last)
    ):
        yield "The last entries, and the only reserved ones, are not BOS and the config's markers."


def spelled_bytes(entries: pl.DataFrame) -> int:
    """The size of the text that the entries' counts spell."""
    return int((entries["count"] * (entries["bytes"].str.len_bytes() // 2)).sum())


def _reserved(markers: Markers) -> pl.DataFrame:
    """BOS decodes to nothing, and any other marker to its spelling."""
    rows = [(text, text.encode().hex(), "reserved", True) for text in markers.reserved]
    rows[:0] = [(text, "", "bos", True) for text in markers.opening]
    return pl.DataFrame(
        rows, {"text": str, "bytes": str, "slab": str, "reserved": bool}, orient="row"
    )


def tokenizer_files(model: Mapping[str, Any], split: Split, markers: Markers) -> dict[str, bytes]:
    """The model's tokens take the first IDs, and the reserved strings the last."""
    bos = len(model["vocab"])
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    splitter = {
        "type": "Split",
        "pattern": {"Regex": split.pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    spelling = {"type": "Sequence", "pretokenizers": [splitter, _BYTE_LEVEL]}
    first, second = (
        [
            *({"SpecialToken": {"id": text, "type_id": n}} for text in markers.opening),
            {"Sequence": {"id": name, "type_id": n}},
        ]
        for n, name in enumerate("AB")
    )
    added = [
        {"id": id, "content": text, **flags, "special": True}
        for id, text in enumerate(markers.texts, bos)
    ]
    tokenizer = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": added,
        "normalizer": None,
        "pre_tokenizer": splitter if model["byte_fallback"] else spelling,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": first,
            "pair": first + second,
            "special_tokens": {
                text: {"id": text, "ids": [bos], "tokens": [text]} for text in markers.opening
            },
        },
        "decoder": _FALLBACK if model["byte_fallback"] else _BYTE_LEVEL,
        "model": model,
    }
    return {
        name: (json.dumps(content, ensure_ascii=False, indent=1) + "\n").encode()
        for name, content in zip(
            FILES, (tokenizer, settings(markers) | declaring(added)), strict=True
        )
    }


def settings(markers: Markers) -> dict[str, Any]:
    """tokenizer_config.json"""
    roles = (markers.eos_token, markers.pad_token)
    return given(
        {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "bos_token": next(iter(markers.opening), None),
            "eos_token": markers.eos_token,
            "pad_token": markers.pad_token,
            "additional_special_tokens": [t for t in markers.reserved if t not in roles] or None,
            # With BOS alone, "<bos>" in a text is text. Further markers are there to be written.
            "split_special_tokens": not (markers.reserved or any(roles) or markers.chat_template),
            "clean_up_tokenization_spaces": False,
            "model_input_names": ["input_ids", "attention_mask"],
            "chat_template": markers.chat_template,
            "model_max_length": markers.max_length,
        }
    )

"""The files of a learned tokenizer. We write the JSON ourselves, so that its bytes are fixed."""

import json
from collections.abc import Mapping
from typing import Any

from vocabframe.config import given
from vocabframe.subword.markers import BOS, Markers
from vocabframe.subword.splits import Split

FILES = ("tokenizer.json", "tokenizer_config.json")
_BYTE_LEVEL = {
    "type": "ByteLevel",
    **dict.fromkeys(("add_prefix_space", "trim_offsets", "use_regex"), False),
}
_FALLBACK = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]}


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
        [{"SpecialToken": {"id": BOS, "type_id": n}}, {"Sequence": {"id": name, "type_id": n}}]
        for n, name in enumerate("AB")
    )
    tokenizer = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": id, "content": text, **flags, "special": True}
            for id, text in enumerate(markers.texts, bos)
        ],
        "normalizer": None,
        "pre_tokenizer": splitter if model["byte_fallback"] else spelling,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": first,
            "pair": first + second,
            "special_tokens": {BOS: {"id": BOS, "ids": [bos], "tokens": [BOS]}},
        },
        "decoder": _FALLBACK if model["byte_fallback"] else _BYTE_LEVEL,
        "model": model,
    }
    return {
        name: (json.dumps(content, ensure_ascii=False, indent=1) + "\n").encode()
        for name, content in zip(FILES, (tokenizer, settings(markers)), strict=True)
    }


def settings(markers: Markers) -> dict[str, Any]:
    """tokenizer_config.json"""
    return given(
        {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "bos_token": BOS,
            "eos_token": markers.eos_token,
            "pad_token": markers.pad_token,
            # With BOS alone, "<bos>" in a text is text. Further markers are there to be written.
            "split_special_tokens": markers == Markers(),
            "clean_up_tokenization_spaces": False,
            "model_input_names": ["input_ids", "attention_mask"],
            "chat_template": markers.chat_template,
        }
    )

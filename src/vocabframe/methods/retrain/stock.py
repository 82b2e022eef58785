"""The two stock tokenizers, with markers and no other entries yet: what `retrain` starts from."""

import json
from collections.abc import Callable
from typing import Any

from vocabframe.errors import ConfigError
from vocabframe.learners import slabs
from vocabframe.settings import given
from vocabframe.show.text import quote
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import FALLBACK_BYTES
from vocabframe.tokenizer.words import MARK, word_splitter

Stock = tuple[TokenizerSpec, dict[str, Any]]  # with its tokenizer_config.json


def sentencepiece_style(markers: Markers, pattern: str) -> Stock:
    """No space is put before a text, so that every text comes back as it was."""
    texts = list(dict.fromkeys(["<unk>", *markers.texts]))
    _check(texts, lambda text: MARK in text or text in FALLBACK_BYTES)
    pieces = [[text, 0.0] for text in (*texts, *FALLBACK_BYTES)]
    unmark = {"type": "Replace", "pattern": {"String": MARK}, "content": " "}
    decoders = [unmark, {"type": "ByteFallback"}, {"type": "Fuse"}]
    spec = _tokenizer(
        texts,
        markers.opening,
        (),
        normalizer=None,
        pre_tokenizer=word_splitter(pattern, MARK),
        decoder={"type": "Sequence", "decoders": decoders},
        model={"type": "Unigram", "unk_id": 0, "vocab": pieces, "byte_fallback": True},
    )
    return spec, slabs.settings(markers) | {"unk_token": "<unk>"}


def bert_style(markers: Markers, lowercase: bool) -> Stock:
    """BOS takes the place of [CLS]."""
    opening = markers.opening
    roles = {
        "pad_token": markers.pad_token or "[PAD]",
        "unk_token": "[UNK]",
        "cls_token": next(iter(opening), None),
        "sep_token": "[SEP]",
        "mask_token": "[MASK]",
    }
    texts = list(dict.fromkeys([*filter(None, roles.values()), *markers.reserved]))
    _check(texts, lambda text: text.startswith("##") or text.splitlines() != [text.strip()])
    spec = _tokenizer(
        texts,
        opening,
        ("[SEP]",),
        normalizer={
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": lowercase,
        },
        pre_tokenizer={"type": "BertPreTokenizer"},
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
        model={
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {text: id for id, text in enumerate(texts)},
        },
    )
    further = [text for text in texts if text not in (*roles.values(), markers.eos_token)]
    settings = {
        # BERT's own class would put a [CLS] of its own.
        "tokenizer_class": "BertTokenizer" if opening else "PreTrainedTokenizerFast",
        "do_lower_case": lowercase,
        **roles,
        "eos_token": markers.eos_token,
        "additional_special_tokens": further or None,
        "chat_template": markers.chat_template,
        "model_max_length": markers.max_length,
    }
    return spec, given(settings)


def _check(texts: list[str], is_unfit: Callable[[str], bool]) -> None:
    for text in filter(is_unfit, texts):
        raise ConfigError(
            f"This kind of tokenizer cannot hold {quote(text)} as a marker, since it spells its "
            "own entries so. Reserve another string."
        )


def _tokenizer(
    texts: list[str], opening: tuple[str, ...], closing: tuple[str, ...], **stages: Any
) -> TokenizerSpec:
    """With the markers `texts` first. BERT has no opening before the second text of a pair."""

    def framed(opening: tuple[str, ...], name: str, type_id: int) -> list[dict[str, Any]]:
        kinds = ["SpecialToken"] * len(opening) + ["Sequence"] + ["SpecialToken"] * len(closing)
        items = zip(kinds, (*opening, name, *closing), strict=True)
        return [{kind: {"id": id, "type_id": type_id}} for kind, id in items]

    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": id, "content": text, **flags, "special": True} for id, text in enumerate(texts)
        ],
        "post_processor": {
            "type": "TemplateProcessing",
            "single": framed(opening, "A", 0),
            "pair": framed(opening, "A", 0) + framed(() if closing else opening, "B", 1),
            "special_tokens": {
                text: {"id": text, "ids": [texts.index(text)], "tokens": [text]}
                for text in (*opening, *closing)
            },
        },
    }
    return TokenizerSpec.from_json(json.dumps(document | stages))

"""The stock tokenizers that training starts from. They have markers and no learned entries."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from vocabframe.errors import ConfigError
from vocabframe.formats.locating import TOKENIZER
from vocabframe.model.configs import to_json
from vocabframe.settings import given
from vocabframe.show.text import quote
from vocabframe.tokenizer import building, steps
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.roles import SETTINGS, declaring
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_TEXTS, FALLBACK_BYTES
from vocabframe.tokenizer.splits import Split
from vocabframe.tokenizer.words import MARK


class Stock(NamedTuple):
    spec: TokenizerSpec
    settings: dict[str, Any]  # tokenizer_config.json

    def files(self, trained: TokenizerSpec) -> dict[str, bytes]:
        declared = self.settings | declaring(trained.added)
        return {TOKENIZER: trained.text.encode(), SETTINGS: to_json(declared)}


def gpt_style(markers: Markers, split: Split) -> Stock:
    unset = dict.fromkeys(
        ("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix")
    )
    off = dict.fromkeys(("fuse_unk", "byte_fallback", "ignore_merges"), False)
    spec = building.new_tokenizer(
        building.bpe({}, [], **unset, **off),  # spelled out, for readers that have no defaults
        _added(markers.texts),
        opening=markers.opening,
        pre_tokenizers=[steps.split(split.pattern), steps.byte_level()],
        decoders=[steps.byte_level()],
    )
    return Stock(spec, settings(markers))


def harris_style(markers: Markers, split: Split) -> Stock:
    """With fallback bytes, since tokenizers 1.0 takes byte-level spelling for BPE alone.

    Falling back needs an unknown token, which is then never given. No UTF-8 has the byte 0xFF.
    """
    spec = building.new_tokenizer(
        building.unigram([(text, 0.0) for text in BYTE_TEXTS], 0xFF, byte_fallback=True),
        _added(markers.texts, 256),
        opening=markers.opening,
        pre_tokenizers=[steps.split(split.pattern)],
        decoders=[steps.BYTE_FALLBACK, steps.FUSE],
    )
    return Stock(spec, settings(markers))


def sentencepiece_style(markers: Markers, pattern: str) -> Stock:
    """No space is put before a text, so that every text comes back as it was."""
    texts = list(dict.fromkeys(["<unk>", *markers.texts]))
    _check(texts, lambda text: MARK in text or text in FALLBACK_BYTES)
    spec = building.new_tokenizer(
        building.unigram([(t, 0.0) for t in (*texts, *FALLBACK_BYTES)], 0, byte_fallback=True),
        _added(texts),
        opening=markers.opening,
        pre_tokenizers=[steps.split(pattern), steps.metaspace(MARK)],
        decoders=[steps.replace(MARK, " "), steps.BYTE_FALLBACK, steps.FUSE],
    )
    return Stock(spec, settings(markers) | {"unk_token": "<unk>"})


def bert_style(markers: Markers, lowercase: bool, strip_accents: bool) -> Stock:
    """BOS takes the place of [CLS]."""
    roles = {
        "pad_token": markers.pad_token,
        "unk_token": "[UNK]",
        "cls_token": next(iter(markers.opening), None),
        "sep_token": "[SEP]",
        "mask_token": "[MASK]",
    }
    texts = list(dict.fromkeys([*filter(None, roles.values()), *markers.reserved]))
    _check(texts, lambda text: text.startswith("##") or text.splitlines() != [text.strip()])
    strips = None if strip_accents == lowercase else strip_accents  # None follows the case
    spec = building.new_tokenizer(
        building.wordpiece({text: id for id, text in enumerate(texts)}, "[UNK]"),
        _added(texts),
        opening=markers.opening,
        closing=["[SEP]"],
        normalizers=[steps.bert_normalizer(lowercase=lowercase, strip_accents=strips)],
        pre_tokenizers=[steps.BERT_WORDS],
        decoders=[steps.JOIN_WORDPIECES],
    )
    # BERT's own class would add a [CLS] or a [PAD] of its own.
    name = "BertTokenizer" if all(roles.values()) else "PreTrainedTokenizerFast"
    own = {"tokenizer_class": name, "do_lower_case": lowercase, "strip_accents": strip_accents}
    return Stock(spec, _naming(markers, roles) | own)


def settings(markers: Markers) -> dict[str, Any]:
    roles = {"bos_token": next(iter(markers.opening), None), "pad_token": markers.pad_token}
    return _naming(markers, roles) | {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
    }


def _naming(markers: Markers, roles: dict[str, str | None]) -> dict[str, Any]:
    roles = roles | {"eos_token": markers.eos_token}
    others = [text for text in markers.reserved if text not in roles.values()]
    limits = {"chat_template": markers.chat_template, "model_max_length": markers.max_length}
    return given({**roles, "additional_special_tokens": others or None, **limits})


def _added(texts: Sequence[str], first: int = 0) -> list[AddedToken]:
    return [AddedToken(id, text) for id, text in enumerate(texts, first)]


def _check(texts: list[str], is_unfit: Callable[[str], bool]) -> None:
    for text in filter(is_unfit, texts):
        raise ConfigError(
            f"This kind of tokenizer cannot hold {quote(text)} as a marker, since it spells its "
            "own entries so. Reserve another string."
        )

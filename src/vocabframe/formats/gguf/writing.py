"""A tokenizer as the keys of a GGUF file."""

from vocabframe.errors import Flag
from vocabframe.formats import ranks, splits
from vocabframe.formats.base import Configured, UnfitError, Written, in_order, templates_in
from vocabframe.formats.gguf.checking import check
from vocabframe.formats.gguf.file import Values, typed
from vocabframe.formats.gguf.reading import LLAMA, PREFIX, ROLES, TEMPLATE, alone
from vocabframe.formats.pieces import MARK, Kind, Pieces, kinds_of
from vocabframe.settings import given
from vocabframe.tokenizer import steps
from vocabframe.tokenizer.entries import Json
from vocabframe.tokenizer.roles import frame_of
from vocabframe.tokenizer.spec import TokenizerSpec


def write(source: Configured) -> Written:
    values = tokenizer_values(source)
    return Written(alone(values), check(source, values, values))


def tokenizer_values(source: Configured, pre: str | None = None) -> Values:
    """`pre` names the pre-tokenizer if we know no name for it."""
    spec = source.spec
    usual = {"pre": "default", "tokens": in_order(spec, LLAMA), "token_type": kinds_of(spec)}
    if spec.model_type == "BPE" and spec.byte_level:
        own = _byte_level(spec, pre)
    else:
        own = _wordpiece(spec) if spec.model_type == "WordPiece" else _pieces(source)
    values = {PREFIX + key: value for key, value in (usual | own | _roles(source)).items()}
    templates = dict(templates_in(source.settings))
    if default := templates.pop("default", None):
        values[TEMPLATE] = default
    values |= {f"{TEMPLATE}.{name}": text for name, text in templates.items()}
    values |= {f"{TEMPLATE}s": list(templates)} if templates else {}
    return {key: typed(value) for key, value in values.items()}


def _byte_level(spec: TokenizerSpec, name: str | None) -> Json:
    patterns = spec.pipeline.byte_patterns
    alike = [pre for pre in splits.PRES if pre.patterns == patterns]
    found = [pre for pre in alike if pre.ignore_merges == spec.model.ignore_merges]
    if alike and not found and not ranks.unreached(spec):  # then it makes no difference
        found = alike
    if spec.has_superwords and (not found or splits.crosses_phrases(patterns, spec.model.merges)):
        raise UnfitError(
            "llama.cpp groups the digits of superwords in threes from the right, and does not cut "
            "at line ends, which gives this tokenizer other IDs. Learn it without "
            f"{Flag('digits')} and {Flag('split')}."
        )
    if not found and name is None:
        raise UnfitError(
            "llama.cpp cuts text only in ways that it has a name for, and none is known to match "
            f"this pre-tokenizer. These do: {', '.join(pre.name for pre in splits.PRES)}. To learn "
            f"a tokenizer for llama.cpp, leave out {Flag('split')} and {Flag('digits')}."
        )
    splits.check_byte_level(spec, LLAMA)
    merges = list(map(" ".join, spec.model.merges))
    return {"model": "gpt2", "pre": found[0].name if found else name, "merges": merges}


def _wordpiece(spec: TokenizerSpec) -> Json:
    uncased = [[steps.bert_normalizer(lowercase=True, strip_accents=s)] for s in (None, True)]
    is_bert = spec.pipeline.pre_tokenizers == [steps.BERT_WORDS] and spec.prefix == "##"
    if not is_bert or spec.pipeline.normalizers not in uncased:
        raise UnfitError(
            "llama.cpp runs a WordPiece as uncased BERT does, and this one is cased, keeps accents "
            f"or has another pipeline. Learn one with {Flag('lowercase', True)} and "
            f"{Flag('strip_accents', True)}."
        )
    texts = [
        text if id in spec.added_ids else text[2:] if text[:2] == "##" and text[2:] else MARK + text
        for id, text in spec.id_to_token.items()
    ]
    if len(set(texts)) < len(texts):
        raise UnfitError(f"llama.cpp marks a word's start with {MARK}, and so confuses two tokens.")
    return {"model": "bert", "tokens": texts}


def _pieces(source: Configured) -> Json:
    spec, pieces = source.spec, Pieces.of(source, LLAMA)
    if pieces.is_bpe != (Kind.BYTE in pieces.kinds):
        raise UnfitError(
            "llama.cpp falls back on bytes in every BPE and in no Unigram, and this "
            f"{spec.model_type} {'has none' if pieces.is_bpe else 'needs them'}."
        )
    if pieces.is_bpe and (pieces.charsmap or pieces.tidies_spaces):
        raise UnfitError("This BPE normalizes text or its spaces, and llama.cpp's does not.")
    # llama.cpp looks for a user's symbols before it marks spaces, and prints them as they stand.
    texts, kinds = list(pieces.texts), list(pieces.kinds)
    for token in spec.added:
        if token.normalized:
            texts[token.id] = token.content.replace(MARK, " ")
        elif MARK in token.content and not token.special and token.content in spec.model.vocab:
            kinds[token.id] = Kind.NORMAL  # Gemma's runs of spaces, which only merges reach
    return {
        "model": "llama" if pieces.is_bpe else "t5",
        "tokens": texts,
        "token_type": kinds,
        "scores": pieces.scores,
        "add_space_prefix": pieces.adds_space,
        "remove_extra_whitespaces": pieces.tidies_spaces,
        **given({"precompiled_charsmap": pieces.charsmap or None}),
    }


def _roles(source: Configured) -> Json:
    spec = source.spec
    opening, closing = frame_of(spec)
    if opening[1:] or closing[1:]:
        raise UnfitError("llama.cpp puts at most one token before a text, and one after it.")
    ids = {role: source.role(role) for role in ROLES}
    ids |= given({"bos": next(iter(opening), None), "eos": next(iter(closing), None)})
    ids |= given({"unk": spec.unk_id, "sep": ids["eos"] if spec.prefix else None})
    if spec.byte_level:  # or else llama.cpp takes ID 11 for both
        either = next((ids[role] for role in ("eos", "bos") if ids[role] is not None), None)
        ids |= {role: either for role in ("bos", "eos") if ids[role] is None}
    values = {f"{ROLES[role]}_token_id": id for role, id in given(ids).items()}
    return values | {"add_bos_token": bool(opening), "add_eos_token": bool(closing)}

"""Writes a new tokenizer.

The text that this gives for a file of another format is that tokenizer's identity, to which saved
counts are tied. So the order of the keys must stay as it is.
"""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from vocabframe.tokenizer.entries import AddedToken, Json
from vocabframe.tokenizer.pipeline import sequence
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.steps import Step


def new_tokenizer(
    model: Json,
    added: Iterable[AddedToken] = (),
    *,
    opening: Sequence[str] = (),
    closing: Sequence[str] = (),
    named: Sequence[str] = (),
    normalizers: Sequence[Step] = (),
    pre_tokenizers: Sequence[Step] = (),
    decoders: Sequence[Step] = (),
) -> TokenizerSpec:
    """`model` is from one of the functions below. A text stands between `opening` and `closing`.

    The post-processor lists the tokens in `named` without using them, so that a trim keeps them.
    """
    added = sorted(added, key=attrgetter("id"))
    vocab = model["vocab"]
    ids = vocab if isinstance(vocab, dict) else {text: id for id, (text, _) in enumerate(vocab)}
    ids = ids | {token.content: token.id for token in added}

    def framed(name: str, type_id: int, before: Sequence[str]) -> list[Json]:
        items = [("SpecialToken", text) for text in (*before, *closing)]
        items.insert(len(before), ("Sequence", name))
        return [{kind: {"id": id, "type_id": type_id}} for kind, id in items]

    listed = {t: {"id": t, "ids": [ids[t]], "tokens": [t]} for t in (*opening, *closing, *named)}
    template = {
        "type": "TemplateProcessing",
        "single": framed("A", 0, opening),
        "pair": framed("A", 0, opening) + framed("B", 1, () if closing else opening),
        "special_tokens": listed,
    }
    document = {
        "version": "1.0",
        "added_tokens": list(map(vars, added)),
        "truncation": None,
        "padding": None,
        "normalizer": sequence("normalizers", normalizers),
        "pre_tokenizer": sequence("pretokenizers", pre_tokenizers),
        "decoder": sequence("decoders", decoders),
        "post_processor": template if listed else None,
        "model": model,
    }
    return TokenizerSpec.of_document(document)


def bpe(
    vocab: Mapping[str, int], merges: Iterable[Sequence[str]], **options: str | bool | None
) -> Json:
    """The `options` are those of `tokenizers.models.BPE`, such as `ignore_merges`."""
    return {"type": "BPE", **options, "vocab": dict(vocab), "merges": list(map(list, merges))}


def unigram(pieces: Iterable[tuple[str, float]], unk_id: int | None, byte_fallback: bool) -> Json:
    """`pieces` has each text with its score, by ID."""
    vocab = list(map(list, pieces))
    return {"type": "Unigram", "unk_id": unk_id, "byte_fallback": byte_fallback, "vocab": vocab}


def wordpiece(vocab: Mapping[str, int], unk_token: str, max_word_length: int = 100) -> Json:
    """With BERT's options."""
    options = {"continuing_subword_prefix": "##", "max_input_chars_per_word": max_word_length}
    return {"type": "WordPiece", "unk_token": unk_token, **options, "vocab": dict(vocab)}


def wordlevel(vocab: Mapping[str, int], unk_token: str) -> Json:
    return {"type": "WordLevel", "unk_token": unk_token, "vocab": dict(vocab)}

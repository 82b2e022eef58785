"""Encode the corpus with both tokenizers and compare. This always uses `tokenizers` itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from vocabframe.display import quote
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.subword.tally import in_slices


@dataclass(frozen=True)
class Comparison:
    """What became of the checked text. Unless `whole`, that is a sample of the corpus."""

    whole: bool
    bytes: int
    documents: int
    changed_documents: int
    tokens_before: int
    tokens_after: int
    growth: float  # in tokens, as a share of `tokens_before`
    new_unknowns: int


def compare(
    original: TokenizerSpec, trimmed: TokenizerSpec, sample: pl.DataFrame, *, whole: bool
) -> tuple[Comparison, str | None]:
    """The figures for passages (document, text), and the first difference in words."""
    old_ids = {new: original.token_to_id[token] for new, token in trimmed.id_to_token.items()}
    changed: set[int] = set()
    tokens_before = tokens_after = new_unknowns = 0
    example = None
    for passages in in_slices(sample):
        texts = passages["text"].to_list()
        pairs = zip(original.encode_all(texts), trimmed.encode_all(texts), strict=True)
        for document, (before, new) in zip(passages["document"], pairs, strict=True):
            after = [old_ids[token_id] for token_id in new]
            tokens_before += len(before)
            tokens_after += len(after)
            if before != after:
                changed.add(document)
                if (unk := original.unk_id) is not None:
                    new_unknowns += max(after.count(unk) - before.count(unk), 0)
                example = example or _difference(original.id_to_token, before, after)
    figures = Comparison(
        whole=whole,
        bytes=int(sample["text"].str.len_bytes().cast(pl.UInt64).sum()),
        documents=sample["document"].n_unique(),
        changed_documents=len(changed),
        tokens_before=tokens_before,
        tokens_after=tokens_after,
        growth=(tokens_after - tokens_before) / max(tokens_before, 1),
        new_unknowns=new_unknowns,
    )
    return figures, example


def _difference(tokens: Mapping[int, str], before: Sequence[int], after: Sequence[int]) -> str:
    pairs = enumerate(zip(before, after, strict=False))
    at = next((place for place, (old, new) in pairs if old != new), min(len(before), len(after)))
    old, new = (" ".join(quote(tokens[i]) for i in ids[at : at + 3]) for ids in (before, after))
    return f"{old} became {new or 'nothing'}"

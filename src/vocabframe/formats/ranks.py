"""Two ways to state a BPE: by a list of merges, and by a rank for each token.

tiktoken and SentencePiece join any two neighbours that spell a token, the best rank first.
tokenizers joins only the pairs that are listed. The two agree if each token's own text merges into
that token, for two neighbours in any text went through the same steps as their text would alone.
"""

from collections.abc import Mapping

from tokenizers import models

from vocabframe.formats.base import UnfitError
from vocabframe.show.text import quote, some
from vocabframe.tokenizer.limits import check_length
from vocabframe.tokenizer.spec import TokenizerSpec

_MOST_MERGED = 5 * 10**7  # characters, where a large real vocabulary has a few million


def merges_for(ranks: Mapping[str, float]) -> list[tuple[str, str]]:
    """Every way to make each token. Equal ranks go from left to right, so the longer left wins."""
    check_length(max(map(len, ranks), default=0))
    pairs, room = [], _MOST_MERGED
    for text, rank in ranks.items():
        cuts = [at for at in range(1, len(text)) if text[:at] in ranks and text[at:] in ranks]
        pairs += [(rank, -at, -len(text), text[:at], text[at:]) for at in cuts]
        if (room := room - len(cuts) * len(text)) < 0:
            raise ValueError(f"its merges would take more than {_MOST_MERGED:,} characters")
    return [(left, right) for *_, left, right in sorted(pairs)]


def ranks_of(spec: TokenizerSpec) -> dict[str, int]:
    """For each token that merges make, its rank. Tokens whose merges alternate share one."""
    made = [left + right for left, right in spec.model.merges]
    last = {text: at for at, text in enumerate(made)}
    ranks: dict[str, int] = {}
    rank = end = -1
    for at, text in enumerate(made):
        rank += at > end
        end = max(end, last[text])
        ranks.setdefault(text, rank)
    return ranks


def unreached(spec: TokenizerSpec) -> dict[str, int]:
    """The ordinary tokens that their own text does not merge into, and its number of pieces."""
    vocab, model = spec.model.vocab, spec.tokenizer.model
    if spec.model.ignore_merges:
        model = models.BPE(dict(vocab), list(spec.model.merges))
    passed = spec.added_ids | spec.byte_ids | {spec.unk_id}
    found = ((text, model.tokenize(text)) for text, id in vocab.items() if id not in passed)
    return {text: len(pieces) for text, pieces in found if [p.value for p in pieces] != [text]}


def refuse_unlisted_pairs(left_over: Mapping[str, int], consumer: str) -> None:
    """`left_over` is what `unreached` gives."""
    if pairs := [quote(text) for text, pieces in left_over.items() if pieces == 2]:
        raise UnfitError(
            f"{consumer} joins any two neighbours that spell a token, so it would give "
            f"{some(pairs)}, which this tokenizer's merges leave in two."
        )

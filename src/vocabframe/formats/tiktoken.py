"""tiktoken's ranks: a token in base64 and its ID on each line. OUT.json has the rest."""

import base64
import re
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

from tokenizers import Regex, pre_tokenizers

from vocabframe.errors import ConfigError, Flag, Place, require
from vocabframe.formats import ranks as ranking
from vocabframe.formats import sample, splits
from vocabframe.formats.base import Configured, UnfitError, Written
from vocabframe.show.text import quote
from vocabframe.tokenizer import building, steps
from vocabframe.tokenizer.checkpoint import Checkpoint, read_text
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.limits import check_pattern
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, spell
from vocabframe.tokenizer.splits import SPLITS, Split

_AS_LATIN = str.maketrans(BYTE_OF_CHARACTER)
# Escapes and classes, which stay; and what the two regex engines read differently.
_DIALECT = re.compile(r"\\[pP]\{\w+\}\+?|\\.|\[(?:\\.|[^\]])*\]|(?<=\d\})\+|[$^]")


def read(checkpoint: Checkpoint) -> Configured:
    path = checkpoint.tokenizer_file
    ranks = _ranks(path)
    about = Checkpoint(checkpoint.name, path, path.parent).json(f"{path.name}.json")
    pattern, special = checkpoint.pat_str or about.get("pat_str"), about.get("special_tokens", {})
    if not isinstance(pattern, str):
        raise ConfigError(
            f"{Place(path)} is a tiktoken file, which does not say how to cut text. "
            f"Pass {Flag('pat_str')} with a regex, or with gpt2 or gpt4 (Llama 3's); or write "
            f'{path.name}.json beside it, with "pat_str" and "special_tokens".'
        )
    if not isinstance(special, dict) or any(type(i) is not int or i < 0 for i in special.values()):
        raise ValueError(f"the special_tokens in {path.name}.json should map texts to IDs")
    last = max(ranks.values())
    if min((id for id in special.values() if id > last), default=0) > last + 2:  # cl100k skips one
        raise ValueError(f"it ends at {last:,}, far before its special tokens")
    added = {token.content: token for token in checkpoint.declared_tokens()}
    added |= {text: AddedToken(id, text) for text, id in special.items()}
    ids = {text: token.id for text, token in added.items()}
    if len({*ranks.values(), *ids.values()}) < len(ranks | ids):
        raise ValueError("a special token has the ID of another token")
    # tokenizers numbers added tokens in a row, unless the model has them.
    in_a_row = sorted(ids.values()) == list(range(len(ranks), len(ranks) + len(ids)))
    vocab = ranks if in_a_row else ranks | ids
    model = building.bpe(vocab, ranking.merges_for(ranks), ignore_merges=True)
    pattern = Split(split=pattern).pattern if pattern in SPLITS else pattern
    ours = _DIALECT.sub(lambda m: {"+": "", "$": r"\z", "^": r"\A"}.get(m[0], m[0]), pattern)
    cutting = splits.pre_tokenizers((ours,))
    try:
        check_pattern(ours)
        if _leaves_gaps(ours):  # which tiktoken drops
            cutting[0] = steps.split(ours, "Removed", invert=True)
    except ValueError as error:
        raise ConfigError(f"{Place(path)}: its pattern {error}. Mend it.") from None
    if "\\p{L" not in ours and re.fullmatch(r"[\w.-]*", ours):
        raise ConfigError(f"{quote(ours)} is no pattern. Give a regex, or {', '.join(SPLITS)}.")
    decoders = [steps.byte_level()]
    return Configured(
        building.new_tokenizer(model, added.values(), pre_tokenizers=cutting, decoders=decoders)
    )


def _ranks(path: Path) -> dict[str, int]:
    rows = [line.split() for line in read_text(path).split("\n") if line.strip()]
    with suppress(ValueError):
        ranks = {spell(base64.b64decode(text, validate=True)): int(rank) for text, rank in rows}
        if 0 < len(rows) == len({rank for rank in ranks.values() if 0 <= rank < 10**9}):
            return ranks
    raise ValueError("each line should have a new token in base64, and a new rank")


def _leaves_gaps(pattern: str) -> bool:
    rest = pre_tokenizers.Split(Regex(pattern), "removed")
    return any(map(rest.pre_tokenize_str, sample.TEXTS))


def write(source: Configured) -> Written:
    spec, library = source.spec, require("tiktoken", "tiktoken")
    if spec.model_type != "BPE" or not spec.byte_level:
        raise UnfitError("tiktoken follows a list of merges over bytes, and this has none.")
    pattern = _pattern(spec)
    splits.check_byte_level(spec, "tiktoken")
    made = spec.model.merge_ids[:, 2].tolist()
    for earlier, later in pairwise(made):
        if earlier > later:
            raise UnfitError(
                "tiktoken merges in the order of the IDs, and this tokenizer makes ID "
                f"{earlier} before ID {later}."
            )
    left_out = ranking.unreached(spec)
    if spec.model.ignore_merges:  # as tiktoken does, so they can stay
        ranking.refuse_unlisted_pairs(left_out, "tiktoken")
        left_out = {}
    ordinary = spec.byte_ids | set(made)
    ranks = {
        text.translate(_AS_LATIN).encode("latin-1"): id
        for id, text in spec.id_to_token.items()
        if (id in ordinary or id not in spec.added_ids) and text not in left_out
        if BYTE_OF_CHARACTER.keys() >= set(text)
    }
    added = {token.content: token.id for token in spec.added}
    about = {"pat_str": pattern, "special_tokens": added}
    for shorter, longer in pairwise(sorted(added)):
        if longer.startswith(shorter):
            raise UnfitError(
                f"The added token {quote(longer)} begins with {quote(shorter)}, and tiktoken does "
                "not prefer the longer one."
            )
    try:
        encoding = library.Encoding("check", mergeable_ranks=ranks, **about)
    except ValueError as error:
        raise UnfitError(f"tiktoken does not take this tokenizer's pattern: {error}.") from None
    encode = partial(encoding.encode, allowed_special="all")
    texts = [t for t in sample.sample(spec) if all(bytes([byte]) in ranks for byte in t.encode())]
    known = list(sample.differences(source, "tiktoken", sample.with_flags(spec)))
    consumer = sample.Consumer("tiktoken", encode, lambda id: encoding.decode([id]))
    sample.check(spec, consumer, texts, known)
    lines = b"".join(b"%b %d\n" % (base64.b64encode(data), id) for data, id in ranks.items())
    return Written(lines, {"checked_by": "tiktoken"}, about)


def _pattern(spec: TokenizerSpec) -> str:
    patterns = spec.pipeline.byte_patterns or ()
    if len(patterns) != 1:
        if one := next((pre.as_one for pre in splits.PRES if pre.patterns == patterns), None):
            return one
        raise UnfitError("tiktoken cuts text with one regex, and this pre-tokenizer is not one.")
    (pattern,) = patterns
    # tokenizers keeps what lies between two matches, and tiktoken would drop it.
    return rf"{pattern}|(?:(?!{pattern})[\s\S])+" if _leaves_gaps(pattern) else pattern

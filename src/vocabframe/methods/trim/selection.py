"""Choose the tokens to keep, and record why.

kept = structural | requested | corpus, closed over dependencies, and only then capped or filled
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

import polars as pl

from vocabframe.errors import ConfigError, Flag
from vocabframe.methods.trim.dependencies import Parts, dead_end_pieces, merge_parts
from vocabframe.methods.trim.settings import SelectionConfig as SelectionConfig
from vocabframe.methods.trim.settings import matching, preset_ids
from vocabframe.model.chat import chat_prompts, input_prompts
from vocabframe.model.configs import needed_ids
from vocabframe.text.scripts import COMMON, scripts_of
from vocabframe.tokenizer.checkpoint import NO_FILES
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.vocabulary import tokens_to_cover

STRUCTURAL = "structural"
CORPUS = "corpus"
DEPENDENCY = "dependency"
ALPHABET = "alphabet"
CORPUS_ALPHABET = "preset:corpus_alphabet"
FILL = "fill"
_LEAST_SHARE = 0.01  # of the corpus's tokens that have a script; less is a stray name or quote
_PLACEHOLDER = re.compile(r"[\[<]unused\d+[\]>]")  # BERT's and Gemma's, at the lowest IDs


@dataclass(frozen=True)
class Selection:
    """The tokens that stay, by their IDs in the original tokenizer."""

    kept_ids: frozenset[int]
    structural_ids: frozenset[int]
    roles: Mapping[int, str]  # why each of those is never removed
    provenance: Mapping[int, frozenset[str]]  # each kept ID's reasons
    dropped_requested: Mapping[int, frozenset[str]]  # asked for, but taken by the cap
    unknown_tokens: list[str]  # asked for, but not in the vocabulary
    capped_ids: frozenset[int]  # all that the cap took
    limited: Mapping[int, str]  # for a token of the corpus, the limit that it did not pass
    needed_by: Mapping[int, frozenset[int]]  # for a kept ID, the kept IDs that depend on it

    def __len__(self) -> int:
        return len(self.kept_ids)

    def counts_by_reason(self) -> dict[str, int]:
        """How many tokens each reason keeps. A token counts under each of its reasons."""
        counts = Counter(reason for reasons in self.provenance.values() for reason in reasons)
        return dict(sorted(counts.items()))


def select_tokens(
    spec: TokenizerSpec,
    counts: Mapping[int, int] | None,
    config: SelectionConfig,
    *,
    dead_ends: Collection[int] = (),
    alphabet: bool = False,
) -> Selection:
    """Choose tokens, given how often each ID occurs in the corpus (None without one).

    `dead_ends` are the pieces that WordPiece takes in the corpus's unk words before it gives up.
    With `alphabet`, a tokenizer that has no bytes keeps what spells each of its characters.
    """
    counts = +Counter(counts)  # without those of 0
    if strangers := (counts.keys() | set(config.keep_id)) - spec.id_to_token.keys():
        raise ConfigError(
            f"The tokenizer has no token with ID {min(strangers)}. "
            f"Its IDs run from 0 to {max(spec.id_to_token, default=0)}."
        )
    roles, texts = _structural_roles(spec), kept_texts(spec, config)
    limited = _beyond_limits(counts, config)
    spellings = {"explicit_token": list(config.keep_token)}
    spellings |= {f"file:{name}": lines for name, lines in config.file_tokens.items()}

    reasons: defaultdict[int, set[str]] = defaultdict(set)
    for reason, ids in [
        (STRUCTURAL, roles),
        ("explicit_id", config.keep_id),
        *((why, spec.find(tokens).values()) for why, tokens in spellings.items()),
        *((why, chain(*spec.encode_all(each))) for why, each in texts.items()),
        *((f"preset:{name}", preset_ids(spec, name)) for name in config.preset),
        *((f"pattern:{pattern}", matching(spec, pattern)) for pattern in config.keep_pattern),
        (CORPUS, counts.keys() - limited.keys()),
        (CORPUS_ALPHABET, _corpus_alphabet(spec, counts)),
        (ALPHABET, _alphabet(spec) if alphabet and not spec.byte_ids else ()),
    ]:
        for token_id in ids:
            reasons[token_id].add(reason)

    parts = merge_parts(spec, reasons)
    guards = {*dead_ends, *_unk_guards(spec, counts, [*chain(*texts.values())], reasons)}
    for token_id in guards.union(*parts.values()):
        if reasons[token_id] <= {ALPHABET}:
            reasons[token_id].add(DEPENDENCY)

    size = config.max_vocab_size
    capped = _cap(reasons, parts, counts, size) if size else set()
    kept = frozenset(reasons.keys() - capped)
    if config.fill and size:
        spare = _filling(spec, kept, counts, size - len(kept))
        reasons.update({token_id: {FILL} for token_id in spare})
        kept, parts = kept.union(spare), parts | spare
    needed_by = defaultdict(set)
    for token_id in kept:
        for part in parts.get(token_id, ()):
            needed_by[part].add(token_id)
    if spec.unk_id is not None:
        needed_by.update({guard: {spec.unk_id} for guard in guards & kept})
    unknown = (token for token in chain(*spellings.values()) if token not in spec.token_to_id)
    return Selection(
        kept_ids=kept,
        structural_ids=frozenset(roles),
        roles=roles,
        provenance={token_id: frozenset(reasons[token_id]) for token_id in sorted(kept)},
        dropped_requested={i: asked for i in sorted(capped) if (asked := _asked(reasons[i]))},
        unknown_tokens=list(dict.fromkeys(unknown)),
        capped_ids=frozenset(capped),
        limited=limited,
        needed_by={part: frozenset(users) for part, users in needed_by.items()},
    )


def kept_texts(spec: TokenizerSpec, config: SelectionConfig) -> dict[str, list[str]]:
    """By reason, the texts that are to keep their tokens."""
    checkpoint = spec.checkpoint or NO_FILES
    chats = chat_prompts(checkpoint) if config.chat_template else []
    prompts = input_prompts(checkpoint)
    return {"text": list(config.keep_text), "prompt": prompts, "chat_template": chats}


def _structural_roles(spec: TokenizerSpec) -> dict[int, str]:
    """The tokens that are never removed, each with the part that it plays."""
    roles = {i: f"the configs need it for {key}" for i, key in needed_ids(spec).items()}
    roles |= dict.fromkeys(spec.byte_ids, "it is one of the bytes that spell any text")
    roles |= dict.fromkeys(spec.added_ids, "it is an added token")
    roles |= {i: f"the tokenizer's {stage} names it" for i, stage in spec.named_ids.items()}
    if spec.unk_id is not None:
        roles[spec.unk_id] = "it is the unknown token"
    return roles


def _beyond_limits(counts: Counter[int], config: SelectionConfig) -> dict[int, str]:
    """The corpus's tokens that a limit leaves out, each with the first limit that does."""
    found, left = {}, tokens_to_cover(config.coverage or 1, counts.total())
    for place, i in enumerate(sorted(counts, key=lambda i: (-counts[i], i))):
        if counts[i] < config.min_count:
            found[i] = "min_count"
        elif config.top_k and place >= config.top_k:
            found[i] = "top_k"
        elif left <= 0:
            found[i] = "coverage"
        left -= counts[i]
    return found


def _bare(spec: TokenizerSpec, ids: Iterable[int]) -> dict[int, str]:
    """The ordinary tokens among these, without the marks for their place in a word."""
    ordinary = set(ids) - spec.added_ids - spec.byte_ids - {spec.unk_id}
    texts = {i: spec.id_to_token[i] for i in ordinary}
    return {i: t.removeprefix(spec.prefix).removesuffix(spec.suffix) or t for i, t in texts.items()}


def _alphabet(spec: TokenizerSpec) -> list[int]:
    """The single characters, and the pieces that are needed for one which has no entry."""
    bare = _bare(spec, spec.id_to_token)
    single = {text for text in bare.values() if len(text) == 1}
    has_pieces = spec.model_type in ("WordPiece", "Unigram")
    return [id for id, text in bare.items() if text in single or (has_pieces and {*text} - single)]


def _corpus_alphabet(spec: TokenizerSpec, counts: Mapping[int, int]) -> set[int]:
    """One-character pieces, with which a word whose token went is spelled instead of unk."""
    if spec.model_type not in ("WordPiece", "Unigram"):
        return set()
    characters = set(chain(*_bare(spec, counts).values()))
    return set(spec.find(mark + c for c in characters for mark in ("", spec.prefix)).values())


def _unk_guards(
    spec: TokenizerSpec, counts: Mapping[int, int], texts: list[str], kept: Collection[int]
) -> set[int]:
    """Tokens without which unk would appear in other places than before."""
    if spec.model_type == "WordPiece":
        return {piece for text in texts for piece in dead_end_pieces(spec, text)}
    if spec.model_type != "Unigram" or spec.unk_id is None:
        return set()
    # Unigram considers unk at every character that has no piece of its own, and reckons its score
    # from the lowest. Without that piece unk might win where the original chose real ones.
    has_unk = counts.keys() & {spec.unk_id, *spec.byte_ids}
    is_needed = bool(has_unk or set(chain(*_bare(spec, counts).values())) - spec.token_to_id.keys())
    if texts and not is_needed:
        old_ids = sorted(kept)
        after = [[old_ids[new] for new in ids] for ids in only(spec, kept).encode_all(texts)]
        is_needed = after != spec.encode_all(texts)
    return {int(spec.model.scores.argmin())} if is_needed else set()


def only(spec: TokenizerSpec, kept_ids: Iterable[int]) -> TokenizerSpec:
    """The tokenizer with only these tokens, in their old order."""
    return spec.with_entries(spec.id_to_token[old] for old in sorted(kept_ids))


def _asked(reasons: Iterable[str]) -> frozenset[str]:
    return frozenset(reasons) - {ALPHABET, CORPUS, DEPENDENCY}


def _cap(reasons: dict[int, set[str]], parts: Parts, counts: Counter[int], size: int) -> set[int]:
    """The tokens to take away: only ever one on which nothing kept depends."""
    users = Counter(chain(*parts.values()))

    def removable(ids: Iterable[int]) -> list[tuple[bool, bool, int, int]]:
        free = (i for i in ids if not users[i] and STRUCTURAL not in reasons[i])
        return [(reasons[i] != {ALPHABET}, bool(_asked(reasons[i])), counts[i], -i) for i in free]

    queue = sorted(removable(reasons))
    taken: set[int] = set()
    while len(reasons) - len(taken) > size:
        if not queue:
            least = len(reasons) - len(taken)
            raise ConfigError(
                f"{Flag('max_size', size)} is below the {least} structural tokens, without which "
                f"the tokenizer or its model would break. Pass {least} or more."
            )
        token_id = -heapq.heappop(queue)[-1]
        taken.add(token_id)
        users.subtract(parts.get(token_id, ()))
        for candidate in removable(parts.get(token_id, ())):
            heapq.heappush(queue, candidate)
    return taken


def _filling(spec: TokenizerSpec, kept: Collection[int], counts: Counter[int], room: int) -> Parts:
    """Up to `room` further tokens, each with its parts, which are kept or among them."""
    waiting = [token_id for token_id in _likeliest(spec, counts) if token_id not in kept]
    parts, taken = merge_parts(spec, waiting), Parts()
    for token_id in waiting:
        if len(taken) == room:
            break
        needed, todo = set(), [token_id]
        while todo:
            if (part := todo.pop()) not in kept and part not in taken and part not in needed:
                needed.add(part)
                todo += parts.get(part, ())
        if len(taken) + len(needed) <= room:
            taken |= {part: parts.get(part, frozenset()) for part in needed}
    return taken


def _likeliest(spec: TokenizerSpec, counts: Counter[int]) -> list[int]:
    """The corpus's scripts first. Then by Unigram's scores, or else by ID, as trainers number.

    Where no bytes stand in for a missing character, those scripts' characters precede all else.
    """
    scores, decoded = dict(enumerate(spec.model.scores.tolist())), spec.decoded
    scripts = scripts_of(pl.Series(list(decoded.values()), dtype=pl.String))
    script = dict(zip(decoded, scripts, strict=True))
    uses = Counter[str]()
    for i in counts.keys() - spec.added_ids:
        uses[script[i]] += counts[i] * (script[i] not in (COMMON, None))
    least = _LEAST_SHARE * uses.total()

    def order(i: int) -> tuple[bool, bool, bool, float]:
        is_own = script[i] == COMMON or (script[i] is not None and uses[script[i]] >= least)
        spells = is_own and len(decoded[i] or "") == 1 and not spec.byte_ids
        is_unused = bool(_PLACEHOLDER.fullmatch(spec.id_to_token[i]))
        return is_unused, not is_own, not spells, -scores.get(i, 0)

    return sorted(decoded, key=order)

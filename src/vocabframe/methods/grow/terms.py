"""Terms and markers: texts that are asked for by name, each as one token.

A term is an added token, or two where a space is a part of the token after it. Metaspace would put
a space after an added token, so in a Unigram a term is a piece of the model.
"""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from vocabframe.errors import ConfigError, Place, notify
from vocabframe.learners.unigram import NAT
from vocabframe.methods.grow.learning import NewToken
from vocabframe.methods.grow.pieces import Entries
from vocabframe.methods.grow.result import with_tokens
from vocabframe.methods.grow.words import marks_start
from vocabframe.settings.resizing import GrowJob
from vocabframe.show.text import quote, some
from vocabframe.tokenizer import steps
from vocabframe.tokenizer.checkpoint import read_text
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, spell

_LEAD = "zq"  # a word, after which a term stands behind a space
_JOINER = "\ufdd1"  # a noncharacter, which stands for a space within a piece
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def read_terms(job: GrowJob) -> list[str]:
    """In their order, each once, without the blanks around it."""
    terms = [term.strip() for term in job.add_token]
    if "" in terms:
        raise ConfigError("A term is blank. Give the text that is to be one token.")
    for path in job.add_file:
        lines = [line.strip() for line in re.split("[\r\n]", read_text(Path(path)))]
        if not any(lines):
            raise ConfigError(f"{Place(path)} has no terms. Put one on each line.")
        terms += filter(None, lines)
    return list(dict.fromkeys(terms))


def with_terms(
    spec: TokenizerSpec, terms: Sequence[str], markers: Sequence[str]
) -> tuple[TokenizerSpec, list[NewToken]]:
    """The tokenizer that has them, and its new tokens. What is one token already gets none."""
    pieces: dict[str, tuple[int, ...]] = {}
    added: dict[str, tuple[AddedToken, tuple[int, ...]]] = {}  # by the text that is matched
    for term in terms:
        first, later = ways(spec, term)
        if not first:
            raise _refused(term, "the tokenizer drops it")
        if _is_one(spec, first) and _is_one(spec, later):
            continue
        if spellings := _as_pieces(spec, term, first == later):
            pairs = zip(spellings, (first, later), strict=True)
            pieces |= {text: ids for text, ids in pairs if text not in spec.token_to_id}
            continue
        for token, parts in _as_added(spec, term, first, later):
            added.setdefault(spec.normalize(token.content), (token, parts))
    for marker in markers:
        if spec.token_to_id.get(marker) not in spec.special_ids:
            added[marker] = AddedToken(0, marker), tuple(spec.encode(marker))

    tokens = _scored(spec, pieces) if pieces else []
    new, numbered = with_tokens(spec, tokens) if tokens else spec, []
    for token, parts in added.values():
        if token.content in new.token_to_id or not parts:
            why = "another token is spelled so" if parts else "the tokenizer drops it"
            raise _refused(token.content, why)
        numbered.append(replace(token, id=len(spec.token_to_id) + len(tokens)))
        tokens.append(
            NewToken(token.content, None, parts, 0, "special" if token.special else "term")
        )
    return _with_steps(new.with_added(numbered), tokens), tokens


def ways(spec: TokenizerSpec, term: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A term's IDs at the start of a text, and after a space."""
    first, lead, later = spec.encode_all([term, _LEAD, f"{_LEAD} {term}"])
    return tuple(first), tuple(later[len(lead) :])


def _is_one(spec: TokenizerSpec, ids: tuple[int, ...]) -> bool:
    return len(ids) == 1 and ids[0] != spec.unk_id


def _as_pieces(spec: TokenizerSpec, term: str, is_alike: bool) -> list[str]:
    """A term's two spellings as a piece of a Unigram, if it can be one."""
    if spec.model_type != "Unigram":
        return []
    if is_alike and not marks_start(spec):  # the pre-tokenizer marks each word
        term = _JOINER.join(term.split())
    first, later = spec.pretokens(term), spec.pretokens(f"{_LEAD} {term}")
    lead = "".join(spec.pretokens(_LEAD))
    is_whole = len(first) == 1 and len(later) <= len(spec.pretokens(_LEAD)) + 1
    return [first[0], "".join(later).removeprefix(lead)] if is_whole else []


def _scored(spec: TokenizerSpec, pieces: dict[str, tuple[int, ...]]) -> list[NewToken]:
    """Each is as likely as the middle entry, or just likelier than any other way to spell it."""
    old = Entries.of(spec)
    usual = statistics.median_low(old.scores.values())
    scores = dict.fromkeys(pieces, usual)
    entries = Entries(spec, known := {**old.scores, **scores}, old.lowest)
    for text in sorted(pieces, key=len):
        rival = sum(known.get(part, old.lowest - 10) for part in entries.cut(text))
        known[text] = max(usual, (int(rival * NAT) + 1) / NAT)
    return [NewToken(text, None, parts, 0, "term", known[text]) for text, parts in pieces.items()]


def _as_added(
    spec: TokenizerSpec, term: str, first: tuple[int, ...], later: tuple[int, ...]
) -> Iterator[tuple[AddedToken, tuple[int, ...]]]:
    """`single_word` would keep a token that begins with a space from ever following a word."""
    is_word = not marks_start(spec) and not pl.Series([term]).str.contains(_UNSPACED).item()
    if not _is_one(spec, first):
        yield AddedToken(0, term, normalized=True, single_word=is_word, special=False), first
    has_mark = (spec.decoded[first[0]] or "").startswith(" ")
    if (first != later or has_mark) and not marks_start(spec):
        yield AddedToken(0, f" {term}", normalized=True, special=False), later


def _with_steps(spec: TokenizerSpec, tokens: list[NewToken]) -> TokenizerSpec:
    """Join the words of a piece, and spell for the decoder what it would else misread."""
    replacing = partial(steps.replace, regex=True)

    def literal(text: str) -> str:
        return "".join(c if c.isalnum() else rf"\x{{{ord(c):X}}}" for c in text)

    before, after = [], []
    for token in sorted(tokens, key=lambda token: -len(token.text)):
        if token.score is not None and _JOINER in token.text:
            joined = token.text[1:]  # without the mark of its first word
            words = literal(joined.replace(_JOINER, " "))
            before.append(replacing(rf"(?<!\S){words}(?![\w{literal(_JOINER)}])", joined))
        elif token.score is None:
            # ByteLevel takes "café" for the spelling of bytes, and a suffix stands for a space.
            text = token.text if token.reason == "special" else spec.normalize(token.text)
            is_bytes = (
                spec.byte_level and not text.isascii() and {*text} <= BYTE_OF_CHARACTER.keys()
            )
            if is_bytes or spec.suffix:
                spelled = spell(text.encode()) if spec.byte_level else text
                after.append(replacing(rf"\A{literal(text)}\z", spelled + spec.suffix))
    after += [replacing(literal(_JOINER), " ")] if before else []
    return spec.with_steps(before, after) if before or after else spec


def check_terms(
    old: TokenizerSpec, new: TokenizerSpec, terms: Sequence[str], markers: Sequence[str]
) -> None:
    """With `tokenizers`: each is one token, and a text that holds a term decodes as it did."""
    for marker in markers:
        if new.encode(marker) != [new.token_to_id[marker]]:
            raise _refused(marker, "it would still be cut")
    for term in terms:
        if not all(_is_one(new, ids) for ids in ways(new, term)):
            raise _refused(term, "it would still be cut, perhaps at a marker within it")
        text = f"{term}, {_LEAD} {term} {_LEAD} {term}."
        was, now = (
            spec.tokenizer.decode(spec.encode(text), skip_special_tokens=False)
            for spec in (old, new)
        )
        if old.prefix or old.suffix or old.model_type == "WordLevel":  # these keep no spaces
            was, now = was.replace(" ", ""), now.replace(" ", "")
        is_known = old.unk_id not in old.encode(text)
        if is_known and old.tokenizer.decoder and now not in (was, text):
            raise _refused(term, f"{quote(text)} would decode as {quote(now)}")


def warn_of_terms(
    old: TokenizerSpec, new: TokenizerSpec, terms: Sequence[str], markers: Sequence[str]
) -> None:
    known = [term for term in terms if all(_is_one(old, ids) for ids in ways(old, term))]
    known += [marker for marker in markers if marker in old.token_to_id]
    if known:
        notify("unused_option", f"one token already: {some([*map(quote, known)])}")
    if fresh := [old.normalize(term)[-len(term) :] for term in terms if term not in known]:
        texts = pl.Series([text for text in old.decoded.values() if text], dtype=pl.String)
        longer = texts.filter(texts.str.contains_any(fresh)).to_list()
        pairs = zip(longer, old.encode_all(longer), new.encode_all(longer), strict=True)
        if split := [quote(text.strip()) for text, was, now in pairs if len(now) > len(was)]:
            notify("assumed", f"these words hold a term, and now take more tokens: {some(split)}")


def _refused(text: str, why: str) -> ConfigError:
    return ConfigError(
        f"{quote(text)} cannot be made one token of this tokenizer: {why}. Leave it out. Nothing "
        "was written."
    )

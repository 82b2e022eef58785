"""Terms and markers: texts that are asked for by name, each as one token.

A term becomes entries of the model where it can: merges that rank last in a BPE, and pieces in a
Unigram. Else it is an added token, or two where a space is a part of the token after it.
"""

import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from vocabframe.errors import ConfigError, Place, notify
from vocabframe.learners.unigram import NAT
from vocabframe.methods.grow.learning import NewToken, with_tokens
from vocabframe.methods.grow.pieces import Entries
from vocabframe.methods.grow.words import fallback_bytes, marks_start
from vocabframe.settings.resizing import GrowJob
from vocabframe.show.text import quote, some
from vocabframe.tokenizer import steps
from vocabframe.tokenizer.checkpoint import read_text
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, spell

_LEAD = "zq"  # a word, after which a term stands behind a space
_JOINER = "\ufdd1"  # a noncharacter, which stands for a space within a piece
_WORD_END = "\ufdd2"  # another, which is put after a term that no letter follows
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
Parts = tuple[int, ...]


def read_terms(job: GrowJob) -> list[str]:
    """In their order, each once, without the blanks around it. A line feed or a tab is one too."""
    terms = [term.strip() or term * (" " not in term) for term in job.add_token]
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
    pieces: dict[str, Parts] = {}
    added: dict[str, tuple[AddedToken, Parts]] = {}  # by the text that is matched
    known = [marker for marker in markers if marker in spec.token_to_id]
    for term in terms:
        spelled = _as_entries(spec, term)
        tokens = [] if spelled else list(_as_added(spec, term))
        spelled = {text: ids for text, ids in spelled.items() if not _is_one(spec, ids)}
        known += [] if spelled or tokens else [term]
        pieces |= spelled
        for token, parts in tokens:
            text = spec.normalize(token.content) if token.normalized else token.content
            added.setdefault(text, (token, parts))
    for marker in markers:
        if spec.token_to_id.get(marker) not in spec.special_ids:
            added[marker] = AddedToken(0, marker), tuple(spec.encode(marker))
    if known:
        notify("unused_option", f"one token already: {some([*map(quote, known)])}")

    new = _merged(spec, pieces) if spec.model_type == "BPE" else _scored(spec, pieces)
    grown, numbered = with_tokens(spec, new), []
    for token, parts in added.values():
        if token.content in grown.token_to_id:
            raise _refused(token.content, "another token is spelled so")
        numbered.append(replace(token, id=len(spec.token_to_id) + len(new)))
        new.append(NewToken(token.content, None, parts, 0, "special" if token.special else "term"))
    return _with_steps(grown.with_added(numbered), list(pieces), numbered), new


def ways(spec: TokenizerSpec, term: str) -> tuple[Parts, Parts]:
    """A term's IDs at the start of a text, and after a space."""
    first, lead, later = spec.encode_all([term, _LEAD, f"{_LEAD} {term}"])
    return tuple(first), tuple(later[len(lead) :])


def _is_one(spec: TokenizerSpec, ids: Parts) -> bool:
    return len(ids) == 1 and ids[0] != spec.unk_id


def _has(text: str, pattern: str) -> bool:
    return bool(pl.Series([text]).str.contains(pattern).item())


def _stands_anywhere(term: str) -> bool:
    """A single character, a sign and a word of an unspaced script need no space before them."""
    return _has(term, rf"^.$|^\W+$|{_UNSPACED}")


def _as_entries(spec: TokenizerSpec, term: str) -> dict[str, Parts]:
    """The term's spellings as an entry of the model, with their old tokens, if it can be one."""
    kind, (first, later) = spec.model_type, ways(spec, term)
    if term.isspace() or not first or kind == "WordLevel":
        return {}
    if kind == "Unigram" and first == later and not marks_start(spec):
        term = _JOINER.join(term.split())  # the pre-tokenizer would mark each word
    lead, alone, after, within = map(spec.pretokens, (_LEAD, term, f"{_LEAD} {term}", _LEAD + term))
    if len(alone) > 1 or len(after) > len(lead) + 1 or (kind == "WordPiece" and alone[0][1:]):
        return {}
    spaced, bare = ("".join(words).removeprefix("".join(lead)) for words in (after, within))
    found = {alone[0] + spec.suffix: first, spaced + spec.suffix: later}
    if kind == "BPE":
        unmerged = {*spec.added_ids - spec.byte_ids, *fallback_bytes(spec), spec.unk_id}
        # Old merges may cross the edges of such a term. An added token is matched before them.
        is_added = _has(term, f"^.$|{_UNSPACED}") and not _in_an_entry(spec, re.escape(bare))
        return {} if is_added or unmerged.intersection(first + later) else found
    if _stands_anywhere(term):
        bare = spec.prefix * (len(within) == len(lead)) + bare
        found[bare] = Entries(spec, {}).parts(bare)
    ids = spec.token_to_id
    return {text: (ids[text],) if text in ids else parts for text, parts in found.items()}


def _in_an_entry(spec: TokenizerSpec, pattern: str) -> bool:
    return any(map(re.compile(pattern).search, spec.model.vocab))


def _merged(spec: TokenizerSpec, terms: Mapping[str, Parts]) -> list[NewToken]:
    """Merges that rank last only join whole old tokens, so they cut no word and lengthen no text.

    The longest pair goes first, so that the tokens on the way seldom occur in other words.
    """
    made: dict[tuple[str, str], tuple[int, NewToken]] = {}  # with their ranks
    for term, ids in terms.items():
        row = [NewToken(spec.id_to_token[id], None, (id,), 0) for id in ids]
        while len(row) > 1:
            pairs = [(left.text, right.text) for left, right in pairwise(row)]
            known = [pair for pair in pairs if pair in made]
            longest = max(pairs, key=lambda pair: len(pair[0] + pair[1]))
            pair = min(known, key=made.__getitem__, default=longest)
            at, text = pairs.index(pair), pair[0] + pair[1].removeprefix(spec.prefix)
            if text in spec.token_to_id:
                raise _refused(term, f"another token is spelled {quote(text)}")
            reason = "term" if text in terms else "term_part"
            parts = row[at].parts + row[at + 1].parts
            made.setdefault(pair, (len(made), NewToken(text, pair, parts, 0, reason)))
            row[at : at + 2] = [made[pair][1]]
    return [token for _, token in made.values()]


def _scored(spec: TokenizerSpec, pieces: Mapping[str, Parts]) -> list[NewToken]:
    """Each is as likely as the middle entry, or just likelier than any other way to spell it.

    One that stands anywhere has to outweigh the two pieces that may overlap its ends.
    """
    if spec.model_type != "Unigram" or not pieces:
        return [NewToken(text, None, parts, 0, "term") for text, parts in pieces.items()]
    old = Entries(spec, {})
    usual, mark = statistics.median_low(old.scores.values()), spec.pretokens(" a")[-1][:-1][-1:]
    entries = old.plus(dict.fromkeys(pieces, usual))
    known = entries.scores
    for text in sorted(pieces, key=len):
        rival = sum(known.get(part, old.lowest - 10) for part in entries.cut(text))
        is_forced = text[1:] and text[0] != mark and _stands_anywhere(text)
        least = float(-2 * int(old.lowest)) if is_forced else usual
        known[text] = max(least, (int(rival * NAT) + 1) / NAT)
    return [NewToken(text, None, parts, 0, "term", known[text]) for text, parts in pieces.items()]


def _as_added(spec: TokenizerSpec, term: str) -> Iterator[tuple[AddedToken, Parts]]:
    first, later = ways(spec, term)
    if term.isspace():  # it is matched before a normalizer can make a space of it
        ids = (*first, *spec.encode(_LEAD + term + _LEAD))
        if term not in map(spec.decoded.get, ids):
            yield AddedToken(0, term, special=False), first
        return
    if not first:
        raise _refused(term, "the tokenizer drops it")
    is_word = not marks_start(spec) and not _stands_anywhere(term)
    if not _is_one(spec, first):
        yield AddedToken(0, term, normalized=True, single_word=is_word, special=False), first
    has_mark = (spec.decoded[first[0]] or "").startswith(" ")
    is_apart = (first != later or has_mark) and not marks_start(spec)
    if is_apart and not (_is_one(spec, first) and _is_one(spec, later)):
        # `single_word` would keep a token that begins with a space from ever following a word.
        yield AddedToken(0, f" {term}", normalized=True, special=False), later


def _with_steps(spec: TokenizerSpec, pieces: list[str], added: list[AddedToken]) -> TokenizerSpec:
    """With the steps that some terms need in the normalizer, and that undo them in the decoder."""
    replacing = partial(steps.replace, regex=True)
    before, first, last = [], [], []
    for piece in sorted(pieces, key=len, reverse=True):
        if _JOINER in piece:  # it has several words, of which the first has a mark
            words = _literal(piece[1:].replace(_JOINER, " "))
            before.append(replacing(rf"(?<!\S){words}(?![\w{_literal(_JOINER)}])", piece[1:]))
            first = [replacing(_literal(_JOINER), " ")]
    # " heart attack" would cut " heart attacks". With a mark after it, it is matched only whole.
    spaced = [t.content[1:] for t in added if t.content[0] == " " and not t.special]
    whole = sorted((term for term in spaced if not _stands_anywhere(term)), key=len, reverse=True)
    ends = "|".join(re.escape(spec.pretokens(term)[-1]) for term in whole if _has(term, r"\w$"))
    if ends and _in_an_entry(spec, f"^({ends})."):
        terms = "|".join(_literal(spec.normalize(term)) for term in whole)
        before.append(replacing(rf"(?<!\w)(?:{terms})(?!\w)\K", _WORD_END))
        last += [steps.FUSE, steps.replace(_WORD_END, "")]
    normalizers, decoders = [*spec.pipeline.normalizers, *before], spec.pipeline.decoders
    spec = spec.with_steps(normalizers, decoders) if before else spec
    for token in added:
        text = spec.normalize(token.content) if token.normalized else token.content
        # ByteLevel takes "é" for the spelling of a byte, and a suffix stands for a space.
        is_bytes = spec.byte_level and not text.isascii() and {*text} <= BYTE_OF_CHARACTER.keys()
        if is_bytes or spec.suffix:
            spelled = spell(text.encode()) if spec.byte_level else text
            first.append(replacing(rf"\A{_literal(text)}\z", spelled + spec.suffix))
        elif text.isspace() and f"{text} " in _decoded(spec, text + _LEAD) and not spec.prefix:
            last += [steps.FUSE, steps.replace(f"{text} ", text)]  # the next word was marked
    return spec.with_steps(normalizers, [*first, *decoders, *last]) if first or last else spec


def _literal(text: str) -> str:
    return "".join(c if c.isalnum() else rf"\x{{{ord(c):X}}}" for c in text)


def _decoded(spec: TokenizerSpec, text: str) -> str:
    return str(spec.tokenizer.decode(spec.encode(text), skip_special_tokens=False))


def check_terms(old: TokenizerSpec, new: TokenizerSpec, terms: Sequence[str]) -> None:
    """With `tokenizers`: each is one token, and a text that holds a term decodes as it did."""
    for term in filter(str.strip, terms):
        if not all(_is_one(new, ids) for ids in ways(new, term)):
            raise _refused(term, "it would still be cut, perhaps at a marker within it")
        text = f"{term}, {_LEAD} {term} {_LEAD} {term}."
        was, now = _decoded(old, text), _decoded(new, text)
        if old.prefix or old.suffix or old.model_type == "WordLevel":  # these keep no spaces
            was, now = was.replace(" ", ""), now.replace(" ", "")
        is_known = old.unk_id not in old.encode(text)
        if is_known and old.tokenizer.decoder and now not in (was, text):
            raise _refused(term, f"{quote(text)} would decode as {quote(now)}")


def _refused(text: str, why: str) -> ConfigError:
    return ConfigError(
        f"{quote(text)} cannot be made one token of this tokenizer: {why}. Leave it out. Nothing "
        "was written."
    )

"""SentencePiece's kind of tokenizer, which a .model and a GGUF both hold, to and from ours."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from tokenizers import normalizers

from vocabframe.formats import ranks as ranking
from vocabframe.formats.base import Configured, UnfitError, in_order
from vocabframe.formats.sample import any_of
from vocabframe.tokenizer import building, steps
from vocabframe.tokenizer.entries import AddedToken, Json
from vocabframe.tokenizer.limits import check_charsmap
from vocabframe.tokenizer.roles import frame_of
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import FALLBACK_BYTES
from vocabframe.tokenizer.steps import Step, replace, split

MARK = "▁"
_ENDS, _RUNS = rf"\A +|[ {MARK}]+\z", " {2,}"
_NEVER = -1000.0  # a score with which Unigram does not choose a piece for its spelling
_STAND_INS = 0x10FFFD  # downwards from here: characters for private use
_KNOWN_STEPS = {"Precompiled", "Prepend", "Replace", "Strip"}
_KNOWN_STEPS |= {"CharDelimiterSplit", "Metaspace", "Split", "WhitespaceSplit"}


class Kind(IntEnum):
    """The two formats number these alike."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


WHOLE = (Kind.UNKNOWN, Kind.CONTROL, Kind.USER_DEFINED)  # llama.cpp looks for these in a text


def kinds_of(spec: TokenizerSpec) -> list[Kind]:
    """By ID."""
    kinds = dict.fromkeys(spec.id_to_token, Kind.NORMAL)
    kinds |= dict.fromkeys(spec.added_ids, Kind.USER_DEFINED)
    kinds |= dict.fromkeys(spec.special_ids, Kind.CONTROL)
    return list(kinds.values())


@dataclass(frozen=True)
class Pieces:
    texts: Sequence[str]
    scores: Sequence[float]
    kinds: Sequence[int]
    is_bpe: bool
    charsmap: bytes  # the rules of normalization, compiled
    adds_space: bool  # before the text
    tidies_spaces: bool  # it drops those at the ends, and makes one of a run

    def named(self, *kinds: Kind) -> dict[str, int]:
        return {text: id for id, text in enumerate(self.texts) if self.kinds[id] in kinds}

    def tokenizer(
        self,
        opening: Sequence[str],
        closing: Sequence[str],
        added: Sequence[AddedToken],
        *,
        restarts: bool = False,
    ) -> TokenizerSpec:
        """With `restarts`, a user's symbols are among `added`, and a text begins anew after one."""
        symbols = {} if restarts else self.named(Kind.USER_DEFINED)
        normalizer, cutting = self._pipeline(list(symbols))
        if self.is_bpe and not (self.adds_space or self.charsmap or self.tidies_spaces):
            added = [*added, *(AddedToken(i, t, True, special=False) for t, i in symbols.items())]
            symbols = {}
        elif self.is_bpe and symbols:  # an added token would get a space put after it
            cutting.append(split(any_of(symbols)))
        # The model must not choose a marker or a byte for its spelling, so that is cut in two.
        unspelled = self.named(Kind.UNKNOWN, Kind.CONTROL, Kind.BYTE)
        if self.is_bpe and symbols and unspelled:
            cutting.append(split(rf"\A(?=(?:{any_of(unspelled)})\z).", "MergedWithPrevious"))
        elif not self.is_bpe and (places := self._unknown_within_markers()):
            cutting.append(split("|".join(places), "MergedWithPrevious"))
        decoders = [replace(MARK, " "), steps.BYTE_FALLBACK, steps.FUSE]
        return building.new_tokenizer(
            self._model(bool(symbols)),
            added,
            opening=opening,
            closing=closing,
            named=list(symbols),
            normalizers=normalizer,
            pre_tokenizers=cutting,
            decoders=decoders + [steps.STRIP_FIRST_SPACE] * self.adds_space,
        )

    def _unknown_within_markers(self) -> list[str]:
        """Regexes that end beside an unknown character, whose score is even lower than theirs."""
        known, places = self.named(Kind.NORMAL), []
        for text in self.named(Kind.UNKNOWN, Kind.BYTE):
            lacks = [character not in known for character in text]
            if any(lacks):
                at = lacks.index(not lacks[0]) if not all(lacks) else 1
                places.append(f"{re.escape(text[:at])}(?={re.escape(text[at:])})")
        return places

    def _pipeline(self, symbols: list[str]) -> tuple[list[Step], list[Step]]:
        normalizer: list[Step] = []
        if self.charsmap:
            check_charsmap(self.charsmap)
            apply = normalizers.Precompiled(self.charsmap).normalize_str
            compiled = base64.b64encode(self.charsmap).decode()
            # A user's symbol is not normalized, so another character stands in for it meanwhile.
            changed = sorted((t for t in symbols if apply(t) != t), key=len, reverse=True)
            hidden = {text: chr(_STAND_INS - n) for n, text in enumerate(changed)}
            normalizer += [replace(text, stand_in) for text, stand_in in hidden.items()]
            normalizer += [steps.precompiled(compiled)]
            normalizer += [replace(stand_in, text) for text, stand_in in hidden.items()]
            spans_words = any(MARK in text[1:] for text in self.texts)
            if self.adds_space and self.tidies_spaces and apply(MARK) == " " and not spans_words:
                # The same tokens as below, and far faster to encode.
                return normalizer, [steps.AT_SPACES, steps.metaspace(MARK, starts_words=True)]
        if self.tidies_spaces:
            normalizer += [replace(_RUNS, " ", regex=True), replace(_ENDS, "", regex=True)]
        normalizer += [steps.prepend(MARK)] * self.adds_space
        return [*normalizer, replace(" ", MARK)], []

    def _model(self, takes_whole: bool) -> Json:
        unk, unk_id = next(iter(self.named(Kind.UNKNOWN).items()), (None, None))
        has_bytes = Kind.BYTE in self.kinds
        if self.is_bpe:
            ranks = {text: -self.scores[id] for text, id in self.named(Kind.NORMAL).items()}
            return building.bpe(
                {text: id for id, text in enumerate(self.texts)},
                ranking.merges_for(ranks),
                unk_token=unk,
                fuse_unk=True,
                ignore_merges=takes_whole,
                byte_fallback=has_bytes,
            )
        scores = [_NEVER] * len(self.texts)
        for id in self.named(Kind.NORMAL).values():
            scores[id] = self.scores[id]
        for text, id in self.named(Kind.USER_DEFINED).items():
            scores[id] = (len(text.encode()) - 1) / 10  # as SentencePiece scores it
        for id in self.named(Kind.CONTROL).values():
            scores[id] = 0.0
        return building.unigram(zip(self.texts, scores, strict=True), unk_id, has_bytes)

    @classmethod
    def of(cls, source: Configured, consumer: str) -> Self:
        """What the pipeline does with spaces is found by trying it. A sample checks the rest."""
        spec = source.spec
        if spec.byte_level or spec.prefix or spec.suffix or spec.model_type == "WordLevel":
            kind = "is over bytes" if spec.byte_level else f"is a {spec.model_type} over words"
            raise UnfitError(
                f"{consumer} holds a Unigram or a BPE over characters, and this tokenizer {kind}."
            )
        unknown = [kind for kind in spec.pipeline.input_kinds if kind not in _KNOWN_STEPS]
        if unknown or set(spec.pipeline.replaced(regex=True)) - {_ENDS, _RUNS}:
            kind = unknown[0] if unknown else "Replace"
            raise UnfitError(f"{consumer} has nothing like this tokenizer's {kind} step.")
        if not _spelled(spec, "a b").endswith(f"a{MARK}b"):
            raise UnfitError(f"{consumer} spells a space {MARK}, and this tokenizer does not.")
        texts, kinds = in_order(spec, consumer), kinds_of(spec)
        listed = {id for id, stage in spec.named_ids.items() if stage == "post_processor"}
        for id in listed.difference(spec.added_ids, *frame_of(spec)):  # as `tokenizer` lists them
            kinds[id] = Kind.USER_DEFINED
        if spec.byte_ids and not spec.token_to_id.keys() >= set(FALLBACK_BYTES):
            raise UnfitError(f"{consumer} needs a piece for each of the 256 bytes, or for none.")
        for id in spec.byte_ids:
            kinds[id] = Kind.BYTE
        unk_id = spec.unk_id
        if unk_id is None and spec.byte_ids:  # transformers then names it only in the settings
            unk_id = source.role("unk")
        if unk_id is not None and unk_id not in spec.byte_ids:
            kinds[unk_id] = Kind.UNKNOWN
        if is_bpe := spec.model_type == "BPE":
            left_over = ranking.unreached(spec).items()
            normal = {t: n for t, n in left_over if kinds[spec.token_to_id[t]] is Kind.NORMAL}
            ranking.refuse_unlisted_pairs(normal, consumer)
            ranks = ranking.ranks_of(spec)
            scores = [float(-ranks.get(text, len(ranks))) for text in texts]
        else:
            stated = spec.model.scores.tolist()
            scores = [stated[id] if kind is Kind.NORMAL else 0.0 for id, kind in enumerate(kinds)]
        return cls(
            texts,
            scores,
            kinds,
            is_bpe,
            base64.b64decode(spec.pipeline.charsmap),
            adds_space=_spelled(spec, "a") == f"{MARK}a",
            tidies_spaces=_spelled(spec, "a  b") == _spelled(spec, "a b"),
        )


def _spelled(spec: TokenizerSpec, text: str) -> str:
    """As the model gets it."""
    return "".join(spec.pretokens(text))

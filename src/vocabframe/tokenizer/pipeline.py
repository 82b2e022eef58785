"""The stages around a tokenizer's model, and what they allow: may a text be encoded in pieces?"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from typing import Any, Self

from tokenizers import Tokenizer

from vocabframe.engine import cuts
from vocabframe.tokenizer import exact_json
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.pretokens import GPT2, Patterns
from vocabframe.tokenizer.steps import Step, metaspace, split

_NO_ENTRIES = {"type": "BPE", "vocab": {}, "merges": []}
# Normalizers that keep a space and never look across one.
_LOCAL = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase"}
# These may also delete a character or make it a blank, and so lengthen a run of blanks.
_CLEANING = _LOCAL | {"BertNormalizer", "Nmt", "Precompiled", "StripAccents"}
_DROPS_BLANKS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
# Polars and tokenizers have the tables of different versions of Unicode, the oldest
# being those of 9.0 in tokenizers' normalizers. They agree on every character of that version, and
# on the places that are set aside for emoji; a test tries them.
UNSETTLED = r"[^\p{Age=9.0}\p{Extended_Pictographic}]"


def steps(stage: Step | None) -> list[Step]:
    """The steps of one stage of the pipeline, with nested sequences laid flat."""
    if stage is None:
        return []
    for key in ("normalizers", "pretokenizers", "processors", "decoders"):
        if key in stage:
            return [step for inner in stage[key] for step in steps(inner)]
    return [stage]


def sequence(key: str, parts: Sequence[Step]) -> Step | None:
    """The inverse of `steps`. `key` is "normalizers", "pretokenizers" or "decoders"."""
    return {"type": "Sequence", key: list(parts)} if parts[1:] else next(iter(parts), None)


@dataclass(frozen=True)
class Pipeline:
    """Each stage is as its file has it."""

    normalizer: Step | None = None
    pre_tokenizer: Step | None = None
    post_processor: Step | None = None
    decoder: Step | None = None
    padding: Step | None = None

    @classmethod
    def read(cls, document: Mapping[str, Any]) -> Self:
        return cls(*map(document.get, cls.__annotations__))

    @property
    def normalizers(self) -> list[Step]:
        return steps(self.normalizer)

    @property
    def pre_tokenizers(self) -> list[Step]:
        return steps(self.pre_tokenizer)

    @property
    def decoders(self) -> list[Step]:
        return steps(self.decoder)

    @cached_property
    def library(self) -> Tokenizer:
        """These stages in tokenizers, without entries and so quick to load."""
        stages = {name: getattr(self, name) for name in self.__annotations__}
        return Tokenizer.from_str(
            exact_json.dumps(stages | {"padding": None, "model": _NO_ENTRIES})
        )

    def normalize(self, text: str) -> str:
        normalizer = self.library.normalizer
        return text if normalizer is None else normalizer.normalize_str(text)

    @property
    def input_kinds(self) -> list[str]:
        """The types of the normalizers and then of the pre-tokenizers."""
        return [step["type"] for step in self.normalizers + self.pre_tokenizers]

    def replaced(self, *, regex: bool = False) -> list[str]:
        """The texts that the normalizers replace, or else the regexes."""
        patterns = (step["pattern"] for step in self.normalizers if step["type"] == "Replace")
        return [text for each in patterns if (text := each.get("Regex" if regex else "String"))]

    @property
    def charsmap(self) -> str:
        """SentencePiece's rules of normalization in base64, or nothing."""
        return next(filter(None, (s.get("precompiled_charsmap") for s in self.normalizers)), "")

    @property
    def marks_only_first(self) -> bool:
        """Whether a space is put before a text, but not after each added token in it."""
        return any(step.get("prepend_scheme") == "first" for step in self.pre_tokenizers)

    @property
    def byte_patterns(self) -> tuple[str, ...] | None:
        """The regexes that cut a text in turn, if that is all that precedes its bytes."""
        *before, last = self.pre_tokenizers or [{}]
        if last.get("type") != "ByteLevel" or last.get("add_prefix_space", True):
            return None
        patterns = []
        for step in before:
            if step.get("type") == "Digits":
                patterns.append(r"\p{N}" if step["individual_digits"] else r"\p{N}+")
            elif step.get("behavior") == "Isolated" and "Regex" in step.get("pattern", {}):
                patterns.append(step["pattern"]["Regex"].replace(r"\p{N}{1,1}", r"\p{N}"))
            else:
                return None
        return (*patterns, *[GPT2] * last.get("use_regex", True))

    @cached_property
    def space_mark(self) -> str:
        """How the model gets a space, unless it is over bytes."""
        for step in self.normalizers + self.pre_tokenizers:
            if step.get("type") == "Metaspace":
                return str(step["replacement"])
            if step.get("type") == "Replace" and step["pattern"].get("String") == " ":
                return str(step["content"]) or " "
        return " "

    def cuts_at_spaces(self, added: Sequence[AddedToken]) -> bool:
        """Whether cutting before each U+0020 that follows a non-blank leaves the tokens the same.

        Only pipelines for which that follows from the steps' definitions say yes.
        """
        normalizers, splitters = self.normalizers, self.pre_tokenizers
        kinds = {step.get("type") for step in normalizers}
        for token in added:
            content = self.normalize(token.content) if token.normalized else token.content
            if token.rstrip or not content or re.search(r"\S\s", content):
                return False
            # One that starts with a blank may need to see what stands to its left.
            blanks_may_join = token.normalized and kinds - _LOCAL
            if content[:1].isspace() and (token.single_word or blanks_may_join):
                return False
        while splitters and _splits_off_characters(splitters[0]):
            splitters = splitters[1:]
        # "first" treats the start of the text specially, and every piece would have a start.
        if not splitters or any(step.get("prepend_scheme") == "first" for step in splitters[1:]):
            return False

        first, kind = splitters[0], splitters[0].get("type")
        if kind in _DROPS_BLANKS:
            # Strip takes blanks from a piece's ends, which a later step might have made letters.
            after_strip = dropwhile(lambda step: step.get("type") != "Strip", normalizers)
            fits = (step.get("type") in _CLEANING or tidies_blanks(step) for step in normalizers)
            return all(fits) and all(map(tidies_blanks, after_strip))
        if kinds - _LOCAL and any(token.normalized and token.lstrip for token in added):
            return False
        if kind == "CharDelimiterSplit":
            return first["delimiter"] == " " and kinds <= _CLEANING
        if kind == "Metaspace":
            return bool(first.get("split", True)) and kinds <= _CLEANING
        if kind == "ByteLevel":
            return bool(first.get("use_regex", True)) and kinds <= _LOCAL
        if kind == "Split" and first["behavior"] == "Isolated":
            known = self.patterns or Patterns.of([first["pattern"].get("Regex", "")])
            return bool(known and not known.are_phrases) and kinds <= _LOCAL
        return False

    def drops_blanks(self, added: Sequence[AddedToken]) -> bool:
        """Whether spaces and line feeds only part words, so that a text may be cut before any."""
        return (
            self.cuts_at_spaces(added)
            and self.pre_tokenizers[0].get("type") in _DROPS_BLANKS
            and not any(re.search(r"\s", t.content + self.normalize(t.content)) for t in added)
            and len(self.normalize("a b\nc\r\nd").split()) == 4
        )

    @cached_property
    def patterns(self) -> Patterns | None:
        """Our own way to the pre-tokens.

        The model gets them as bytes, with at most NFC before; or as text, with `space_mark`.
        """
        first, *rest = self.pre_tokenizers or [{}]
        regex = first.get("pattern", {}).get("Regex", "")
        if first == split(regex) and rest in ([], [metaspace(self.space_mark)]):
            return None if self.normalizers else Patterns.of([regex])
        if any(step.get("type") != "NFC" for step in self.normalizers):
            return None
        if first.get("type") == "ByteLevel" and first.get("use_regex", True) and not rest:
            return Patterns.of([GPT2], is_spaced=first.get("add_prefix_space", True))
        return Patterns.of(self.byte_patterns or ())

    @property
    def finest_cut(self) -> cuts.Cut | None:
        """A rule for text that holds no added token."""
        if self.input_kinds == ["BertNormalizer", "BertPreTokenizer"]:
            parts_han = self.normalizers[0].get("handle_chinese_chars")
            return cuts.AROUND_BERT_WORDS if parts_han else None
        return self.patterns.cut if self.patterns and not self.patterns.are_phrases else None


def renumbered(stage: Step | None, new_id: Callable[[int], int | None]) -> Step | None:
    """A post-processor or a padding, with other IDs."""
    if stage is None:
        return None
    result = dict(stage)
    if "pad_id" in stage:
        result["pad_id"] = new_id(stage["pad_id"])
    if "processors" in stage:
        result["processors"] = [renumbered(inner, new_id) for inner in stage["processors"]]
    for key in stage.keys() & {"cls", "sep"}:
        result[key] = [stage[key][0], new_id(stage[key][1])]
    if "special_tokens" in stage:
        result["special_tokens"] = {
            name: token | {"ids": list(map(new_id, token["ids"]))}
            for name, token in stage["special_tokens"].items()
        }
    return result


def _splits_off_characters(step: Step) -> bool:
    if step.get("type") == "Punctuation":
        return step.get("behavior", "Isolated") in ("Isolated", "Contiguous")
    return step.get("type") == "Digits"


def tidies_blanks(step: Step) -> bool:
    if step.get("type") == "Replace":
        return step["pattern"].get("Regex") in (" {2,}", r"\s+") and step["content"] == " "
    return step.get("type") == "Strip"

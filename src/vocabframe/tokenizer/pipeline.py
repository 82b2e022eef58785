"""What a tokenizer's normalizer and pre-tokenizer allow: may a text be encoded in pieces?"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from vocabframe.engine import cuts
from vocabframe.tokenizer.splits import SPLITS, Phrases, Split

Step = Mapping[str, Any]

# Normalizers that keep a space and never look across one.
_LOCAL = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase"}
# These may also delete a character or make it a blank, and so lengthen a run of blanks.
_CLEANING = _LOCAL | {"BertNormalizer", "Nmt", "Precompiled", "StripAccents"}
_DROPS_BLANKS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_DIGITS = re.compile(r"(?<=\\p\{N\})(\+|\{1,[1-9]\d*\})")
# Letters, digits or signs, with the spaces before them; an apostrophe also joins the letters after
# it. Two neighbours alone decide each cut, so no piece can cross one, and a model gives the same
# tokens with and without this rule.
_SIGN = r"[^ \t-\r\p{L}\p{M}\p{N}]"
WORDS = rf" *(?:{_SIGN}*['’])?[\p{{L}}\p{{M}}]+| *\p{{N}}+| *{_SIGN}+| +|[\t-\r]+"
SINGLE_DIGITS = WORDS.replace(r"\p{N}+|", r"\p{N}|")
# Our own rules, for any number of digits; Llama 3's and Qwen 2's are among them. No match runs
# from a non-blank into a space.
_KNOWN_PATTERNS = {SINGLE_DIGITS, *(_DIGITS.sub("", Split(split=rule).pattern) for rule in SPLITS)}
# Polars, gigatoken and tokenizers have the tables of different versions of Unicode, the oldest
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


def check_shape(document: Any) -> None:
    """Raise ValueError unless the parts of a tokenizer.json that we read are objects."""
    if not isinstance(document, dict):
        raise ValueError("it is no JSON object")
    parts = [document.get("model"), *(document.get("added_tokens") or [])]
    for stage in ("normalizer", "pre_tokenizer", "post_processor", "decoder", "padding"):
        parts += steps(document.get(stage))
    for part in parts:
        if not isinstance(part, dict):
            raise ValueError(f"{str(part)[:40]} stands where an object should")


def cuts_at_spaces(document: Mapping[str, Any], normalize: Callable[[str], str]) -> bool:
    """Whether cutting before each U+0020 that follows a non-blank leaves the tokens the same.

    Only pipelines for which that follows from the steps' definitions say yes.
    """
    normalizers = steps(document.get("normalizer"))
    splitters = steps(document.get("pre_tokenizer"))
    kinds = {step.get("type") for step in normalizers}
    added = document.get("added_tokens") or []
    for token in added:
        content = normalize(token["content"]) if token["normalized"] else token["content"]
        if token["rstrip"] or not content or re.search(r"\S\s", content):
            return False
        # One that starts with a blank may need to see what stands to its left.
        blanks_may_join = token["normalized"] and kinds - _LOCAL
        if content[:1].isspace() and (token["single_word"] or blanks_may_join):
            return False
    while splitters and _splits_off_characters(splitters[0]):
        splitters = splitters[1:]
    # "first" treats the start of the text specially, and every piece would have a start.
    if not splitters or any(step.get("prepend_scheme") == "first" for step in splitters[1:]):
        return False

    first, kind = splitters[0], splitters[0].get("type")
    if kind in _DROPS_BLANKS:
        return all(step.get("type") in _CLEANING or tidies_blanks(step) for step in normalizers)
    if kinds - _LOCAL and any(token["normalized"] and token["lstrip"] for token in added):
        return False
    if kind == "CharDelimiterSplit":
        return first["delimiter"] == " " and kinds <= _CLEANING
    if kind == "Metaspace":
        return bool(first.get("split", True)) and kinds <= _CLEANING
    if kind == "ByteLevel":
        return bool(first.get("use_regex", True)) and kinds <= _LOCAL
    if kind == "Split" and first["behavior"] == "Isolated":
        pattern = _DIGITS.sub("", first["pattern"].get("Regex", ""))
        return pattern in _KNOWN_PATTERNS and kinds <= _LOCAL
    return False


def drops_blanks(document: Mapping[str, Any], normalize: Callable[[str], str]) -> bool:
    """Whether spaces and line feeds only part words, so that a text may be cut before any."""
    splitters = steps(document.get("pre_tokenizer"))
    contents = [token["content"] for token in document.get("added_tokens") or []]
    return (
        cuts_at_spaces(document, normalize)
        and splitters[0].get("type") in _DROPS_BLANKS
        and not any(re.search(r"\s", content + normalize(content)) for content in contents)
        and len(normalize("a b\nc\r\nd").split()) == 4
    )


def byte_split(document: Mapping[str, Any]) -> Split | None:
    """The rule, if the pipeline is one of ours and then bytes, with at most NFC before them."""
    return _rule_among(document, lambda n: (Split(split=rule, digits=n) for rule in SPLITS))


def phrase_split(document: Mapping[str, Any]) -> Split | None:
    """The rule, if the pipeline is that of `bpe --superwords`."""
    marks = ("ignore_merges", "continuing_subword_prefix", "end_of_word_suffix")
    model = document["model"]
    if "merges" not in model or any(map(model.get, marks)) or steps(document.get("normalizer")):
        return None
    return _rule_among(document, lambda digits: [Phrases(digits=digits)])


def _rule_among(
    document: Mapping[str, Any], rules: Callable[[int | None], Iterable[Split]]
) -> Split | None:
    *before, last = steps(document.get("pre_tokenizer")) or [{}]
    is_nfc = all(step.get("type") == "NFC" for step in steps(document.get("normalizer")))
    if not is_nfc or last.get("type") != "ByteLevel" or last.get("add_prefix_space", True):
        return None
    if last.get("use_regex", True):
        return None if before else next((s for s in rules(None) if s.rule == "gpt2"), None)
    if len(before) != 1 or before[0].get("behavior") != "Isolated" or before[0].get("invert"):
        return None
    pattern = before[0].get("pattern", {}).get("Regex", "")
    repeat = re.search(r"\\p\{N\}(?:\{1,([1-9]\d?)\}|(?=\|))", pattern)  # Qwen has a bare \p{N}
    digits = int(repeat[1] or 1) if repeat else None
    spelled_out = pattern.replace(r"\p{N}|", r"\p{N}{1,1}|")
    return next((split for split in rules(digits) if split.pattern in (pattern, spelled_out)), None)


def cut_around_words(document: Mapping[str, Any]) -> cuts.Cut | None:
    """For BERT's pipeline, in which blanks and punctuation part words whatever surrounds them."""
    normalizers, splitters = (
        steps(document.get(stage)) for stage in ("normalizer", "pre_tokenizer")
    )
    if [step.get("type") for step in normalizers + splitters] != [
        "BertNormalizer",
        "BertPreTokenizer",
    ]:
        return None
    return cuts.AROUND_BERT_WORDS if normalizers[0].get("handle_chinese_chars") else None


def _splits_off_characters(step: Step) -> bool:
    if step.get("type") == "Punctuation":
        return step.get("behavior", "Isolated") in ("Isolated", "Contiguous")
    return step.get("type") == "Digits"


def tidies_blanks(step: Step) -> bool:
    if step.get("type") == "Replace":
        return step["pattern"].get("Regex") in (" {2,}", r"\s+") and step["content"] == " "
    return step.get("type") == "Strip"


def marking(mark: str) -> dict[str, Any]:
    return {"type": "Metaspace", "replacement": mark, "prepend_scheme": "never", "split": False}

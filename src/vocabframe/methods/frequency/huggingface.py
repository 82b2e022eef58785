"""A frequency vocabulary as a WordLevel tokenizer.json that scans as we do."""

import polars as pl

from vocabframe import scan
from vocabframe.errors import ArtifactError, Flag
from vocabframe.methods.frequency.codec import fusing, has_no_spaces
from vocabframe.result.result import Vocabulary
from vocabframe.settings import ScanConfig
from vocabframe.show.text import quote
from vocabframe.tokenizer import steps
from vocabframe.tokenizer.building import new_tokenizer, wordlevel
from vocabframe.tokenizer.entries import AddedToken

# tokenizers lowers one character at a time, and so knows no final sigma.
_CASED = r"[\p{Cased}&&\P{Case_Ignorable}]"
_FINAL_SIGMA = rf"{_CASED}\p{{Case_Ignorable}}*\KΣ(?!\p{{Case_Ignorable}}*{_CASED})"

_STARTS = {"word": r"[\p{L}\p{Han}]", "number": r"[\p{N}&&\P{Han}]"}
_KIND_PATTERNS = {
    "newline": r"\A\n\z",
    "space": r"\A(?!\n\z)\s+\z",
    "word": rf"\A\s*{_STARTS['word']}[\s\S]*",
    "number": rf"\A\s*{_STARTS['number']}[\s\S]*",
    "symbol": r"\A\s*[^\s\p{L}\p{Han}\p{N}][\s\S]*",
}
# What the two regex engines are most likely to disagree on.
_PROBE = "It's 1,5 kg—x²½ ‿ _a_b\u00a0c\n^d$ é e\u0301 ΟΔΟΣ ß İ 山川 ٣ Ⅷ a\u200db 👍🏽\tend.\r\n"


def tokenizer_json(vocabulary: Vocabulary, config: ScanConfig) -> str:
    if config.scanner == "unicode" or config.ngrams or config.stem:
        unlike = Flag("ngrams" if config.ngrams else "stem")
        unlike = Flag("scanner", "unicode") if config.scanner == "unicode" else unlike
        advice = "Export as vocab-txt or csv, or build without it."
        raise ArtifactError(
            f"tokenizers has nothing like {unlike}, so its IDs would differ. {advice}"
        )
    frame = vocabulary.frame
    reserved = frame.filter("reserved").select("id", "text")
    text = new_tokenizer(
        wordlevel(vocabulary.token_to_id, "<unk>"),
        [AddedToken(id, text) for id, text in reserved.iter_rows()],
        normalizers=_normalizers(config),
        pre_tokenizers=_pre_tokenizers(config),
        decoders=_decoders(config),
    ).text
    if config.pattern is not None:
        _check_pattern(text, config, frame["text"].head(2000).to_list())
    return text


def _normalizers(config: ScanConfig) -> list[steps.Step]:
    found = [steps.replace(r"\r\n?", "\n", regex=True)]
    if config.normalize != "none":
        found.append(steps.plain(config.normalize.upper()))
    if config.lowercase:
        found += [steps.replace(_FINAL_SIGMA, "ς", regex=True), steps.plain("Lowercase")]
    return found


def _decoders(config: ScanConfig) -> list[steps.Step]:
    """Without any, tokens are joined by spaces."""
    marking, parting = [], []
    for mark, first in zip("\ufdd0\ufdd1", fusing(config), strict=False):  # two non-characters
        marking.append(steps.replace(rf"\A(?={first})", mark, regex=True))
        marking.append(steps.replace(rf"\A{mark}.*\K\z", mark, regex=True))
        parting += [steps.replace(2 * mark, " "), steps.replace(mark, "")]
    return [] if has_no_spaces(config) else [*marking, steps.FUSE, *parting]


def _pre_tokenizers(config: ScanConfig) -> list[steps.Step]:
    """Keep the pattern's matches, then remove each whole token of a dropped kind or a stop word."""
    kinds = _KIND_PATTERNS
    if config.scanner == "whitespace":
        kinds = {"newline": kinds["newline"], "space": kinds["space"], "word": r"\A\S+"}
    removed = [kinds[kind] for kind in config.drop_kind if kind in kinds]
    if config.stop_words:
        spelled = ("".join(f"\\x{{{ord(c):X}}}" for c in word) for word in config.stop_words)
        removed.append(rf"\A(?:{'|'.join(spelled)})\z")
    keep = steps.split(scan.pattern(config), "Removed", invert=True)
    return [keep, *(steps.split(pattern, "Removed") for pattern in removed)]


def _check_pattern(text: str, config: ScanConfig, entries: list[str]) -> None:
    """A user's pattern goes to another regex engine, so try both on the entries and a probe."""
    from tokenizers import Tokenizer

    advice = "Build with a pattern that both read alike, such as one of \\p{L} and \\p{N}."
    try:
        theirs = Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises nothing narrower
        raise ArtifactError(f"tokenizers cannot read the pattern: {error}. {advice}") from error
    for sample in (_PROBE, " ".join(entries), "\n".join(entries)):
        pieces = theirs.pre_tokenizer.pre_tokenize_str(theirs.normalizer.normalize_str(sample))
        ours = scan.scan(pl.DataFrame({"document": [0], "text": [sample]}), config)["text"]
        pairs = zip([*ours, ""], [*(piece for piece, _ in pieces), ""], strict=False)
        if differing := next((pair for pair in pairs if pair[0] != pair[1]), None):
            raise ArtifactError(
                f"tokenizers reads the pattern differently: it finds {quote(differing[1])} where "
                f"we find {quote(differing[0])}. {advice}"
            )

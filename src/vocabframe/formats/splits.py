"""How llama.cpp and tiktoken cut text before a byte-level BPE sees it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from vocabframe.formats.base import UnfitError
from vocabframe.formats.sample import warn_of_difference
from vocabframe.tokenizer import steps
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.splits import Phrases, Split

GPT2, GPT4, QWEN35 = (Split(split=rule).pattern for rule in ("gpt2", "gpt4", "qwen35"))
QWEN2 = GPT4.replace(r"\p{N}{1,3}", r"\p{N}")
DIGIT = r"\p{N}"
PHRASES = Phrases().pattern
_ACROSS_PHRASES = re.compile("[Ċč][^Ċč]|[0-9][^0-9]|[^0-9][0-9]")  # Ċ is LF, and č is CR


@dataclass(frozen=True)
class Pre:
    """One of llama.cpp's pre-tokenizers."""

    names: str  # its values of tokenizer.ggml.pre; the first is the one that we write
    patterns: tuple[str, ...]  # each cuts the pieces that the one before it left
    ignore_merges: bool = False  # a pre-token that is a token is taken whole
    as_one: str | None = None  # for tiktoken: one pattern that cuts as the several do

    @property
    def name(self) -> str:
        return self.names.split()[0]


# A row belongs here once the tests find that llama.cpp gives the IDs of tokenizers with it.
PRES = (
    Pre("gpt-2 phi-2 mpt olmo jais roberta-bpe modern-bert exaone4 trillion", (GPT2,)),
    Pre("dbrx smaug-bpe chatglm-bpe", (GPT4,)),
    Pre("llama-bpe llama3 llama-v3 falcon3 lfm2", (GPT4,), ignore_merges=True),
    Pre("qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan", (QWEN2,)),
    Pre("qwen35", (QWEN35,)),
    Pre(
        "smollm starcoder refact command-r codeshell exaone minerva-7b",
        (DIGIT, GPT2),
        as_one=GPT2.replace(r" ?\p{N}+", DIGIT).replace(r"(?!\S)", r"(?![^\s\p{N}])"),
    ),
    Pre("superbpe", (PHRASES,)),
)


def crosses_phrases(patterns: tuple[str, ...] | None, merges: Iterable[Iterable[str]]) -> bool:
    """superbpe cuts less often than our rule, which only a token across such a place shows."""
    return patterns == (PHRASES,) and any(_ACROSS_PHRASES.search("".join(m)) for m in merges)


def pre_tokenizers(patterns: tuple[str, ...], add_prefix_space: bool = False) -> list[steps.Step]:
    """In the forms that the models' own files have."""
    cutting = [steps.EACH_DIGIT if each == DIGIT else steps.split(each) for each in patterns]
    if patterns[-1] == GPT2:
        return [*cutting[:-1], steps.byte_level(use_regex=True, add_prefix_space=add_prefix_space)]
    return [*cutting, steps.byte_level()]


def check_byte_level(spec: TokenizerSpec, consumer: str) -> None:
    """Refuse a BPE that does more than normalize to NFC, cut and merge."""
    kinds = set(spec.pipeline.input_kinds[: len(spec.pipeline.normalizers)])
    if others := sorted(kinds - {"NFC"}):
        raise UnfitError(f"This tokenizer normalizes text ({others[0]}), and {consumer} does not.")
    if spec.prefix or spec.suffix:
        raise UnfitError(f"{consumer} cannot mark a word's pieces with {spec.prefix}{spec.suffix}.")
    if lacking := 256 - len(spec.byte_ids):
        warn_of_difference(consumer, f"text with one of the {lacking} bytes that have no token")

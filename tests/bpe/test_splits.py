"""Pre-tokens are counted as tokenizers finds them."""

import random
from collections import Counter

import polars as pl
import pytest
from support import counted, quietly, write
from tokenizers import Regex, pre_tokenizers

import vocabframe as vf
from vocabframe.counts.counting import count_corpus
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.splits import Split

RULES = ("default", "gpt2", "gpt4", "qwen35")
SPLITS = [Split(rule, digits) for rule in RULES for digits in (None, 1, 2)]
PIECES = [
    *"   \t\r\n\n\v\x1c\x85\u00a0\u1680\u2003\u2028\u3000''''stdmSſKae11٣½..-\0é\u0301山”😀\ua7ce",
    *["re", "ll", "Ve", "lL", "\r\n", "12345"],
]


def documents(number):
    draw = random.Random(0)
    return ["".join(draw.choices(PIECES, k=draw.randrange(14))) for _ in range(number)]


def expected(split, texts):
    splitter = pre_tokenizers.Split(Regex(split.pattern), "isolated")
    return [piece for text in texts for piece, _ in splitter.pre_tokenize_str(text)]


def found(split, texts):
    return (
        PretokenTally(split)
        .patterns.counted(pl.DataFrame({"text": texts, "count": 1}))["text"]
        .to_list()
    )


def count(source, split):
    with quietly():
        return dict(counted(count_corpus(source, PretokenTally(split))))


@pytest.mark.parametrize(
    ("split", "pieces"),
    [
        (Split(), "DON|'|T| we|'ll| pay| 1234|.|\n\n | हिंदी"),
        (Split("default", 3), "DON|'|T| we|'ll| pay| 123|4|.|\n\n | हिंदी"),
        (Split("qwen35"), "DON|'T| we|'ll| pay| |1|2|3|4|.\n\n| | हिंदी"),
        (Split("gpt2"), "DON|'|T| we|'ll| pay| 1234|.|\n\n | ह|िं|द|ी"),
        (Split("gpt4"), "DON|'T| we|'ll| pay| |123|4|.\n\n| | ह|िं|द|ी"),
    ],
)
def test_a_case_worked_by_hand(split, pieces):
    assert found(split, [pieces.replace("|", "")]) == pieces.split("|")


@pytest.mark.parametrize("split", SPLITS, ids=str)
def test_counts_are_those_of_the_pattern(split):
    texts = documents(8000)
    pieces = expected(split, texts)
    assert found(split, texts) == pieces
    assert count(iter(texts), split) == Counter(pieces)


@pytest.mark.parametrize("split", SPLITS[::3], ids=str)
def test_counts_do_not_depend_on_where_a_file_is_cut(split, tmp_path, any_block):
    text = "".join(documents(300)).replace("\0", "")
    assert count(write(tmp_path, {"a.txt": text}), split) == Counter(expected(split, [text]))


@pytest.mark.parametrize("split", SPLITS[:6:3], ids=str)
def test_every_character_is_classed_as_tokenizers_classes_it(split):
    """Neighbours that differ in kind are cut apart. The later planes hold no letters or numbers."""
    points = [*range(0xD800), *range(0xE000, 0x40000), *range(0xE0000, 0xE1000)]
    texts = ["".join(map(chr, points))]
    assert found(split, texts) == expected(split, texts)


def test_gpt2_is_the_rule_of_the_byte_level_pre_tokenizer():
    splitter, texts = pre_tokenizers.ByteLevel(add_prefix_space=False), documents(2000)
    pieces = [text[a:b] for text in texts for _, (a, b) in splitter.pre_tokenize_str(text)]
    assert found(Split("gpt2"), texts) == pieces


def test_settings_name_only_what_is_used():
    assert Split().as_json() == {"pretoken_rules": 1}
    assert Split("gpt4").as_json() == Split("gpt4", 3).as_json()
    assert [Split.from_json(split.as_json()) for split in SPLITS] == SPLITS
    for wrong in [("gpt3", None), ("gpt2", 0), ("gpt2", 101), ("gpt2", True)]:
        with pytest.raises(vf.ConfigError):
            Split(*wrong)

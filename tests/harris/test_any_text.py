"""The guided learner on text that is not spaced prose, beside tokenizers' byte-level BPE."""

import random
from collections import Counter

import polars as pl
import pytest
from support import quietly
from tokenizers import Tokenizer, models, trainers
from tokenizers.pre_tokenizers import ByteLevel

import vocabframe as vf
from vocabframe.learners.harris import learn_harris, peak_bytes
from vocabframe.learners.harris.sample import sample, with_tails, words_in


def zipf(chance, items, number):
    return chance.choices(items, [1 / n for n in range(1, len(items) + 1)], k=number)


def unspaced(chance):
    """Clauses that hardly ever repeat, of words that do."""
    letters = [chr(0x4E00 + 37 * n) for n in range(300)]
    words = ["".join(zipf(chance, letters, chance.randint(1, 3))) for _ in range(1500)]
    return ["".join(zipf(chance, words, chance.randint(3, 20))) + "。" for _ in range(1000)]


def tables(chance):
    def row():
        return "┼".join("─" * chance.randint(2, 30) for _ in range(chance.randint(1, 4)))

    return [f"├{row()}┤\n{'=' * chance.randint(3, 100)}" for _ in range(400)]


def indents(chance):
    return [f"{{\n{' ' * 4 * chance.randint(1, 30)}{chance.randint(0, 99)}" for _ in range(2000)]


def ranking(counts):
    rows = sorted(counts.items(), key=lambda row: (-row[1], row[0]))
    frame = pl.DataFrame(rows, {"text": pl.String, "count": pl.UInt64}, orient="row")
    return lambda: frame.with_columns(weight="count").iter_slices(500)


def segments(counts, size, method="guided"):
    learned = learn_harris(ranking(counts), size, 0.5 if method == "guided" else None)
    return {text for text in learned["text"] if len(text.encode()) > 1}


@pytest.mark.parametrize(
    ("kind", "size"), [(unspaced, 500), (unspaced, 3000), (tables, 200), (indents, 150)]
)
def test_unseen_text_takes_about_as_few_tokens_as_with_bpe(kind, size):
    documents = kind(random.Random(1))
    seen, unseen = documents[len(documents) // 4 :], documents[: len(documents) // 4]
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=256 + size, initial_alphabet=ByteLevel.alphabet(), show_progress=False
    )
    bpe.train_from_iterator(seen, trainer)
    with quietly():
        ours = vf.Tokenizer(vf.harris(iter(seen), segments=size)).encode_batch(unseen, bos=False)
    assert sum(map(len, bpe.encode_batch(unseen))) >= 0.98 * sum(map(len, ours))


def test_a_common_rule_of_any_length_is_one_segment():
    rules = {"─" * 77, "\n" + " " * 41, "=" * 200}
    assert segments(dict.fromkeys(rules, 1000), 3) == rules


def test_a_phrase_seen_once_gives_way_to_a_character_seen_thrice():
    # The phrase would save 23 tokens here and none in the next text. The character saves 6.
    assert segments({"天地玄黄宇宙洪荒": 1, "a山": 1, "b山": 1, "c山": 1}, 1) == {"山"}


def test_the_far_end_of_a_very_long_pretoken_is_learned_from():
    counts = {"abcdefgh" * 300 + "山" * 100_000: 1}
    assert any("山山" in text for text in segments(counts, 5))
    assert with_tails(ranking(counts), budget=8000)["text"].str.len_chars().sum() <= 8000 + 2000


def test_evidence_comes_from_words_of_up_to_24_characters_as_in_stored_vocabularies():
    counts = {" " + "a" * 23: 1, " " + "b" * 24: 1, "c" * 24: 1, "d" * 2405: 1}
    for types in (sample(ranking(counts)), with_tails(ranking(counts))):
        assert words_in(types).to_list() == ["a" * 23, "c" * 24]


def test_counts_that_are_all_multiplied_give_the_same_segments():
    counts = Counter(unspaced(random.Random(2)))
    times = {text: count << 40 for text, count in counts.items()}
    assert segments(times, 400) == segments(counts, 400)


@pytest.mark.parametrize("method", ["guided", "classic"])
def test_the_largest_counts_do_not_overflow(method):
    counts = {" one": 2**63, " One": 2**63, " two": 2**63 - 1, " six": 2**62, " ten": 1}
    assert segments(counts, 3, method) == {" one", " One", " two"}


def test_thinning_the_largest_counts_keeps_their_sum():
    kept = sample(ranking({f"{n:04}": 2**63 for n in range(2000)}), budget=400)
    assert 80 <= len(kept) <= 100
    assert (kept["weight"] * kept["stands_for"]).sum() == pytest.approx(2000 * 2**63, rel=0.02)


def test_the_memory_estimate_grows_with_the_text_and_not_with_the_counts():
    few, many = ({f" w{n}": 1 for n in range(size)} for size in (10, 10_000))
    needs = [peak_bytes(ranking(c), True) for c in (few, dict.fromkeys(few, 9), many)]
    assert needs[0] == needs[1] < needs[2]

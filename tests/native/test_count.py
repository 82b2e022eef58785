"""The counting kernel, its twin and a plain reference agree."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write

from vocabframe.corpus.batches import as_texts
from vocabframe.engine import cuts
from vocabframe.errors import CorpusError
from vocabframe.native import SWITCH, kernel
from vocabframe.native.count import Cut, KernelTable, Numbering, PlainTable

RULES = [rule for rule in vars(cuts).values() if isinstance(rule, Cut)]
WIDE_BLANKS = "".join(c for c in map(chr, range(0x80, 0x3001)) if c.isspace())
PIECES = [
    *" \n\r\t\0'.:-aZ7é\u0301山あ\u2007\u200b😀\x1c\x85\xa0\u3000",
    "word" * 4,
    "x" * 17,
    " " * 70,
]
needs_kernel = pytest.mark.skipif(kernel("count") is None, reason="the kernel is not built")


def reference(cut, texts, times, groups):
    counts = Counter()
    for text, weight, group in zip(texts, times, groups, strict=True):
        chunk = ""
        for character in text:
            if chunk:
                a, b = chunk[-1].encode()[-1], character.encode()[0]
                met = any(a in before and b in after for before, after in cut.pairs)
                if met != cut.joins and not (cut.spares_wide_blanks and chunk[-1] in WIDE_BLANKS):
                    counts[group, chunk] += weight
                    chunk = ""
            chunk += character
        if chunk:
            counts[group, chunk] += weight
    return counts


def counted(table, texts, times=None, groups=None):
    array = as_texts([b"sliced off", *(text.encode() for text in texts)])[1:]
    more = [v and np.array(v, kind) for v, kind in ((times, np.uint64), (groups, np.uint32))]
    counts = Counter()
    for frame in [*table.add(array, *more), *table.drain(), *table.drain()]:
        for group, text, count in frame.iter_rows():
            counts[group, text] += count
    return counts


@pytest.fixture(params=["twin", pytest.param("kernel", marks=needs_kernel)])
def table(request, monkeypatch):
    monkeypatch.setattr("vocabframe.native.count._WINDOW", 3000)
    monkeypatch.setattr("vocabframe.native.count._CACHED", 1000)
    if request.param == "twin":
        return lambda cut, limit=0: PlainTable(cut)
    return lambda cut, limit=2**30: KernelTable(cut, limit, kernel("count"))


def test_by_hand(table):
    found = counted(table(cuts.AROUND_WORDS), ["to be,\r\nto", "be 山川"])
    expected = {"to": 2, " ": 2, "be": 2, ",": 1, "\r\n": 1, "山": 1, "川": 1}
    assert found == {(0, text): count for text, count in expected.items()}


@given(
    st.sampled_from(RULES),
    st.lists(
        st.tuples(
            st.lists(st.sampled_from(PIECES), max_size=60).map("".join),
            st.sampled_from([1, 2, 2**40]),
            st.sampled_from([0, 1, 2**32 - 1]),
        ),
        min_size=1,
        max_size=6,
    ),
)
def test_any_texts_times_and_groups(table, cut, rows):
    texts, times, groups = map(list, zip(*rows, strict=True))
    assert counted(table(cut), texts, times, groups) == reference(cut, texts, times, groups)


@pytest.mark.parametrize("seed", range(12))
def test_a_seeded_fuzz_of_rules_and_long_texts(table, seed):
    draw = random.Random(seed)
    leads = [*range(128), *range(0xC2, 0xF5)]  # so that no character is cut apart
    pairs = tuple(
        (frozenset(draw.sample(range(256), 150)), frozenset(draw.sample(leads, 20)))
        for _ in range(draw.randint(1, 8))
    )
    cut = Cut(pairs, spares_wide_blanks=seed % 4 == 0) if seed % 2 == 0 else draw.choice(RULES)
    pieces = [*PIECES, *WIDE_BLANKS, *(f"{n}." for n in range(draw.choice([1, 3000])))]
    sizes = [draw.choice([0, 1, 30, 5000]) for _ in range(5)]
    texts = ["".join(draw.choices(pieces, k=size)) for size in sizes]
    expected = reference(cut, texts, [1] * 5, [0] * 5)
    assert counted(table(cut, draw.choice([0, 2**17, 2**30])), texts) == expected


@pytest.mark.parametrize("limit", [0, 2**30])
def test_chunks_of_one_byte_keep_their_times_and_groups(table, limit):
    """The kernel sums them apart from the others, but only in a stretch of 4,096 bytes or more."""
    texts = ["a " * 3000, "a,", "a to" * 1024, "a." * 1024, "a." * 1024, " a" * 2048]
    times, groups = [2**40, 5, 3, 7, 7, 7], [2**32 - 1, 0, 1, 1, 1, 2]
    assert counted(table(cuts.AROUND_WORDS, limit), texts, times, groups) == {
        **{(2**32 - 1, "a"): 3000 * 2**40, (2**32 - 1, " "): 3000 * 2**40},
        **{(0, "a"): 5, (0, ","): 5},
        **{(1, "a"): 3 + 7 * 2048, (1, " "): 3 * 1024, (1, "."): 7 * 2048},
        **{(1, "toa"): 3 * 1023, (1, "to"): 3},
        **{(2, " "): 7 * 2048, (2, "a"): 7 * 2048},
    }


def test_a_chunk_may_have_the_greatest_length_and_no_more(table, monkeypatch):
    monkeypatch.setattr("vocabframe.native.count._LONGEST", 100)
    assert counted(table(cuts.AROUND_WORDS), ["x" * 100] * 2) == {(0, "x" * 100): 2}
    with pytest.raises(CorpusError, match="too long to count"):
        counted(table(cuts.AROUND_WORDS), ["a b", "c " + "x" * 101 + " d"])


@pytest.mark.parametrize("switch", ["0", "1"], ids=["kernel", "twin"])
def test_the_command_tells_how_to_leave_out_a_chunk_too_long(cli, tmp_path, monkeypatch, switch):
    monkeypatch.setenv(SWITCH, switch)
    monkeypatch.setattr("vocabframe.native.count._LONGEST", 1000)
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 500)
    write(tmp_path, {"c/a.txt": "a b", "c/b.txt": "x" * 2000})
    result = cli("build", "c")
    assert result.status == 1 and "--max-record-size 4GB and --on-error skip" in result.err
    assert cli("build", "c", "--max-record-size", 1000, "--on-error", "skip").status == 0


@needs_kernel
def test_a_table_that_has_grown_in_place_knows_every_chunk():
    texts = as_texts([b"%d" % n for n in range(400_000)])
    for _ in range(4):  # each has its own seed, so that some have keys that wrap round
        numbering = Numbering()
        assert len(numbering.number(texts, Cut(()))[2]) == len(texts)
        numbers, _, new = numbering.number(texts, Cut(()))
        assert len(new) == 0 and (numbers == np.arange(len(texts))).all()


def test_a_table_gives_up_its_counts_at_its_limit():
    text = as_texts([" ".join(map(str, range(50_000))).encode()])
    small, large = (KernelTable(cuts.AROUND_WORDS, n, kernel("count")) for n in (2**18, 2**30))
    assert list(large.add(text, None, None)) == []
    sizes = [len(frame) for frame in small.add(text, None, None)]
    assert len(sizes) > 5 and max(sizes) * 32 < 2**18


@needs_kernel
@pytest.mark.parametrize(
    ("offsets", "times", "at"),
    [
        ([], b"", 0),
        ([1, 2], b"", 0),
        ([0, 3], b"", 0),
        ([0, 9, 2], b"", 0),
        ([0, 2], b"1", 0),
        ([0, 2], b"", -1),
    ],
)
def test_buffers_that_do_not_fit_are_refused(offsets, times, at):
    module = kernel("count")
    counter = module.start(bytes(256), bytes(256), False, False, 0, 1, 2)
    with pytest.raises(ValueError, match="do not fit"):
        module.add(counter, b"ab", np.array(offsets, np.int64), times, b"", at)

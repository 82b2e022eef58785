"""The kernel that finds characters and strings in texts, and its twin."""

import random

import numpy as np
import pytest

from vocabframe.corpus.batches import as_texts
from vocabframe.native import kernel
from vocabframe.native.count import as_chunks
from vocabframe.native.find import AFTER_NARROW, Finder, members


@pytest.mark.parametrize("switch", ["0", "1"], ids=["kernel", "twin"])
@pytest.mark.parametrize("seed", range(10))
def test_texts_are_found_as_python_finds_them(monkeypatch, switch, seed):
    monkeypatch.setenv("VOCABFRAME_NO_KERNELS", switch)
    draw = random.Random(seed)
    texts = ["".join(draw.choices("ab<\0é猫𐐀", k=draw.randrange(9))) for _ in range(400)]
    strings = ["".join(draw.choices("ab<\0é", k=draw.randrange(2, 5))) for _ in range(seed * 2)]
    finder = Finder([*strings, ""], members(r"\p{Lu}") if seed % 2 else None)
    expected = [any(each in text for each in strings + ["𐐀"] * (seed % 2)) for text in texts]
    assert finder.find(as_texts([text.encode() for text in texts])[1:]).tolist() == expected[1:]
    assert not len(finder.find(as_texts([])))


@pytest.mark.parametrize("switch", ["0", "1"], ids=["kernel", "twin"])
def test_a_character_may_count_only_after_a_narrow_one(monkeypatch, switch):
    monkeypatch.setenv("VOCABFRAME_NO_KERNELS", switch)
    finder = Finder((), members("ी") * np.uint8(AFTER_NARROW))
    texts = as_texts([text.encode() for text in ("ी", "aी", "éी", "की", "कीी", "𐐀ी", "की ी")])
    assert finder.find(texts).tolist() == [True, True, True, False, False, False, True]


def test_unassigned_planes_are_as_the_caller_says():
    points = [ord("7"), ord("x"), 0x1D7CE, 0x50000, 0x10FFFF]
    assert members(r"\p{N}")[points].tolist() == [True, False, True, False, False]
    assert members(r"\p{N}", True)[points].tolist() == [True, False, True, True, True]


@pytest.mark.skipif(kernel("find") is None, reason="the kernel is not built")
def test_the_kernel_stays_within_bytes_that_are_no_text():
    data = np.random.default_rng(0).integers(0, 256, 5000, np.uint8)
    found = Finder(["a"], members("b")).find(as_chunks(data, np.arange(0, 5001, 5)))
    assert found[(data.reshape(-1, 5) == ord("a")).any(1)].all()

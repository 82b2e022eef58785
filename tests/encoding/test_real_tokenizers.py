"""Real tokenizers, loaded by name, against tokenizers and transformers."""

import random

import numpy as np
import pytest
import tokenizers
from support import CORPUS

import vocabframe as vf

pytestmark = pytest.mark.model

LINES = [line for path in sorted(CORPUS.iterdir()) for line in path.read_text("utf-8").split("\n")]
TEXTS = [*LINES, "  two  blanks \t\r\n", "Кошка 猫 🙂 naïve", "\n".join(LINES) * 20]
MARKED = ["a<|endoftext|> b </s>c [SEP] [MASK]d <pad> <extra_id_0>", " </s> [CLS]" * 2000]
ROLES = {
    "openai-community/gpt2": (50256, 50256, None),
    "google-bert/bert-base-uncased": (101, None, 0),
    "google-t5/t5-small": (None, 1, 0),
}


@pytest.mark.parametrize("name", ROLES)
def test_the_ids_are_theirs(name, tmp_path):
    from transformers import AutoTokenizer

    ours, theirs = vf.Tokenizer(name), AutoTokenizer.from_pretrained(name)
    plain, wrapped = tokenizers.Tokenizer.from_pretrained(name), vf.Tokenizer(theirs)
    assert (ours.bos_id, ours.eos_id, ours.pad_id) == ROLES[name]
    assert (wrapped.eos_id, wrapped.pad_id) == (theirs.eos_token_id, theirs.pad_token_id)

    texts = TEXTS + MARKED
    expected = [encoding.ids for encoding in plain.encode_batch(texts)]
    assert ours.encode_batch(texts, allow_special=True) == expected
    assert wrapped.encode_batch(texts, allow_special=True) == theirs(texts)["input_ids"]
    assert ours.encode_batch(TEXTS) == expected[: len(TEXTS)]
    for ids in ours.encode_batch(MARKED, bos=False):
        assert set(ids) & set(theirs.all_special_ids) <= {theirs.unk_token_id} - {ours.eos_id}
    assert ours.tokenize(TEXTS[0]) == theirs.tokenize(TEXTS[0])
    assert ours.decode(expected[0]) == plain.decode(expected[0])

    theirs.pad_token = theirs.pad_token or theirs.eos_token
    batch = theirs(LINES, padding=True, truncation=True, max_length=12, return_tensors="np")
    padded = ours.encode_padded(LINES, max_length=12, pad_id=theirs.pad_token_id)
    assert all(np.array_equal(padded[key], batch[key]) for key in padded)

    vf.encode(name, iter(texts), out=tmp_path / "t.bin", eos=False, allow_special=True)
    assert np.fromfile(tmp_path / "t.bin", "<u2").tolist() == [i for ids in expected for i in ids]


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "google-t5/t5-small"])
def test_characters_in_any_company(name):
    draw = random.Random(0)
    points = [*range(0x3400), *range(0xAB00, 0xAD00), *range(0xF900, 0x10000)]
    near = (points[at : at + 40] + [32, 13, 10, 97] * 3 for at in range(0, len(points), 2))
    texts = ["".join(map(chr, draw.choices(some, k=6))) for some in near]
    expected = tokenizers.Tokenizer.from_pretrained(name).encode_batch(texts, False, False)
    assert vf.Tokenizer(name).encode_batch(texts, bos=False) == [each.ids for each in expected]

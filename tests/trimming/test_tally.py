"""Every way of counting gives what `tokenizers` gives document by document."""

import json
import pickle
from collections import Counter
from itertools import pairwise

import polars as pl
import pytest
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers
from trimming.tiny import CORPUS, KINDS, documents, numbered, trained

from vocabframe.corpus.batches import as_texts
from vocabframe.counts.counting import count_corpus
from vocabframe.tokenizer.encoder import Encoder
from vocabframe.tokenizer.pipeline import UNSETTLED
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.tally import TokenTally

AWKWARD = [
    "",
    " ",
    "a\u00a0  b",
    "a\u3000  b \u2003 c  ",
    " t c</s> <pad>x\r\n é \x00 ",
    "\u0085  a",
]


def plainly(text, texts):
    tokenizer = Tokenizer.from_str(text)
    encodings = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    return Counter(tokenizer.id_to_token(i) for encoding in encodings for i in encoding.ids)


def counted(source, tally):
    return dict(count_corpus(source, tally).frame.select("text", "count").rows())


@pytest.mark.parametrize("kind", KINDS)
def test_counts_are_exact(kind):
    texts = [*CORPUS, *AWKWARD, *documents(200, 2)]
    tally = pickle.loads(pickle.dumps(TokenTally(TokenizerSpec.from_json(trained(kind)))))
    assert counted(iter(texts), tally) == plainly(trained(kind), texts)


def test_a_document_that_comes_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 2**14)
    text = "".join(documents(200, 3) + AWKWARD) * 6
    (tmp_path / "long.txt").write_bytes(text.encode())
    assert len(text.encode()) > 2**15
    tally = TokenTally(TokenizerSpec.from_json(trained("byte_level")))
    assert counted(tmp_path / "long.txt", tally) == plainly(trained("byte_level"), [text])


def test_dropout_is_ignored_and_kinds_come_from_the_decoded_text():
    document = json.loads(trained("byte_level"))
    document["model"]["dropout"] = 1.0
    tally = TokenTally(TokenizerSpec.from_json(json.dumps(document)))
    frame = count_corpus(iter([" cat 7,\n</s>"]), tally).frame
    kinds = {"Ġcat": "word", "Ġ7": "number", ",": "symbol", "Ċ": "newline", "</s>": None}
    assert dict(frame.select("text", "kind").rows()) == kinds


def telling_classes():
    """Whether a character is a letter, digit or sign shows in its merge with "a", "1" or "!"."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = [(left, byte) for left in "a1!" for byte in alphabet]
    tokenizer = Tokenizer(models.BPE(numbered([*alphabet, *map("".join, merges)]), merges))
    tokenizer.normalizer, tokenizer.decoder = normalizers.NFC(), decoders.ByteLevel()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return TokenizerSpec.from_json(tokenizer.to_str())


def probe(character):
    return f"a{character} 1{character} !{character} a\u0301{character}\u0334"


def test_late_characters_are_exact_wherever_they_stand():
    spec, texts = telling_classes(), ["", *["a 1 ! " * 20] * 2000, ""]
    for place, character in enumerate("\u088f\ua7ce\u07fd\u0897"):
        texts[7 + 301 * place] += probe(character)
    ids, offsets = Encoder(spec, spec.chunking).encode(as_texts([text.encode() for text in texts]))
    assert [ids[a:b].tolist() for a, b in pairwise(offsets)] == spec.encode_all(texts)


@pytest.mark.peer
def test_the_libraries_agree_on_every_settled_character():
    every = pl.Series([chr(point) for point in range(0x110000) if point >> 11 != 0x1B])
    settled, spec = every.filter(~every.str.contains(UNSETTLED)), telling_classes()
    assert len(settled) > 250_000
    # The last two planes are one range of private characters, and half of all.
    settled = pl.concat([settled[: -(2**17)], settled[-(2**17) :].gather_every(257), settled[-4:]])
    texts = [" ".join(map(probe, settled[at : at + 64])) for at in range(0, len(settled), 64)]
    ids, _ = Encoder(spec, spec.chunking).encode_distinct(as_texts([t.encode() for t in texts]))
    assert ids.tolist() == [id for row in spec.encode_all(texts) for id in row]

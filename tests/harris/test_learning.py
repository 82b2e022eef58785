import json
import random
import shutil
from collections import Counter

import polars as pl
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from support import CORPUS, FIXTURES, contents, counted, quietly, run, words, write

import vocabframe as vf
from vocabframe.counts.counting import count_corpus
from vocabframe.methods import method_of
from vocabframe.tokenizer.pretokens import PretokenTally

BLANK = r" \t\n\r\v\f"
REFERENCE = regex.compile(
    rf"'(?:s|t|re|ve|m|ll|d)| ?[\p{{L}}\p{{M}}]+| ?\p{{N}}+| ?[^{BLANK}\p{{L}}\p{{M}}\p{{N}}]+"
    rf"|[{BLANK}]+(?![^{BLANK}])|[{BLANK}]+"
)


def pieces(vocabulary, text):
    return [vocabulary.id_to_token[id] for id in vf.encode(vocabulary, text, bos=False)]


def test_classic_cuts_the_textbook_word_at_its_spikes(textbook):
    found = pl.DataFrame(vf.explain(textbook, "Unbelievably").facts["prefixes"])
    assert found["variety"].to_list() == [1, 4, 1, 1, 1, 1, 1, 3, 1, 1, 2, 1]
    assert found.filter("spike")["prefix"].to_list() == ["un", "unbeliev", "unbelievabl"]
    assert pieces(textbook, "unbelievably") == ["un", "believ", "abl", "y"]
    assert textbook.frame.filter(slab="segment").select("text", "count").rows() == [
        *[("un", 7), ("believ", 4), ("abl", 2)],
        *[(text, 1) for text in ("do", "ed", "fair", "ing", "kind")],
    ]


def test_classic_keeps_the_most_frequent_pieces():
    vocabulary = vf.harris(iter(["ab"] * 3 + ["cd"] * 5 + ["ef"]), method="classic", segments=2)
    assert vocabulary.frame["text"][256:].to_list() == ["cd", "ab", "<bos>"]


def test_guided_cuts_unseen_forms_between_stem_and_ending(tokenizer, language):
    _, stems, endings = language
    unseen = [[" " + stem, endings[n % 5]] for n, stem in enumerate(stems)]
    right = sum(tokenizer.tokenize("".join(form)) == form for form in unseen[::3])
    assert right > 0.9 * len(unseen[::3])


def test_morphology_trades_compression_for_cuts(vocabulary, language):
    plain, strict = (vf.harris(vocabulary.counts, segments=400, morphology=w) for w in (0, 20))
    assert plain.header["total_tokens"] < strict.header["total_tokens"]
    common = " " + language[1][0] + "ness"
    assert pieces(plain, common) == [common]
    assert pieces(strict, common) == [common[:-4], "ness"]


def test_three_slabs(vocabulary):
    frame = vocabulary.frame
    assert frame.columns == ["id", "text", "count", "kind", "reserved", "bytes", "slab"]
    assert frame["slab"].to_list() == ["byte"] * 256 + ["segment"] * 400 + ["bos"]
    assert frame["bytes"][:256].to_list() == [f"{byte:02x}" for byte in range(256)]
    assert [vocabulary.id_to_token[id] for id in (32, 0xE9, 656)] == [" ", "<0xE9>", "<bos>"]
    assert frame.filter("reserved")["id"].to_list() == [656]
    assert not list(method_of(vocabulary).problems())


@pytest.mark.parametrize(("segments", "length"), [(0, 1000), (1, 1000), (4096, 40_000)])
def test_the_size_is_exact(segments, length):
    assert (
        len(vf.harris(iter([words(1, length, 10**5)]), segments=segments, min_count=1))
        == 257 + segments
    )


def test_counts_are_the_uses_in_the_corpus(vocabulary, tokenizer, language):
    used = Counter(id for ids in tokenizer.encode_batch(language[0], bos=False) for id in ids)
    assert vocabulary.frame["count"].to_list() == [used[id] for id in range(len(vocabulary))]
    assert vocabulary.header["total_tokens"] == used.total()


@given(
    st.lists(st.text(" \t\r\n\v\x1c\x85\u00a0\u3000'stdl1٣.\0é\u0301山"), min_size=1, max_size=4)
)
def test_pretokens_match_a_plain_reference(documents):
    expected = Counter(token for text in documents for token in REFERENCE.findall(text))
    with quietly():
        assert dict(counted(count_corpus(iter(documents), PretokenTally()))) == expected


def test_pretokens_do_not_depend_on_where_a_file_is_cut(tmp_path, any_block):
    text = "It's  late.\r\n\r\n  Go\u00a0 home \t now  "
    counts = count_corpus(write(tmp_path, {"a.txt": text}), PretokenTally())
    assert dict(counted(counts)) == Counter(REFERENCE.findall(text))


@pytest.mark.parametrize("method", ["guided", "classic"])
@pytest.mark.parametrize("text", ["", "a", " \n", "12 12", "山" * 5000, "x" * 30 + " İİ"])
def test_a_poor_corpus_gives_fewer_segments_and_a_warning(text, method):
    with pytest.warns(vf.VocabframeWarning, match="of the 8,449 entries asked for"):
        vocabulary = vf.harris(iter([text]), method=method)
    assert vf.encode(vocabulary, text)[0] == len(vocabulary) - 1 < 300
    assert vf.decode(vocabulary, vf.encode(vocabulary, text)) == text
    assert not list(method_of(vocabulary).problems())


def test_any_order_of_documents_gives_the_same_entries(vocabulary, language):
    shuffled = random.Random(1).sample(language[0], len(language[0]))
    again = vf.harris(iter(shuffled), segments=400)
    assert again.frame.equals(vocabulary.frame)
    assert again.header["tokenizer_sha256"] == vocabulary.header["tokenizer_sha256"]


def test_any_thread_count_gives_the_same_bytes(tmp_path, language):
    write(tmp_path, {"a.txt": "".join(language[0]) + words(2, 20_000)})
    for threads in (1, 5):
        options = "--segments", 500, "--threads", threads, "--out", threads
        assert run("harris", "a.txt", *options, cwd=tmp_path).returncode == 0
    assert contents(tmp_path / "1") == contents(tmp_path / "5")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segments": -1}, "segments is -1"),
        ({"method": "bpe"}, "guided, classic"),
        ({"morphology": float("nan")}, "from 0 to 100"),
        ({"morphology": 1, "method": "classic"}, "of the guided method"),
        ({"lowercase": True}, "unknown key 'lowercase'"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(vf.ConfigError, match=message):
        vf.harris(CORPUS, **options)


def test_a_scanners_counts_are_refused():
    with pytest.raises(vf.ConfigError, match="not of pre-tokens"):
        vf.harris(vf.count(CORPUS))


def test_the_command_reports_and_verify_follows_the_corpus(cli, tmp_path):
    shutil.copytree(CORPUS, tmp_path / "corpus")
    facts = cli("harris", "corpus", "--segments", 50, "--json").json
    assert (facts["size"], facts["segments"], facts["method"]) == (307, 50, "harris")
    assert facts["bytes_per_token"] == facts["bytes"] / facts["total_tokens"]
    assert cli("verify", "output", "corpus").status == 0
    write(tmp_path, {"corpus/new.txt": "more"})
    assert cli("verify", "output", "corpus").status == 1


@pytest.mark.parametrize(
    ("id", "field", "value"),
    [(65, "bytes", "42"), (300, "bytes", "6162"), (300, "slab", "byte"), (5, "reserved", True)],
)
def test_verify_sees_a_broken_slab(cli, tmp_path, folder, id, field, value):
    shutil.copytree(folder, tmp_path / "v")
    stored = json.loads((folder / "vocabulary.json").read_bytes())
    stored["entries"][id][field] = value
    write(tmp_path, {"v/vocabulary.json": json.dumps(stored)})
    assert cli("verify", "v").status == 1
    assert "vocabulary.json is damaged" in cli("encode", "v", CORPUS / "harbour.txt").err


def test_the_stored_sample_still_opens_and_its_counts_still_serve():
    stored = FIXTURES / "formats/v1/harris"
    assert vf.verify(stored).ok
    again = vf.harris(vf.load(stored).counts, segments=64)
    assert (len(again), again.header["corpus_id"]) == (321, vf.load(stored).header["corpus_id"])

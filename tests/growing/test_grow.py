"""The new tokens, against a plain continuation of the training and against cases worked by hand."""

import json
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FIXTURES, contents, quietly, write
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers
from trimming.tiny import documents, folder_of, numbered, tokens, trained

import vocabframe as vf
from vocabframe.methods.grow import api

_WORDS = "kočka kočky kočkou the cat seděla seděly, na rohožce. 2025 แมว นั่ง ☃☃ <pad> квест"
TEXTS = documents(150, 5, _WORDS.split())
# By code point: asked to leave out surrogates, Hypothesis first classes all of Unicode.
ANY = (st.integers(0, 0x7FF) | st.integers(0, 0xD7FF) | st.integers(0xE000, 0x10FFFF)).map(chr)
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def tokenizer_of(result):
    return Tokenizer.from_str(result._files["tokenizer.json"].decode())


def new(result, *columns):
    return result.frame.filter(result.frame["old_id"].is_null()).select(columns).rows()


def saved_as(tmp_path, tokenizer):
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path / "tokenizer.json"


def bare_bytes(**options):
    vocab = numbered([*sorted(pre_tokenizers.ByteLevel.alphabet()), *options.pop("further", ())])
    tokenizer = Tokenizer(models.BPE(vocab, [], **options))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def llama(letters="▁abc,1", merges=()):
    vocab = numbered(["<unk>", *BYTES, *letters, *map("".join, merges)])
    tokenizer = Tokenizer(models.BPE(vocab, list(merges), unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer


def plainly(tokenizer, texts, number):
    """Count every pair anew for each merge."""
    ids, words, found = tokenizer.get_vocab(), Counter(), []
    for encoding in tokenizer.encode_batch(texts, add_special_tokens=False):
        places = list(zip(encoding.word_ids, encoding.tokens, strict=True))
        words.update(tuple(t for w, t in places if w == word) for word in set(encoding.word_ids))
    for _ in range(number):
        pairs = Counter()
        for word, count in words.items():
            for pair in pairwise(word):
                pairs[pair] += count
        left, right = min(pairs, key=lambda p: (-pairs[p], ids[p[0]], ids[p[1]]))
        ids[left + right] = len(ids)
        found.append(left + right)
        words = {joined(word, left, right): count for word, count in words.items()}
    return found


def joined(word, left, right):
    result = []
    for token in word:
        result.append(result.pop() + token if result[-1:] == [left] and token == right else token)
    return tuple(result)


@pytest.fixture(scope="module", params=["byte_level", "fallback"])
def pair(request, tmp_path_factory):
    folder = folder_of(tmp_path_factory.mktemp("old"), request.param)
    return Tokenizer.from_str(trained(request.param)), vf.grow(folder, iter(TEXTS), add=40)


def test_merges_are_those_of_a_plain_continuation(tmp_path):
    result = vf.grow(folder_of(tmp_path), iter(TEXTS), add=60)
    expected = plainly(Tokenizer.from_str(trained("byte_level")), TEXTS, 60)
    assert [text for (text,) in new(result, "text")] == expected


def test_old_ids_stay_and_the_counts_are_the_tokenizers_own(pair):
    old, result = pair
    grown = tokenizer_of(result)
    assert old.get_vocab().items() < grown.get_vocab().items()
    assert grown.get_vocab_size() == len(result) == old.get_vocab_size() + 40
    was, now = (
        Counter(i for e in t.encode_batch(TEXTS, add_special_tokens=False) for i in e.ids)
        for t in (old, grown)
    )
    assert {i: n for i, n in result.frame["id", "count"].rows() if n} == now
    assert (
        result.header["tokens_before"] == was.total() == now.total() + result.frame["saved"].sum()
    )
    assert result.verification.whole and result.verification.tokens_after == now.total()


@settings(max_examples=30)
@given(parts=st.lists(st.sampled_from([*_WORDS.split(), " ", "\n", "č"]) | ANY))
def test_any_text_is_its_old_tokens_joined(pair, parts):
    (old, result), text = pair, "".join(parts)
    parts_of = dict(new(result, "text", "parts"))
    after = tokens(tokenizer_of(result), text)
    assert [part for token in after for part in parts_of.get(token, [token])] == tokens(old, text)


def test_characters_compete_with_merges_and_no_merge_leaves_its_word(tmp_path):
    texts = ["ab ab,, 11\n"] * 5 + ["猫"] * 3 + ["ča"] * 4 + ["q", "qc"]
    with pytest.warns(vf.VocabframeWarning, match="supplies only 8 new tokens, not 20"):
        result = vf.grow(saved_as(tmp_path, llama()), iter(texts), add=20, min_count=1)
    assert new(result, "text", "saved", "parts") == [
        ("ab", 10, ["a", "b"]),
        ("猫", 6, ["<0xE7>", "<0x8C>", "<0xAB>"]),
        ("▁ab", 5, ["▁", "a", "b"]),
        (",,", 5, [",", ","]),
        ("č", 4, ["<0xC4>", "<0x8D>"]),
        ("ča", 4, ["<0xC4>", "<0x8D>", "a"]),
        ("q", 0, ["<0x71>"]),
        ("qc", 1, ["<0x71>", "c"]),
    ]
    grown = tokenizer_of(result)
    assert [grown.decode(grown.encode(text).ids) for text in texts] == texts
    assert vf.sizes(result, at=[263, 265, 271])["tokens"].to_list() == [79, 63, 44]


@pytest.mark.parametrize("make", [bare_bytes, llama])
def test_a_script_leaves_other_text_alone(tmp_path, make):
    others = ["the cat, the cat", "мир мир 2024", "ແມວ ແມວ", "☃☃ 猫猫 —"]
    old = make()
    with quietly():
        texts = iter([*others, *others, "แมว แมว"])
        grown = tokenizer_of(
            vf.grow(saved_as(tmp_path, old), texts, add=99, min_count=1, script="Thai")
        )
    assert [tokens(grown, text) for text in others] == [tokens(old, text) for text in others]
    assert len(tokens(grown, "แมว แมว")) == 2


def test_a_token_that_exists_is_not_made_again(tmp_path):
    old = bare_bytes(further=["ab"], ignore_merges=True)
    old.add_tokens(["<x>"])
    result = vf.grow(saved_as(tmp_path, old), iter(["abc", "abc", "abd", "<x>"]), add=2)
    assert new(result, "id", "text") == [(258, "bc"), (259, "abc")]
    assert tokenizer_of(result).encode("ab<x>").ids == [256, 257]


def test_merges_in_the_older_form_stay_in_it(tmp_path):
    document = json.loads(trained("byte_level"))
    document["model"]["merges"] = list(map(" ".join, document["model"]["merges"]))
    result = vf.grow(
        write(tmp_path, {"tokenizer.json": json.dumps(document)}), iter(["qx"]), add=1, min_count=1
    )
    assert json.loads(result._files["tokenizer.json"])["model"]["merges"][-1] == "q x"


@pytest.mark.parametrize(
    ("kind", "named"),
    [("wordlevel", "WordLevel"), ("prefix", "no tokens for bytes")],
)
def test_other_tokenizers_are_refused_by_name(tmp_path, kind, named):
    with pytest.raises(vf.ConfigError, match=named):
        vf.grow(folder_of(tmp_path, kind), tmp_path / "never read", add=1)


@pytest.mark.parametrize(
    "bad", [{"add": 0}, {"add": 1.5}, {"script": "Klingon"}, {"script": 3}, {"pad_to_multiple": 0}]
)
def test_bad_settings(tmp_path, bad):
    with pytest.raises(vf.ConfigError, match=r"add|script|pad_to_multiple"):
        vf.grow(folder_of(tmp_path), iter(TEXTS), **{"add": 1} | bad)


def test_a_broken_promise_writes_nothing(tmp_path, monkeypatch):
    def learn(*arguments):
        first, second = real(*arguments)  # ab, abc
        return [first, replace(second, parts=first.parts)]

    real = api.learn
    monkeypatch.setattr(api, "learn", learn)
    with pytest.raises(vf.VocabframeError, match="Verification failed"):
        vf.grow(
            saved_as(tmp_path, bare_bytes()),
            iter(["abc"]),
            add=2,
            min_count=1,
            out=tmp_path / "new",
        )
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("mix", [{"weights": [1]}, {"balance": 0.5}, {"shares": [1]}])
def test_a_mix_without_learned_tokens_is_refused(tmp_path, mix):
    with pytest.raises(vf.ConfigError, match="is for learned tokens"):
        vf.grow(folder_of(tmp_path / "old"), iter(["a"]), add_token="zorn", **mix)


@pytest.mark.parametrize("kind", ["byte_level", "fallback", "wordpiece", "unigram"])
def test_text_that_occurs_once_gives_no_token_but_its_characters(tmp_path, kind):
    def learned(**options):
        texts = iter(["catmat catmat catmat", "swordfish ж"])
        with quietly():
            return vf.grow(folder_of(tmp_path, kind), texts, add=50, **options)

    texts = "|".join(text for (text,) in new(learned(), "text"))
    assert "catmat" in texts and "fish" not in texts and ("ж" in texts or kind == "byte_level")
    assert "swordfish" in "|".join(learned(min_count=1).frame["text"])


def test_weights_choose_and_counts_stay_true(tmp_path):
    sources = [write(tmp_path, {"a.txt": "xy\nxy\n", "b.txt": "pq"}) / f"{n}.txt" for n in "ab"]
    old = saved_as(tmp_path, bare_bytes())
    assert new(vf.grow(old, sources, add=1), "text") == [("xy",)]
    result = vf.grow(old, sources, add=1, min_count=1, weights=[1, 3], out=tmp_path / "new")
    assert new(result, "text", "count", "saved") == [("pq", 1, 3)]
    assert vf.verify(tmp_path / "new", sources).problems == ()


@pytest.mark.parametrize("kind", ["byte_level", "fallback"])
def test_every_way_of_counting_gives_the_same_tokens(tmp_path, kind):
    folder, lines = folder_of(tmp_path / "old", kind), [json.dumps({"text": t}) for t in TEXTS]
    table = [json.dumps({"text": text, "n": 2}) for text in TEXTS]
    write(tmp_path, {"twice.jsonl": "\n".join(lines * 2), "table.jsonl": "\n".join(table)})
    plain = vf.grow(folder, tmp_path / "twice.jsonl", add=30)
    for name, options in [
        ("twice.jsonl", {"memory_limit": "1kB", "work_dir": tmp_path / "work"}),
        ("table.jsonl", {"count_field": "n"}),
    ]:
        assert vf.grow(folder, tmp_path / name, add=30, **options).frame.equals(plain.frame)


def test_a_trim_grows_and_a_growth_is_trimmed(tmp_path):
    vf.trim(folder_of(tmp_path / "old"), keep_text="the cat", out=tmp_path / "a")
    grown = vf.grow(tmp_path / "a", iter(TEXTS), add=40, out=tmp_path / "b")
    trimmed = vf.trim(tmp_path / "b", iter([" kočka</s>"]), out=tmp_path / "c")
    assert tokens(tokenizer_of(trimmed), " kočka") == tokens(tokenizer_of(grown), " kočka")
    assert len(trimmed) < len(grown) and all(vf.verify(tmp_path / name) for name in "abc")
    with pytest.raises(vf.ConfigError, match="not made with this tokenizer"):
        vf.trim(tmp_path / "a", counts=grown.counts)


def test_the_command(cli, tmp_path):
    write(tmp_path, {"a.txt": "abc,abc,ab", "held.txt": "abc x"})
    words = (
        "grow",
        saved_as(tmp_path, bare_bytes()),
        "a.txt",
        "--add",
        2,
        "--held-out",
        "held.txt",
    )
    held = cli(*words, "--dry-run", "--json").json["held_out"]
    assert (held["tokens_before"], held["tokens_after"], held["token_growth"]) == (5, 3, -0.4)
    assert not (tmp_path / "output").exists()
    out = cli(*words).out
    assert "from 10 to 5 tokens" in out and "needs further training" in out
    told = cli("explain", "output", "abc").out
    assert "saves 2 tokens" in told and '"a" + "b" + "c"' in told
    told = cli("explain", "output", "abx").out
    assert '"abx" is ab + x' in told


def test_no_input_is_written_over(tmp_path):
    folder = folder_of(tmp_path / "old")
    held = write(tmp_path / "new", {"vocabulary.txt": "mine"}) / "vocabulary.txt"
    before = contents(tmp_path)
    for out in (folder, held.parent):
        with pytest.raises(vf.ArtifactError, match="one of the inputs"):
            vf.grow(folder, iter(TEXTS), add=1, held_out=held, out=out, force=True)
    assert contents(tmp_path) == before


def test_the_stored_sample_still_opens():
    folder = FIXTURES / "formats/v1/grow"
    assert vf.verify(folder, FIXTURES / "corpus").problems == ()
    assert vf.explain(folder, " the").facts["parts"] == ["▁", "t", "h", "e"]


def test_a_text_that_cannot_be_cut_names_the_memory_that_it_needs(tmp_path):
    folder, options = folder_of(tmp_path, "fallback"), {"memory_limit": "400MB"}
    for work in (vf.trim, partial(vf.grow, add=1, min_count=1)):
        with pytest.raises(vf.ConfigError, match=r"Pass memory_limit=.1400MB"):
            work(folder, iter(["猫犬"]), held_out=iter(["a" * 3 * 10**6]), **options)


@pytest.mark.cluster
def test_ray_gives_the_same_result(tmp_path):
    write(tmp_path, {"a.txt": "\n".join(TEXTS[:70]), "b.txt": "\n".join(TEXTS[70:])})
    work = partial(vf.grow, folder_of(tmp_path / "old"), tmp_path / "*.txt", add=30)
    assert work(ray="local") == work()

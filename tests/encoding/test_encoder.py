"""Whichever way text takes through the encoder, it gets the IDs of `tokenizers`."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as split
from trimming.tiny import KINDS, trained

import vocabframe as vf
from vocabframe.corpus.batches import as_texts
from vocabframe.engine.budget import Budget
from vocabframe.native import kernel
from vocabframe.tokenizer.encoder import Encoder
from vocabframe.tokenizer.pretokens import DEEPSEEK, GPT4, HAN_AND_KANA, O200K, TEKKEN
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.splits import SPLITS, Split

WORDS = """the cat Cats sat don't I'LL we've 's ' '' 7 12 2024 123456 x2 ² ½ . ... , !? -- _ $ = \\
über café e\u0301 \u0301 \u0338 мир ΟΔΟΣ हिंदी ไทย 猫 犬山 ䷀ 㐀 の 한 \u1161 👍🏽 \u212a \u037e ſ"""
PARTS = [
    *WORDS.split(),
    *("\u088f", "\ua7ce", "\u07fd", "\U000e0001", "\ufffd", "</s>", "<pad>", "[new]", "two words"),
    *(" ",) * 14,
    *("/", "\n/", "camelCase", "'t"),
    *("  ", "\n", "\n", "\r\n", "\r", "\t", "\v", "\f", "\0", "\x1c", "\x7f", "\x85", "\xa0"),
    *("\u2003", "\u3000", "\u200b", " \n ", "a" * 70, "▁", "<unk>", "É", "İ"),
]
QWEN = Split(split="gpt4", digits=1).pattern.replace("{1,1}", "")
NUMBERS_AND_HAN = [split.Split(Regex(each), "isolated") for each in (r"\p{N}{1,3}", HAN_AND_KANA)]


def texts(seed, number=400):
    draw = random.Random(seed)
    return ["".join(draw.choices(PARTS, k=draw.randrange(40))) for _ in range(number)]


def by_bytes(pattern=None, normalizer=None, added=(), before=(), spaced=False, **model):
    tokenizer = Tokenizer(models.BPE(**model))
    steps = [split.Split(Regex(pattern), "isolated")] if pattern else []
    tokenizer.pre_tokenizer = split.Sequence(
        [*before, *steps, split.ByteLevel(spaced, use_regex=not steps)]
    )
    tokenizer.normalizer = normalizer
    alphabet = split.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=900, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(texts(0), trainer)
    tokenizer.add_special_tokens(["</s>"])
    tokenizer.add_tokens(list(added))
    document = json.loads(tokenizer.to_str())
    if model.get("ignore_merges"):  # so that some tokens are reached in no other way
        document["model"]["merges"] = document["model"]["merges"][:300]
    return json.dumps(document)


def like_bert(**options):
    tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>"))
    tokenizer.normalizer = normalizers.BertNormalizer(**options)
    tokenizer.pre_tokenizer = split.BertPreTokenizer()
    options = {"special_tokens": ["<unk>", "</s>"], "show_progress": False}
    tokenizer.train_from_iterator(texts(0), trainers.WordPieceTrainer(vocab_size=300, **options))
    return tokenizer.to_str()


def like_xlm_r(prepend="always"):
    """Its scores are whole numbers, so that many cuttings tie."""
    draw, pieces = random.Random(0), {"<unk>": 0.0, "</s>": 0.0}
    for text in texts(0, 150):
        text, at = text.replace(" ", "▁"), draw.randrange(40)
        pieces |= {text[at : at + size]: float(-draw.randrange(1, 9)) for size in (1, 2, 3, 6)}
    pieces.pop("", None)
    tokenizer = Tokenizer(models.Unigram(list(pieces.items()), 0))
    marking = split.Metaspace(prepend_scheme=prepend)
    tokenizer.pre_tokenizer = split.Sequence([split.WhitespaceSplit(), marking])
    tokenizer.add_special_tokens(["</s>"])
    return tokenizer.to_str()


def learned(learn, **options):
    with TemporaryDirectory() as folder:
        learn(iter(texts(0)), out=folder, **options)
        return Path(folder, "tokenizer.json").read_text("utf-8")


def edited(text, edit):
    edit(document := json.loads(text))
    return json.dumps(document)


def with_a_whole_word(document):
    marker = {"content": " cat", "single_word": True, "special": False}
    document["added_tokens"].append(document["added_tokens"][0] | marker)


def with_the_highest_id(document):
    document["model"]["vocab"]["t"] = 2**32 - 1


def without_bytes(document):
    """Those of NUL and of the lead of plane 14, as SmolLM lacks some."""
    model, lacking = document["model"], set("Āó")
    model["vocab"] = {text: id for text, id in model["vocab"].items() if not lacking & set(text)}
    model["vocab"] = {text: id for id, text in enumerate(model["vocab"])}
    model["merges"] = [pair for pair in model["merges"] if not lacking & set("".join(pair))]


WITH_KERNEL = {
    "a whole-word marker": lambda: edited(
        learned(vf.bpe, max_size=700, superwords=400, min_count=1), with_a_whole_word
    ),
    "lacking bytes": lambda: edited(by_bytes(), without_bytes),
    "cased": lambda: like_bert(lowercase=False),
    "uncased": like_bert,
    "unparted han": lambda: like_bert(handle_chinese_chars=False),
    "xlm-r": like_xlm_r,
    "unigram of ours": lambda: learned(vf.unigram, max_size=500),
    "unigram by qwen35": lambda: learned(vf.unigram, max_size=500, split="qwen35"),
    "harris": lambda: learned(vf.harris, segments=200),
    "gpt2": by_bytes,
    **{f"ours {rule}": lambda rule=rule: by_bytes(Split(split=rule).pattern) for rule in SPLITS},
    "two digits": lambda: by_bytes(Split(digits=2).pattern),
    "llama 3": lambda: by_bytes(Split(split="gpt4").pattern, ignore_merges=True),
    "qwen": lambda: by_bytes(QWEN, normalizers.NFC(), [AddedToken("[new]", normalized=False)]),
    "o200k": lambda: by_bytes(O200K),
    "tekken": lambda: by_bytes(TEKKEN),
    "cl100k": lambda: by_bytes(GPT4.replace(r"\s*[\r\n]+", r"\s*[\r\n]")),
    "deepseek": lambda: by_bytes(DEEPSEEK.replace(r"\r\n", "\r\n"), before=NUMBERS_AND_HAN),
    "smollm": lambda: by_bytes(before=[split.Digits(True)]),
    "roberta with a space": lambda: by_bytes(spaced=True),
    "added by normalising": lambda: by_bytes(None, normalizers.NFC(), ["\u212a;", ";K", "Kthe"]),
    "added": lambda: by_bytes(added=["two words", AddedToken("[new]", lstrip=True, rstrip=True)]),
}
OTHERS = {
    "the highest id": lambda: edited(like_bert(), with_the_highest_id),
    **{kind: lambda kind=kind: trained(kind) for kind in KINDS},
    "unmarked": lambda: like_xlm_r("never"),
    "unknown pattern": lambda: by_bytes(r"\S+ ?|\s+"),
}


@cache
def text_of(name):
    return (WITH_KERNEL | OTHERS)[name]()


def encoder_of(name, markers_as_text=False):
    spec = TokenizerSpec.from_json(text_of(name))
    spec = spec.with_markers_as_text() if markers_as_text else spec
    return Encoder(spec, spec.chunking)


def listed(encode, some):
    ids, offsets = encode(as_texts([text.encode() for text in some]))
    return [ids[a:b].tolist() for a, b in pairwise(offsets)]


def expected(encoder, some):
    return [
        each.ids for each in encoder.spec.tokenizer.encode_batch(some, add_special_tokens=False)
    ]


def unmarked(some):
    return [text for text in some if not any(mark in text for mark in ("<", "[", "two"))]


@pytest.mark.parametrize("markers_as_text", [False, True])
@pytest.mark.parametrize("name", WITH_KERNEL | OTHERS)
def test_the_ids_are_those_of_tokenizers(name, markers_as_text):
    encoder = encoder_of(name, markers_as_text)
    if name not in KINDS:
        assert bool(encoder.kernel) == (name in WITH_KERNEL and kernel("encode") is not None)
    for some in (unmarked(texts(1, 900)), texts(2), unmarked(texts(3, 900))):  # in one table
        assert listed(encoder.encode, some) == expected(encoder, some)
    assert listed(encoder.encode_distinct, some) == expected(encoder, some)
    assert bool(encoder._known._tables) == (
        encoder.finest_cut is not None or encoder.spec.cut is not None
    )


@pytest.mark.skipif(not kernel("encode"), reason="the kernels are not built")
@pytest.mark.parametrize("name", ["xlm-r", "uncased", "qwen", "llama 3"])
def test_a_large_model_is_never_loaded_by_tokenizers(name, monkeypatch):
    monkeypatch.setattr("vocabframe.tokenizer.encoder._MANY_ENTRIES", 0)
    spec, some = TokenizerSpec.parse(text_of(name)), texts(6)
    encoder = Encoder(spec, spec.chunking)
    found = [listed(encoder.encode, part) for part in (some, some[:9], [""], [])]
    assert "tokenizer" not in vars(spec)
    assert found == [expected(encoder, part) for part in (some, some[:9], [""], [])]


@pytest.mark.model
def test_strip_before_sentencepieces_normalizer():
    """A wide blank swallows the mark after it, unless Strip has taken the blank away."""
    tokenizer = Tokenizer.from_pretrained("google-t5/t5-small")
    tokenizer.normalizer = normalizers.Sequence([normalizers.Strip(), tokenizer.normalizer])
    some = ["a \xa0\u0301b"] * 3000
    assert vf.Tokenizer(tokenizer).encode_batch(some) == [tokenizer.encode(some[0]).ids] * 3000


@pytest.mark.model
def test_marks_after_characters_of_every_width_under_sentencepieces_normalizer():
    tokenizer, draw = Tokenizer.from_pretrained("FacebookAI/xlm-roberta-base"), random.Random(0)
    parts = [*"aé½ª\xa0 क\u0958ｶกか①😀", *"\u0301\u093c\u0940\u0e33\u3099\uff9e\u200d\ufe0f\u0d4e"]
    some = ["".join(draw.choices(parts, k=draw.randrange(7))) for _ in range(20_000)]
    assert vf.Tokenizer(tokenizer).encode_batch(some) == [
        e.ids for e in tokenizer.encode_batch(some)
    ]


def test_a_tokenizer_beyond_the_limit_is_refused_before_any_text_is_read(tmp_path):
    tokenizer = Tokenizer(models.WordLevel({f"w{n}": n for n in range(80_000)}, "w0"))
    (tmp_path / "bad.txt").write_bytes(b"caf\xe9")
    for job in (vf.audit, partial(vf.encode, eos=False, out=tmp_path / "t.bin")):
        with pytest.raises(vf.ConfigError, match=r"80,000 entries does not fit.*600MB"):
            job(tokenizer, tmp_path / "bad.txt", memory_limit="400MB")


def test_a_mark_beyond_the_vocabulary_is_refused(tmp_path):
    tokenizer = Tokenizer.from_str(text_of("gpt2"))
    tokenizer.post_processor = processors.BertProcessing(("</s>", 70000), ("a", 5))
    with pytest.raises(vf.ConfigError, match="post_processor adds ID 70000, but its vocabulary"):
        vf.encode(tokenizer, iter(["the cat"]), out=tmp_path / "t.bin")


def test_the_twins_give_the_same(monkeypatch):
    monkeypatch.setenv("VOCABFRAME_NO_KERNELS", "1")
    encoder, some = encoder_of("ours words", True), texts(4)
    assert listed(encoder.encode, some) == expected(encoder, some)


@pytest.mark.parametrize("room", [10**9, 1])
def test_threads_share_a_table_that_may_be_given_up(room):
    encoder, batches = encoder_of("gpt2"), [texts(seed) for seed in range(10)]
    encoder.budget = Budget(room)
    encoder = pickle.loads(pickle.dumps(encoder))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda some: listed(encoder.encode, some), batches))
    assert found == [expected(encoder, some) for some in batches]


@pytest.mark.parametrize("name", ["gpt2", "unigram"])
def test_a_run_beyond_the_limit_is_refused_and_spoils_no_later_text(name):
    encoder, some = encoder_of(name), texts(5)
    encoder.budget = Budget(10**8, limit=400 * 10**6)
    with pytest.raises(vf.ConfigError, match=r"A run of 12.0 MB that cannot be cut does not fit"):
        listed(encoder.encode, [*some, "ACGT" * 3 * 10**6])
    assert listed(encoder.encode, some) == expected(encoder, some)


@pytest.mark.parametrize("name", ["gpt2", "cased", "unigram"])
def test_long_runs_among_short_texts(name):
    encoder, some = encoder_of(name), ["", "猫犬山，" * 25_000, "the cat", "", "the" * 30_000, ""]
    assert listed(encoder.encode, some) == expected(encoder, some)

"""What the learners do when they are told nothing."""

import json

import pytest
from formats.llama import llama_ids
from support import CORPUS, FIXTURES, contents, quietly, words, write

import vocabframe as vf

SECRET = "Zxqjv"
TEXT = words(1, 3000)
LEARNERS = {
    "bpe": vf.bpe,
    "superwords": lambda texts, **options: vf.bpe(texts, superwords=8000, **options),
    "unigram": vf.unigram,
    "wordpiece": vf.wordpiece,
    "guided harris": vf.harris,
    "classic harris": lambda texts, **options: vf.harris(texts, method="classic", **options),
    "retrain": lambda texts, **options: vf.retrain(
        FIXTURES / "formats/v1/bpe", texts, max_size=32_000, **options
    ),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_text_that_is_seen_once_becomes_no_entry(name):
    def parts(**options):
        with quietly():
            made = LEARNERS[name](iter([TEXT, f"{SECRET}\n"]), **options)
        return {text for text in made.token_to_id if text.lstrip("#") in SECRET and "qj" in text}

    assert parts() == set() and (name == "guided harris" or parts(min_count=1))


@pytest.mark.parametrize("name", ["unigram", "wordpiece", "classic harris"])
def test_a_single_character_is_an_entry_however_rare(name):
    with quietly():
        assert "ř" in LEARNERS[name](iter([TEXT, "ř"]))


def test_a_sample_of_phrases_does_not_make_a_rare_line_count_twice():
    lines = [f"{a}{b} {a}{b}\n" for a in "abcdefghij" for b in "klmnopqrst"]
    unique = ["".join(map(chr, (0x100 + n, 32, 0x180 + n))) for n in range(120)]
    with quietly():
        made = vf.bpe(iter(lines * 9 + unique), superwords=20_000, learn_from=1000)
    assert made.header["sample"]["one_in"] > 1
    assert not made.token_to_id.keys() & set(unique)


@pytest.mark.parametrize("learn", [vf.bpe, vf.unigram])
def test_a_language_models_tokenizer_has_eos_and_padding(learn, tmp_path):
    learn(CORPUS, max_size=400, out=tmp_path)
    settings = json.loads(contents(tmp_path)["tokenizer_config.json"])
    assert (settings["eos_token"], settings["pad_token"]) == ("<eos>", "<pad>")
    learn(CORPUS, max_size=400, eos_token="none", pad_token="none", out=tmp_path)
    settings = json.loads(contents(tmp_path)["tokenizer_config.json"])
    assert not settings.keys() & {"eos_token", "pad_token", "split_special_tokens"}
    assert "none" not in vf.load(tmp_path)


def test_wordpiece_keeps_vowels_and_knows_a_character_in_every_place():
    with quietly():
        made = vf.wordpiece(iter(["कुल कल 9 山"] * 2), lowercase=True)
    assert vf.encode(made, "कुल") != vf.encode(made, "कल")
    assert [made.id_to_token[id] for id in vf.encode(made, "99")[1:-1]] == ["9", "##9"]
    assert "##山" not in made  # which BERT's pipeline always sets apart


@pytest.mark.parametrize(
    ("name", "keys", "earlier"),
    [
        ("bpe", "", {"split": "words", "eos_token": "none", "pad_token": "none"}),
        ("bpe", 'split = "default"', {"split": "words", "eos_token": "none", "pad_token": "none"}),
        ("unigram", "", {"eos_token": "none", "pad_token": "none"}),
        (
            "wordpiece",
            "lowercase = true",
            {"lowercase": True, "strip_accents": True, "inner_forms": False},
        ),
    ],
)
def test_a_job_file_of_version_1_keeps_its_defaults(tmp_path, name, keys, earlier):
    write(tmp_path, {"job.toml": f"format_version = 1\nmax_size = 330\n{keys}"})
    with quietly():
        filed = getattr(vf, name)(CORPUS, config=tmp_path / "job.toml")
        assert filed == getattr(vf, name)(CORPUS, max_size=330, **earlier)


@pytest.mark.peer
@pytest.mark.parametrize("options", [{}, {"superwords": 60}])
def test_a_bpe_runs_in_llama_cpp(tmp_path, options):
    made = vf.bpe(CORPUS, max_size=420, **options)
    with quietly():
        vf.export(made, format="gguf", out=tmp_path / "t.gguf")
    text = (CORPUS / "harbour.txt").read_text("utf-8") + "DON'T pay 1234567.\n\n  हिंदी"
    assert llama_ids(tmp_path / "t.gguf", text, bos=True) == vf.encode(made, text)


@pytest.mark.peer
def test_a_marker_that_is_added_in_transformers_stays_whole(tmp_path):
    from transformers import AutoTokenizer

    vf.harris(CORPUS, segments=9, out=tmp_path / "ours")
    theirs = AutoTokenizer.from_pretrained(tmp_path / "ours")
    theirs.add_special_tokens({"eos_token": "<|im_end|>"})
    theirs.save_pretrained(tmp_path / "theirs")
    assert AutoTokenizer.from_pretrained(tmp_path / "theirs").tokenize("<|im_end|>") == [
        "<|im_end|>"
    ]


@pytest.mark.peer
def test_transformers_keeps_the_marks_of_a_wordpiece(tmp_path):
    from transformers import AutoTokenizer

    with quietly():
        made = vf.wordpiece(iter(["कुल Él"] * 2), lowercase=True, out=tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).tokenize("कुल Él") == ["कुल", "él"]
    assert "él" in made

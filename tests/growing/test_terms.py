"""Terms and markers in each family, as `tokenizers` and transformers run the result."""

import json

import pytest
from support import FIXTURES, contents, quietly, write
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers
from trimming.tiny import CORPUS, documents, trained

import vocabframe as vf

TERMS = ["pembrolizumab", "IL-6", "heart attack", "heart attack rate", "kočkafé", "Zorn"]
BYTES = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
MARKING = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
SPLITTING = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
FAMILIES = {
    "gpt2": ("byte_level", {}),
    "llama2": ("fallback", {"decoder": BYTES}),
    "mistral": ("fallback", {"decoder": BYTES, "normalizer": None, "pre_tokenizer": MARKING}),
    "gemma": ("fallback", {"decoder": BYTES, "normalizer": normalizers.Replace(" ", "▁")}),
    "bert": ("wordpiece", {"decoder": decoders.WordPiece()}),
    "xlmr": ("unigram", {"decoder": decoders.Metaspace()}),
    "t5": ("unigram", {"decoder": decoders.Metaspace(), "pre_tokenizer": SPLITTING}),
    "suffix": ("suffix", {"decoder": decoders.BPEDecoder()}),
    "wordlevel": ("wordlevel", {}),
}


def original(tmp_path, family, **more):
    kind, stages = FAMILIES[family]
    tokenizer = Tokenizer.from_str(trained(kind))
    for name, stage in (stages | more).items():
        setattr(tokenizer, name, stage)
    return tokenizer, write(tmp_path / "old", {"tokenizer.json": tokenizer.to_str()})


def ids(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("family", FAMILIES)
def test_a_term_is_one_token_and_other_text_keeps_its_tokens(tmp_path, family):
    (old, folder), out = original(tmp_path, family), tmp_path / "new"
    with quietly():
        result = vf.grow(folder, add_token=TERMS, add_special="<tool>", out=out)
    new, size = Tokenizer.from_file(str(out / "tokenizer.json")), old.get_vocab_size()
    assert old.get_vocab().items() <= new.get_vocab().items()
    for term in TERMS:
        (first,), (*lead, later) = ids(new, term), ids(new, f"the {term}")
        assert min(first, later) >= size and lead == ids(old, "the")
        text = f"{term} the {term} the {term}"
        expected = {"bert": text.lower(), "llama2": f" {text}"}.get(family, text)
        assert new.decode(ids(new, text)) in (expected, old.decode(ids(old, text)))
        assert vf.Tokenizer(out).encode(text, bos=False) == ids(new, text)
    parts_of = dict(result.frame["text", "parts"].rows())
    for text in [*CORPUS, "heart", "attack rate", "pembroli zumab"]:
        tokens = [new.id_to_token(id) for id in ids(new, text)]
        spelled = [part for token in tokens for part in parts_of[token] or [token]]
        assert spelled == [old.id_to_token(id) for id in ids(old, text)]
        assert ids(new, text) == ids(old, text) or json.loads(old.to_str())["model"].get("merges")
    assert ids(new, "<tool>") == [len(result) - 1] and result.frame["reserved"][-1]
    assert vf.verify(out).problems == ()
    assert "asked for by name" in vf.explain(out, id=ids(new, TERMS[0])[0]).text


@pytest.mark.parametrize("family", ["gpt2", "llama2", "bert", "xlmr"])
def test_terms_and_learned_tokens_together(tmp_path, family):
    (old, folder), out = original(tmp_path, family), tmp_path / "new"
    texts = ["pembro lizumab, the pembrolizumab", "a heart attack kočky"] * 9
    with quietly():
        result = vf.grow(folder, iter(texts), add=12, add_token=TERMS, out=out)
    new = Tokenizer.from_file(str(out / "tokenizer.json"))
    assert [len(ids(new, term)) for term in TERMS] == [1] * len(TERMS)
    assert result.header["total_tokens"] == sum(len(ids(new, text)) for text in texts)
    assert vf.verify(out, iter(texts)).problems == ()
    if family == "gpt2":
        assert result.header["tokens_before"] == sum(len(ids(old, text)) for text in texts)
        assert vf.sizes(out).row(-1)[::2][:2] == (len(result), result.header["total_tokens"])


def test_a_piece_that_is_learned_from_a_term_has_old_parts(tmp_path):
    old, folder = original(tmp_path, "xlmr")
    texts = ["catmats catmat"] * 9
    with quietly():
        vf.grow(folder, iter(texts), add=1, add_token="catmat", out=tmp_path / "new")
    text, parts = vf.load(tmp_path / "new").frame["text", "parts"].row(-1)
    assert (text, parts) == ("▁catmats", [*old.encode("catmat").tokens[:-1], "s"])


@pytest.mark.parametrize(
    ("name", "reason"), [("grow-merged-terms", "term_part"), ("trim-alphabet", "alphabet")]
)
def test_stored_results_with_these_reasons_verify(name, reason):
    folder = FIXTURES / "formats/v2" / name
    assert reason in vf.load(folder).frame["reasons"].explode()
    assert vf.verify(folder).problems == ()


def test_a_word_piece_term_does_not_cut_into_a_word(tmp_path):
    old, folder = original(tmp_path, "bert")
    vf.grow(folder, add_token="tac", out=tmp_path / "new")
    new = Tokenizer.from_file(str(tmp_path / "new/tokenizer.json"))
    assert ids(new, "tact attac") == ids(old, "tact attac") and len(ids(new, "TAC")) == 1


def test_the_command_reads_a_file_and_needs_no_corpus(cli, tmp_path):
    _, folder = original(tmp_path, "bert")
    write(tmp_path, {"terms.txt": "\ufeffpembrolizumab\r\n\r\n kubernetes \r\nthe\nKubernetes"})
    run = cli("grow", folder, "--add-file", "terms.txt", "--json")
    assert vf.load("output").frame["text"][-2:].to_list() == ["pembrolizumab", "kubernetes"]
    assert run.json["added"] == 2 and 'one token already: "the"' in run.err
    write(tmp_path, {"a.txt": "the kubernetes"})
    checked = cli("grow", folder, "a.txt", "--add-file", "terms.txt", "--json").json
    assert checked["verification"]["tokens_after"] == 2
    assert (
        "is for learned tokens" in cli("grow", folder, "--add-token", "x", "--script", "Thai").err
    )
    before = contents(tmp_path)
    assert cli("grow", folder, "--add-file", "output/vocabulary.txt", "--force").status == 1
    assert contents(tmp_path) == before


@pytest.mark.parametrize("family", ["gpt2", "llama2", "mistral", "gemma"])
def test_a_term_of_a_bpe_cuts_no_word_and_lengthens_no_text(tmp_path, family):
    (old, folder), terms = original(tmp_path, family), ["walki", "the tal", "12 ca", "tt", "-!"]
    with quietly():
        vf.grow(folder, add_token=terms, out=tmp_path / "new")
    new = Tokenizer.from_file(str(tmp_path / "new/tokenizer.json"))
    for text in (" walking", "a the talks", "the talked", "a 12 cats"):
        assert ids(new, text) == ids(old, text)
    for text in documents(300, 2) + documents(300, 3, [*terms, "ks", "ng", "the", "-", "matter"]):
        assert len(ids(new, text)) <= len(ids(old, text))
        assert new.decode(ids(new, text)) == old.decode(ids(old, text))


@pytest.mark.parametrize("family", ["t5", "xlmr", "bert", "gpt2"])
@pytest.mark.parametrize("term", ["{", "ő", "=>", "猫犬", "แมว"])
def test_a_sign_a_character_and_an_unspaced_word_match_anywhere(tmp_path, family, term):
    vf.grow(original(tmp_path, family)[1], add_token=term, out=tmp_path / "new")
    new = Tokenizer.from_file(str(tmp_path / "new/tokenizer.json"))
    for text in (term, f"the {term}", f"cat{term}cat", f"{term}the", f"the{term}"):
        pieces = [new.decode([id]).replace(" ", "").removeprefix("##") for id in ids(new, text)]
        assert term in pieces and new.token_to_id("<unk>") not in ids(new, text)


def test_an_unspaced_term_wins_over_likely_pieces_that_overlap_it(tmp_path):
    scores = [("<unk>", 0), ("▁", -1), ("研究", -1), ("生命", -1), *((c, -15) for c in "研究生命")]
    old = Tokenizer(models.Unigram(scores, 0))
    old.pre_tokenizer = pre_tokenizers.Metaspace()
    vf.grow(
        write(tmp_path, {"tokenizer.json": old.to_str()}), add_token="究生", out=tmp_path / "new"
    )
    new = Tokenizer.from_file(str(tmp_path / "new/tokenizer.json"))
    assert new.encode("研究生命").tokens == ["▁", "研", "究生", "命"]


def test_a_line_feed_that_the_tokenizer_dropped_comes_back(tmp_path):
    pieces = ("<unk>", "▁", "▁the", "▁cat", "▁sat")
    old = Tokenizer(models.Unigram([(piece, -1) for piece in pieces], 0))
    old.pre_tokenizer, old.decoder = SPLITTING, decoders.Metaspace()
    folder = write(tmp_path, {"tokenizer.json": old.to_str()})
    with quietly():
        vf.grow(folder, add_token=["\n", "\t"], out=tmp_path / "new")
    new, size = Tokenizer.from_file(str(tmp_path / "new/tokenizer.json")), old.get_vocab_size()
    assert ids(new, "the\ncat") == [*ids(old, "the"), size, *ids(old, "cat")]
    assert new.decode(ids(new, "the cat\n\n\tsat\n")) == "the cat\n\n\tsat\n"
    with pytest.warns(vf.VocabframeWarning, match="one token already"):
        assert not vf.grow(original(tmp_path, "gpt2")[1], add_token="\n").header["added"]


@pytest.mark.parametrize(
    ("family", "options", "why"),
    [
        ("gpt2", {"add_token": " "}, "blank"),
        ("gpt2", {"add_token": "Ġ"}, "another token is spelled so"),
        ("gpt2", {"add_token": "a</s>b"}, "still be cut"),
        ("gpt2", {"add_special": "a"}, "another token is spelled so"),
        ("gpt2", {"add_file": "no such file"}, "No such file"),
        ("bert", {"add_token": "\x01"}, "drops it"),
    ],
)
def test_refusals(tmp_path, family, options, why):
    with quietly(), pytest.raises(vf.ConfigError, match=why):
        vf.grow(original(tmp_path, family)[1], out=tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


def test_a_pipeline_that_would_add_a_space_is_refused(tmp_path):
    _, folder = original(tmp_path, "gpt2", pre_tokenizer=pre_tokenizers.ByteLevel(True))
    with pytest.raises(vf.ConfigError, match="would decode as"):
        vf.grow(folder, add_token="heart attack")


@pytest.mark.model
@pytest.mark.parametrize(
    "name",
    ["google-bert/bert-base-uncased", "google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"],
)
@pytest.mark.parametrize("terms", [TERMS[:2], TERMS], ids=["plain", "with steps"])
def test_transformers_has_the_terms(tmp_path, name, terms):
    from transformers import AutoTokenizer

    with quietly():
        vf.grow(name, add_token=terms, add_special="<tool>", model=False, out=tmp_path)
    loaded, ours = (
        AutoTokenizer.from_pretrained(tmp_path),
        Tokenizer.from_file(str(tmp_path / "tokenizer.json")),
    )
    text = ", then ".join(terms)
    assert (
        loaded(text)["input_ids"] == ours.encode(text).ids
        and len(ids(ours, text)) == 3 * len(terms) - 2
    )
    decoded = loaded.decode(loaded(text + "<tool>")["input_ids"], skip_special_tokens=True)
    assert decoded == (text.lower().replace("čkafé", "ckafe") if "uncased" in name else text)
    assert len(loaded) == json.loads((tmp_path / "vocabulary.json").read_bytes())["max_size"]

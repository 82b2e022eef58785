import json
import shutil
import sys
from pathlib import Path

import pytest
from formats.texts import PROSE, TEXTS, TRAINING, mixed
from support import CORPUS, quietly, write

import vocabframe as vf

pytestmark = pytest.mark.peer
STYLES = ["plain", "llama", "symbols", "gemma", "spanning"]


def encoder(path):
    from sentencepiece import SentencePieceProcessor

    return SentencePieceProcessor(str(path))


def ours(tokenizer, texts=TEXTS):
    return vf.Tokenizer(tokenizer).encode_batch(texts, bos=False)


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
@pytest.mark.parametrize("style", STYLES)
def test_a_model_is_read_and_written_with_its_own_ids(sp_model, tmp_path, kind, style):
    path = sp_model(kind, style)
    texts = [*TEXTS, "<sep>", *mixed(300, ["<s>", "</s>", "<unk>", "<0x41>", "▁", "\x85"])]
    theirs = encoder(path)
    assert ours(path, texts) == theirs.encode(texts)
    facts = vf.export(path.parent, format="sentencepiece", out=tmp_path / "new.model")
    again = encoder(tmp_path / "new.model")
    assert facts["checked_by"] == "sentencepiece"
    assert again.encode(texts) == theirs.encode(texts)
    assert (again.unk_id(), again.bos_id(), again.eos_id(), again.pad_id()) == (0, 1, 2, -1)
    ids = theirs.encode("the ferry is  waiting")
    assert vf.decode(path, ids) == theirs.decode(ids)


def test_a_learned_unigram_becomes_a_model(tmp_path):
    with quietly():
        learned = vf.unigram(iter(TRAINING), max_size=700, eos_token="<end>")
    vf.export(learned, format="sentencepiece", out=tmp_path / "m")
    theirs = encoder(tmp_path / "m")
    assert theirs.encode(TEXTS) == ours(learned)
    assert theirs.decode(theirs.encode(TEXTS)) == TEXTS
    assert theirs.id_to_piece([theirs.bos_id(), theirs.eos_id()]) == ["<bos>", "<end>"]


@pytest.mark.parametrize(
    ("command", "kind", "style", "flags"),
    [
        ("trim", "unigram", "plain", []),
        ("trim", "bpe", "symbols", []),
        ("grow", "bpe", "llama", ["--add", "40"]),
        ("grow", "unigram", "plain", ["--add", "40"]),
        ("retrain", "bpe", "llama", []),
        ("retrain", "unigram", "plain", []),
    ],
)
def test_a_changed_tokenizer_has_its_model_anew(cli, sp_model, command, kind, style, flags):
    path = sp_model(kind, style)
    result = cli(command, path, CORPUS, *flags, "--out", "new")
    assert result.status == 0 and "not written" not in result.err, result.err
    texts = TEXTS + (CORPUS / "harbour.txt").read_text("utf-8").splitlines()
    theirs = encoder("new/tokenizer.model")
    assert theirs.encode(texts) == ours("new", texts) != encoder(path).encode(texts)
    assert (theirs.vocab_size(), theirs.eos_id()) == (len(vf.load("new")), 2)
    assert vf.verify("new").ok


def test_a_trim_says_so_when_it_cannot_write_the_model(cli, sp_model, monkeypatch):
    folder = sp_model("bpe", "llama").parent
    vf.export(folder, format="huggingface", out=folder / "tokenizer.json")
    monkeypatch.setitem(sys.modules, "sentencepiece.sentencepiece_model_pb2", None)
    result = cli("trim", folder, CORPUS, "--out", "new")
    assert result.status == 0 and "tokenizer.model is not written anew" in result.err
    assert '".[sentencepiece]"' in result.err and not Path("new/tokenizer.model").exists()


def test_the_class_beside_a_model_decides_its_frame_or_is_refused(sp_model):
    path = sp_model("unigram", "plain")
    ids, size = encoder(path).encode("the ferry"), encoder(path).vocab_size()
    settings = {"tokenizer_class": "T5Tokenizer", "extra_ids": 2}
    write(path.parent, {"tokenizer_config.json": json.dumps(settings)})
    assert vf.encode(path.parent, "the ferry") == [*ids, 2]
    assert vf.TokenizerSpec.load(path.parent).token_to_id["<extra_id_0>"] == size + 1
    write(path.parent, {"tokenizer_config.json": '{"tokenizer_class": "XLMRobertaTokenizer"}'})
    with pytest.raises(vf.ConfigError, match=r"XLMRobertaTokenizer may number.*name the file"):
        vf.Tokenizer(path.parent)
    assert vf.encode(path, "the ferry", bos=False) == ids


def test_llama_2_as_transformers_saves_it_differs_only_at_a_first_blank(sp_model, tmp_path):
    path = sp_model("bpe", "llama")
    vf.export(path, format="huggingface", out=path.with_name("tokenizer.json"))
    document = json.loads(path.with_name("tokenizer.json").read_bytes())
    first = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
    document |= {"normalizer": None, "pre_tokenizer": first}
    document["model"]["unk_token"] = None
    path.with_name("tokenizer.json").write_text(json.dumps(document))
    with pytest.warns(vf.VocabframeWarning, match="begins or ends with a blank"):
        vf.export(path.parent, format="sentencepiece", out=tmp_path / "m")
    assert encoder(tmp_path / "m").encode(TEXTS) == encoder(path).encode(TEXTS)


def test_a_cut_or_unusual_model_is_refused(sp_model):
    path = sp_model("bpe", "llama")
    whole = path.read_bytes()
    for size in (*range(1, 40), len(whole) // 2, len(whole) - 1):  # also between two pieces
        path.write_bytes(whole[:size])
        with pytest.raises(vf.ConfigError, match=r"not a whole \.model"):
            vf.Tokenizer(path)
    plain = sp_model("unigram", "plain")
    plain.write_bytes(plain.read_bytes().replace("アパート".encode(), b"\xff" * 12))
    with pytest.raises(vf.ConfigError, match="precompiled_charsmap"):
        vf.Tokenizer(plain)
    with pytest.raises(vf.ConfigError, match="space after its word"):
        vf.Tokenizer(sp_model("bpe", "suffix"))


def test_what_would_give_other_ids_is_not_written(cli, sp_model):
    vf.export(sp_model("bpe", "llama"), format="huggingface", out="t.json")
    document = json.loads(Path("t.json").read_bytes())
    cut = {"type": "Split", "pattern": {"String": "e"}, "behavior": "Isolated", "invert": False}
    merges = document["model"]["merges"]
    changes = {
        "gives other IDs": {"pre_tokenizer": cut},
        "Lowercase step": {"normalizer": {"type": "Lowercase"}},
        "joins any two neighbours": {"model": document["model"] | {"merges": merges[:-9]}},
    }
    for reason, change in changes.items():
        Path("t.json").write_text(json.dumps(document | change))
        result = cli("export", "t.json", "--format", "sentencepiece", "--out", "m")
        assert result.status == 1 and reason in result.err and not Path("m").exists()


def test_a_piece_that_the_settings_respell_keeps_its_id(sp_model):
    path = sp_model("bpe", "symbols")
    id, size = encoder(path).piece_to_id("<sep>"), encoder(path).vocab_size()
    marker = {"content": "<|im_end|>", "special": True, "normalized": False}
    settings = {"eos_token": "<|im_end|>", "added_tokens_decoder": {id: marker}}
    write(path.parent, {"tokenizer_config.json": json.dumps(settings)})
    assert vf.encode(path.parent, "<|im_end|>", allow_special=True, bos=False) == [id]
    assert len(vf.TokenizerSpec.load(path.parent).id_to_token) == size


@pytest.mark.torch
def test_a_users_symbols_stay_whole_in_transformers_after_a_trim(sp_model, tmp_path):
    from transformers import AutoTokenizer

    folder, text = sp_model("bpe", "llama_symbols").parent, "the<sep>ferry <h1>"
    write(folder, {"tokenizer_config.json": '{"tokenizer_class": "LlamaTokenizer"}'})
    trimmed = vf.trim(folder, iter([text]), out=tmp_path / "new")
    pieces = encoder(folder / "tokenizer.model").encode(text, out_type=str)
    assert {"<sep>", "<h1>"} <= set(pieces)
    theirs = AutoTokenizer.from_pretrained(tmp_path / "new").encode(text, add_special_tokens=False)
    assert theirs == [trimmed.token_to_id[piece] for piece in pieces] == ours(trimmed, [text])[0]


@pytest.mark.model
def test_t5_is_read_from_its_model_alone_and_trimmed(tmp_path):
    hub = vf.TokenizerSpec.load("google-t5/t5-small")
    for name in hub.checkpoint.find("spiece.model", "config.json"):
        shutil.copy(hub.checkpoint.path(name), tmp_path)
    assert ours(tmp_path) == encoder(tmp_path / "spiece.model").encode(TEXTS)
    assert vf.TokenizerSpec.load(tmp_path).token_to_id == hub.token_to_id
    trimmed = vf.trim("google-t5/t5-small", iter(PROSE), model=False, out=tmp_path / "new")
    theirs = encoder(tmp_path / "new/spiece.model")
    assert theirs.encode(TEXTS) == ours(trimmed)
    assert theirs.vocab_size() == len(trimmed) - 100  # its readers add the sentinels


@pytest.mark.model
def test_xlm_roberta_keeps_the_numbering_that_its_readers_expect(tmp_path):
    trimmed = vf.trim("FacebookAI/xlm-roberta-base", iter(PROSE), model=False, out=tmp_path)
    theirs = encoder(tmp_path / "sentencepiece.bpe.model")
    assert theirs.id_to_piece([0, 1, 2]) == ["<unk>", "<s>", "</s>"]
    as_fairseq = [[id + 1 if id else 3 for id in ids] for ids in theirs.encode(TEXTS)]
    assert as_fairseq == ours(trimmed)

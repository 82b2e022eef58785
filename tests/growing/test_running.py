"""`score` and `tune` on tiny models. The expected figures come from transformers' own loss."""

import json
import math
import shutil
import subprocess
import sys

import pytest
from support import contents, quietly, words, write
from tokenizers import Tokenizer
from trimming.tiny import documents, trained

import vocabframe as vf
from vocabframe.cli.resizing import _verdict
from vocabframe.corpus import open_corpus
from vocabframe.corpus.passages import sample_passages

torch_only = pytest.mark.torch
TEXTS = documents(400, 5, ["kočka", "kočky", "seděla", "na", "rohožce.", "the", "cat"])
LAYERS = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
LAYERS |= {"num_attention_heads": 2, "max_position_embeddings": 64}


def made(folder, kind, tokenizer="byte_level", dtype="float32", shard="1GB", **config):
    import torch
    import transformers

    torch.manual_seed(0)
    size, network = (
        Tokenizer.from_str(trained(tokenizer)).get_vocab_size(),
        getattr(transformers, kind),
    )
    ids = {f"{role}_token_id": size - 1 for role in ("bos", "eos", "pad")}
    config = network.config_class(vocab_size=size, initializer_range=0.2, **ids, **LAYERS | config)
    network(config).to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard)
    return write(folder, {"tokenizer.json": trained(tokenizer)})


def tensors(folder):
    from safetensors.torch import load_file

    return {k: v for path in folder.glob("*.safetensors") for k, v in load_file(path).items()}


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("running")
    old = made(folder / "old", "LlamaForCausalLM", tie_word_embeddings=True)
    vf.grow(old, iter(TEXTS), add=12, out=folder / "grown")
    return folder / "grown"


@pytest.mark.parametrize(
    "text", [words(1, 900), "山" * 900, "a\r\n" * 900], ids=["words", "run", "lines"]
)
def test_passages_are_the_whole_text_or_an_even_share(tmp_path, any_block, text):
    path = write(tmp_path, {"a.txt": text}) / "a.txt"
    whole = sample_passages(open_corpus(path), 10**6, 100)
    assert sorted("".join(whole.texts)) == sorted(text) and whole.corpus_bytes == len(text.encode())
    assert all(passage in text and len(passage.encode()) <= 100 for passage in whole.texts)
    numbers = sample_passages(open_corpus(f"{n:04}" for n in range(1000)), 80, 100).texts
    assert len(numbers) == 20 and {number[1] for number in numbers} == set("0123456789")


def test_the_summary_says_if_the_model_is_still_worse():
    assert "still worse than the original: it takes 7.0% more" in _verdict(0.07)
    assert "11.0% fewer bits" in _verdict(-0.11)


def test_only_these_commands_need_pytorch(cli, tmp_path, monkeypatch):
    write(tmp_path, {"a.txt": "kočka", "old/tokenizer.json": trained("unigram")})
    script = "import sys, vocabframe as vf; vf.grow('old', 'a.txt', add=1); vf.tune; vf.score\n"
    subprocess.run([sys.executable, "-c", script + "assert 'torch' not in sys.modules"], check=True)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install ".[torch]"' in cli("score", "old", "--on", "a.txt").err


@torch_only
def test_bits_per_byte_are_those_of_transformers(grown):
    import torch
    from transformers import AutoModelForCausalLM

    model, tokenizer = AutoModelForCausalLM.from_pretrained(grown), vf.Tokenizer(grown)
    start, texts = model.config.eos_token_id, ["kočka </s> na", "the cat", " ".join(TEXTS[:9])]
    rows, nats = [tokenizer.encode(text, bos=False) for text in texts], 0
    assert len(rows[2]) > 96
    for ids in rows:
        for at, id in enumerate(ids):  # a window of 64 moves on by 32
            past = ids[max(at // 32 * 32 - 32, 0) : at]
            nats -= model(torch.tensor([[start, *past]])).logits[0, -1].log_softmax(0)[id].item()
    (row,) = vf.score(grown, {"mine": iter(texts)}).to_dicts()
    size = len("".join(texts).encode())
    assert (row["source"], row["bytes"], row["tokens"]) == ("mine", size, sum(map(len, rows)))
    assert row["bits_per_byte"] == pytest.approx(nats / math.log(2) / size, 1e-5)


@torch_only
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("GPT2LMHeadModel", {}),
        (
            "PhiForCausalLM",
            {"dtype": "bfloat16", "shard": "10kB"},
        ),  # a head of its own, with a bias
        ("GemmaForCausalLM", {"dtype": "float16", "head_dim": 8, "num_key_value_heads": 2}),
    ],
)
def test_only_the_new_rows_change(tmp_path, kind, options):
    import torch

    before, after = tmp_path / "grown", tmp_path / "tuned"
    old = made(tmp_path / "old", kind, **options)
    header = vf.grow(old, iter(TEXTS), add=12, pad_to_multiple=64, out=before).header
    (record,) = vf.tune(before, iter(TEXTS), tokens=2048, out=after).header["tuning"]
    assert record["tokens"] == 2048 and vf.load(after).header["tuning"] == [record]
    assert vf.verify(after, iter(TEXTS)).problems == ()
    was, now, first, changed = tensors(before), tensors(after), header["original_size"], 0
    for name in was:
        if len(was[name]) == 448 and not torch.equal(was[name], now[name]):
            now[name][first : first + 12], changed = was[name][first : first + 12], changed + 1
        assert torch.equal(was[name], now[name])
    assert changed == (2 if "Phi" in kind else 1)  # a bias of zeros has no size to go by
    bits = vf.score([before, after], {"text": iter(TEXTS[:40])})["bits_per_byte"]
    assert bits[1] < bits[0]


@torch_only
def test_the_figures_are_those_of_the_written_model(grown, tmp_path):
    texts = [" ".join(TEXTS[n : n + 20]) for n in range(0, 160, 20)]
    aside = sample_passages(open_corpus(iter(texts)), 1, 2048).texts
    with quietly():
        result = vf.tune(grown, iter(texts), tokens=1024, out=tmp_path / "a")
        vf.tune(grown, iter(texts), tokens=1024).save(tmp_path / "b")
        again = vf.tune(tmp_path / "a", iter(texts), tokens=512, seed=1)
    (record,) = result.header["tuning"]
    rows = vf.score([grown.parent / "old", grown, tmp_path / "a"], {"aside": iter(aside)})
    assert rows["bytes"][0] == record["set_aside_bytes"]
    assert [*record["bits_per_byte"].values()] == pytest.approx(
        rows["bits_per_byte"].to_list(), abs=1e-4
    )
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert [each["tokens"] for each in again.header["tuning"]] == [1024, 512]


@torch_only
def test_the_commands(cli, grown, tmp_path, monkeypatch):
    write(tmp_path, {"a.txt": "\n".join(TEXTS), "tiny.txt": "kočka", "none.txt": words(0, 900)})
    told = cli("grow", grown.parent / "old", "a.txt", "--add", 5, "--out", "g").out
    assert "vocabframe tune g SOURCE" in told and "vocabframe score" in told
    tune = ("tune", "g", "a.txt", "--tokens", 1024)
    run = cli(*tune, "--out", "t", "--progress")
    assert "than the original" in run.out
    assert "that was set aside" in run.out and "tokens (100%)" in run.err
    table = cli("score", "g", "t", "--on", "a.txt", "--sample", "1kB").out
    assert "bits/byte" in table and "even sample" in table

    before = contents(tmp_path)
    assert "one of the inputs" in cli(*tune, "--out", "g", "--force").err
    assert "too little text" in cli("tune", "g", "tiny.txt").err
    assert "cannot use the device" in cli(*tune, "--device", "abacus").err
    monkeypatch.setattr("vocabframe.methods.grow.tuning.STEP", 50)
    worse = cli(*tune, "--out", "t")
    assert worse.status == 1 and "did not get better" in worse.err
    assert contents(tmp_path) == before

    assert "vocabframe score" in cli("trim", "t", "a.txt", "--out", "small").out
    assert "has no new rows" in cli("tune", "small", "a.txt").err
    shutil.copy("t/model.safetensors", "g")
    assert "model.safetensors is not the one" in cli(*tune).err


@torch_only
def test_an_embedding_model_is_held_against_the_first(tmp_path):
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<pad>"}
    bert, old = made(tmp_path / "bert", "BertModel", "wordpiece"), tmp_path / "old"
    write(bert, {"tokenizer_config.json": json.dumps(settings)})
    dense = modules.Dense(16, 16, use_residual=True)
    steps = [modules.Transformer(str(bert), max_seq_length=6), modules.Pooling(16), dense]
    SentenceTransformer(modules=steps, device="cpu").save(str(old), create_model_card=False)
    vf.grow(old, add_token="catsat", out=tmp_path / "new")
    texts = ["the catsat", "the mat " * 9 + "catsat"]  # the second is cut before the term
    pair = [SentenceTransformer(str(folder)).encode(texts[0]) for folder in (old, tmp_path / "new")]
    cosine = torch.cosine_similarity(*map(torch.tensor, pair), 0).item()
    rows = vf.score([old, tmp_path / "new"], {"text": iter(texts)})
    expected = [(1, 1), ((1 + cosine) / 2, cosine)]
    assert rows["cosine", "lowest_cosine"].rows() == [pytest.approx(row, 1e-5) for row in expected]
    assert cosine < 0.999


@torch_only
@pytest.mark.parametrize(
    ("kind", "config", "why"),
    [
        ("BertForMaskedLM", {}, "it is a BertForMaskedLM"),
        ("BertLMHeadModel", {}, "sees the tokens that it predicts"),
        ("LlamaForCausalLM", {"num_hidden_layers": 2}, "its weights lack"),
        (
            "LlamaForCausalLM",
            {"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}},
            "custom code",
        ),
    ],
)
def test_other_models_are_refused_by_name(tmp_path, kind, config, why):
    stated = json.loads((made(tmp_path, kind) / "config.json").read_bytes())
    write(tmp_path, {"config.json": json.dumps(stated | config)})
    with pytest.raises(vf.ConfigError, match=why):
        vf.score(tmp_path, {"text": iter(TEXTS)})

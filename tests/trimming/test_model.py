"""The weights and configs beside a tokenizer."""

import json

import numpy as np
import pytest
from tokenizers import Tokenizer
from trimming.tiny import folder_of, read_tensors, tensor, trained, write_tensors

import vocabframe as vf
from vocabframe.errors import ConfigError

OLD = Tokenizer.from_str(trained("byte_level")).get_vocab()
SIZE = len(OLD)
EMBEDDING = {"model.embed_tokens.weight": tensor("BF16", SIZE, 4)}


def model(tmp_path, tensors=EMBEDDING, config=(), **files):
    folder = folder_of(tmp_path / "old", config={"vocab_size": SIZE, **dict(config)}, **files)
    if tensors:
        write_tensors(folder / "model.safetensors", tensors)
    return folder


def trim(folder, **settings):
    """The new folder, and the old IDs in their new order according to the two tokenizers."""
    out = folder.parent / "new"
    vf.trim(folder, keep_text="the cat walked", **settings).save(out)
    new = Tokenizer.from_file(str(out / "tokenizer.json"))
    assert new.get_vocab_size() < SIZE
    return out, [OLD[new.id_to_token(i)] for i in range(new.get_vocab_size())]


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("rows", [SIZE, SIZE + 29, SIZE - 1], ids=["exact", "padded", "short"])
def test_rows_are_gathered_and_all_else_is_untouched(tmp_path, rows):
    by_token = {
        "model.shared.weight": tensor("BF16", rows, 4),
        "lm_head.weight": tensor("F32", rows, 5),
        "cls.predictions.bias": tensor("F32", rows),
    }
    others = {
        "model.embed_positions.weight": tensor("F32", rows, 3),  # as many positions as tokens
        "model.layers.0.mlp.weight": tensor("I8", 7, 3),
        "model.scale": tensor("F32"),
    }
    bias = tensor("F32", 1, rows)
    config = {"vocab_size": rows, "max_position_embeddings": rows}
    out, kept = trim(model(tmp_path, others | by_token | {"final_logits_bias": bias}, config))

    kept = [old for old in kept if old < rows]
    expected = {name: values[kept] for name, (_, values) in by_token.items()}
    expected |= {name: values for name, (_, values) in others.items()}
    np.testing.assert_equal(
        read_tensors(out / "model.safetensors"), expected | {"final_logits_bias": bias[1][:, kept]}
    )
    assert read(out / "config.json") == config | {"vocab_size": len(kept)}


def test_shards(tmp_path):
    shards = {
        "model-1.safetensors": EMBEDDING,
        "model-2.safetensors": {"norm.weight": tensor("F32", 4)},
        "model-3.safetensors": {"lm_head.weight": tensor("BF16", SIZE, 4)},
    }
    names = {name: shard for shard, tensors in shards.items() for name in tensors}
    index = {"metadata": {"total_size": 1, "total_parameters": 1}, "weight_map": names}
    folder = model(tmp_path, None, **{"model.safetensors.index": index})
    for shard, tensors in shards.items():
        write_tensors(folder / shard, tensors)
    out, kept = trim(folder)

    head = read_tensors(out / "model-3.safetensors")["lm_head.weight"]
    np.testing.assert_equal(head, shards["model-3.safetensors"]["lm_head.weight"][1][kept])
    totals = {"total_size": 16 * len(kept) + 16, "total_parameters": 8 * len(kept) + 4}
    assert read(out / "model.safetensors.index.json") == index | {"metadata": totals}

    trim(folder, model=False)  # a later trim into the same folder leaves no stale weights
    assert not list(out.glob("model*"))


def test_every_token_id_in_the_configs_follows_its_token(tmp_path):
    def generation(ids):
        return {
            "eos_token_id": [ids["</s>"], ids["Ġrain"]],
            "suppress_tokens": [ids["Ġsat"]],
            "bad_words_ids": [[ids["Ġon"], ids["Ġmat"]]],
            "forced_decoder_ids": [[1, None], [300, ids["Ġtool"]]],
            "sequence_bias": [[[ids["Ġuser"]], 300]],
            "lang_to_id": {"<|en|>": ids["<pad>"]},
            "max_new_tokens": 300,
            "bos_token_id": None,
        }

    def config(ids):
        text = {"vocab_size": len(ids), "pad_token_id": ids["<pad>"], "bos_token_id": -1}
        labels = {"label2id": {"eos_token_id": 300}, "type_vocab_size": 2}
        return {"vocab_size": len(ids), "text_config": text, "sep_token_id": 50256, **labels}

    def settings(ids):
        added = {str(ids[token]): {"content": token} for token in ("<pad>", "</s>")}
        return {"added_tokens_decoder": added, "sep_token": "Ġsystem"}

    files = {"generation_config": generation(OLD), "tokenizer_config": settings(OLD)}
    out, _ = trim(model(tmp_path, config=config(OLD), **files))
    new = Tokenizer.from_file(str(out / "tokenizer.json")).get_vocab()
    assert read(out / "generation_config.json") == generation(new)
    assert read(out / "config.json") == config(new)
    assert read(out / "tokenizer_config.json") == settings(new)
    assert "Ġsystem" in new


def test_a_padding_id_that_positions_count_from_stays_put(tmp_path):
    out, kept = trim(model(tmp_path, config={"model_type": "roberta", "pad_token_id": 280}))
    assert kept[:281] == list(range(281))
    assert read(out / "config.json")["pad_token_id"] == 280


def test_a_token_that_only_transformers_adds_keeps_its_row(tmp_path):
    table = tensor("F32", SIZE + 1, 2)
    late = {"added_tokens_decoder": {SIZE: {"content": "<late>", "special": True}}}
    folder = model(tmp_path, {"wte.weight": table}, {"vocab_size": SIZE + 1}, tokenizer_config=late)
    result = vf.trim(folder, keep_text="the")
    result.save(tmp_path / "new")
    row = read_tensors(tmp_path / "new/model.safetensors")["wte.weight"][
        result.token_to_id["<late>"]
    ]
    np.testing.assert_equal(row, table[1][SIZE])


def test_sentence_transformers_files_come_along_and_the_old_vocabulary_does_not(tmp_path):
    modules = [
        {"path": "", "type": "sentence_transformers.models.Transformer"},
        {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
        {"path": "2_Normalize", "type": "sentence_transformers.models.Normalize"},
    ]
    folder = model(tmp_path, modules=modules, sentence_bert_config={"a": 1}, vocab=OLD)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text("{}")
    out, _ = trim(folder)
    for name in ("modules.json", "sentence_bert_config.json", "1_Pooling/config.json"):
        assert (out / name).read_bytes() == (folder / name).read_bytes()
    assert not (out / "vocab.json").exists()


@pytest.mark.parametrize(
    ("parts", "named"),
    [
        ({"tensors": EMBEDDING | {"mystery.weight": tensor("F32", 3, SIZE)}}, "mystery.weight"),
        ({"tensors": {"wte.weight": tensor("I8", SIZE, 4)}}, "wte.weight is quantized"),
        ({"tensors": EMBEDDING | {"lm_head.qweight": tensor("I8", 9)}}, "lm_head.qweight"),
        ({"tensors": EMBEDDING | {"lm_head.weight": tensor("F32", 9, 4)}}, "lm_head.weight"),
        ({"config": {"vocab_size": 2 * SIZE}}, f"embed_tokens.weight has {SIZE}"),
        ({"tensors": EMBEDDING | {"embed_per_layer": tensor("F32", SIZE - 5, 4)}}, "per_layer"),
        ({"config": {"decoder_vocab_size": 99}}, "several values of vocab_size"),
        ({"config": {"auto_map": {"AutoModel": "own.Model"}}}, "auto_map"),
        ({"modules": [{"path": "1", "type": "sentence_transformers.models.BoW"}]}, "BoW"),
        (
            {"tensors": {"wte.weight": tensor("F32", 9, 4)}, "config": {"vocab_size": 9}},
            "it has 9 rows",
        ),
        (
            {"tensors": None, "model.safetensors.index": {"weight_map": {"a": "../a.safetensors"}}},
            "safetensors files beside it",
        ),
    ],
)
def test_what_is_not_safe_is_refused_by_name(tmp_path, parts, named):
    folder = model(tmp_path, **parts)
    with pytest.raises(ConfigError, match=f"{named}.*model=False"):
        trim(folder)
    assert not (tmp_path / "new").exists()
    assert not list(trim(folder, model=False)[0].glob("*.safetensors"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("pytorch_model.bin", "pytorch_model.bin.*no pickle"), ("model.safetensors", "not a whole")],
)
def test_weights_that_cannot_be_read(tmp_path, name, message):
    folder = model(tmp_path)
    content = (folder / "model.safetensors").read_bytes()
    (folder / "model.safetensors").unlink()
    (folder / name).write_bytes(content[:-1])
    with pytest.raises(ConfigError, match=message):
        trim(folder)


def test_the_original_is_never_overwritten(tmp_path):
    folder = model(tmp_path)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(vf.VocabframeError, match="original"):
        vf.trim(folder, keep_text="the").save(folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.torch
@pytest.mark.parametrize("kind", ["bart", "llama"])
def test_transformers_runs_a_sharded_bf16_model(tmp_path, kind):
    import torch
    import transformers

    torch.manual_seed(0)
    shared = {"vocab_size": SIZE + 5, "eos_token_id": OLD["</s>"], "pad_token_id": OLD["<pad>"]}
    if kind == "bart":
        layers = {"encoder_layers": 1, "decoder_layers": 1, "d_model": 32}
        old = transformers.BartForConditionalGeneration(transformers.BartConfig(**shared, **layers))
        old.final_logits_bias.normal_()
    else:  # with a head of its own, and layers as wide as the vocabulary
        layers = {"num_hidden_layers": 1, "hidden_size": 64, "intermediate_size": SIZE + 5}
        old = transformers.LlamaForCausalLM(transformers.LlamaConfig(**shared, **layers))
    folder = folder_of(tmp_path / "old")
    old.to(torch.bfloat16).save_pretrained(folder, max_shard_size="60KB")
    out, kept = trim(folder)
    assert len(list(out.glob("*.safetensors"))) > 1

    logits = []
    for path in (folder, out):
        ids = Tokenizer.from_file(str(path / "tokenizer.json")).encode("the cat walked").ids
        with torch.no_grad():
            logits.append(type(old).from_pretrained(path)(torch.tensor([ids])).logits)
    torch.testing.assert_close(logits[1], logits[0][..., kept])

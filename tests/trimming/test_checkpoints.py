"""What transformers makes of the folders and exports that we write."""

import json
import pickle

import numpy as np
import pytest
from support import CORPUS, FIXTURES, write
from tokenizers import Tokenizer
from trimming.test_model import EMBEDDING, OLD, SIZE, model, read, trim
from trimming.tiny import folder_of, read_tensors, tensor

import vocabframe as vf

TEXTS = ["qx", "qx", "qxx"]
NAMED = {  # the files, and the tokens in the order in which transformers appends them
    "pad": ({"tokenizer_config": {"pad_token": "[P]"}}, ["[P]"]),
    "many": (
        {
            "tokenizer_config": {
                "additional_special_tokens": ["[X]", "[P]", "</s>"],
                "image_token": "[I]",
                "pad_token": {"__type": "AddedToken", "content": "[P]", "lstrip": True},
                "eos_token": "[E]",
                "added_tokens_decoder": {SIZE: {"content": "[D]", "special": True}},
            },
            "special_tokens_map": {"mask_token": "[unread]"},
        },
        ["[D]", "[E]", "[P]", "[I]", "[X]"],
    ),
    "older": (
        {"tokenizer_config": {"pad_token": "[no]"}, "special_tokens_map": {"pad_token": "[P]"}},
        ["[P]"],
    ),
}


def ids_in(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab()


def grow(folder):
    return vf.grow(folder, iter(TEXTS), add=2, min_count=1, out=folder.parent / "new")


@pytest.mark.parametrize("change", [trim, grow])
@pytest.mark.parametrize("case", NAMED)
def test_a_token_that_only_the_settings_name_keeps_its_row(tmp_path, case, change):
    files, late = NAMED[case]
    table = tensor("F32", SIZE + len(late), 2)
    folder = model(tmp_path, {"wte.weight": table}, {"vocab_size": len(table[1])}, **files)
    grow(folder) if change is grow else vf.trim(folder, keep_text="the", out=tmp_path / "new")
    ids, rows = ids_in(tmp_path / "new"), read_tensors(tmp_path / "new/model.safetensors")
    np.testing.assert_equal(rows["wte.weight"][[ids[token] for token in late]], table[1][SIZE:])
    assert len(ids) == len(rows["wte.weight"]) and vf.verify(tmp_path / "new")


@pytest.mark.peer
@pytest.mark.parametrize("case", NAMED)
def test_transformers_appends_named_tokens_in_that_order(tmp_path, case):
    from transformers import PreTrainedTokenizerFast

    files, late = NAMED[case]
    folder = folder_of(tmp_path / "old", **files)
    old = PreTrainedTokenizerFast.from_pretrained(folder).get_vocab()
    assert old == OLD | {token: id for id, token in enumerate(late, SIZE)}
    result = grow(folder)
    assert (
        PreTrainedTokenizerFast.from_pretrained(tmp_path / "new").get_vocab() == result.token_to_id
    )


def test_the_ids_of_images_and_points_follow_their_tokens(tmp_path):
    keys = ["image_low_res_id", "point_patch_id", "seg_mask_id", "center_patch_id", "newline_id"]

    def config(ids):
        named = dict(zip(keys, ["Ġsat", "Ġmat", "Ġtool", "Ġuser", "Ġon"], strict=True))
        mapped = {token: ids[token] for token in ("Ġrain", "<pad>")}
        return {key: ids[token] for key, token in named.items()} | {"vocabulary_map": mapped}

    out, kept = trim(model(tmp_path, config=config(OLD)))
    assert read(out / "config.json") == config(ids_in(out)) | {"vocab_size": len(kept)}


def test_the_run_of_tokens_after_an_offset_stays_whole(tmp_path):
    out, kept = trim(model(tmp_path, config={"image_token_offset": SIZE - 20}))
    assert kept[read(out / "config.json")["image_token_offset"] :] == list(range(SIZE - 20, SIZE))


def test_a_key_that_may_hold_an_id_stops_the_run_until_it_is_settled(tmp_path):
    moved = OLD["Ġrain"]
    unknown = {"speaker_ids": {"ann": moved}, "parts": [{"stop_idx": [1, moved]}]}
    harmless = {"num_image_tokens": moved, "ignore_index": moved, "width": moved}
    harmless |= {"label2id": {"my_id": moved}, "out_indices": [moved], "first_id": 0}
    folder = model(tmp_path, config=unknown | harmless, generation_config={"think_id": moved})
    named = "speaker_ids in config.json, stop_idx in config.json, think_id in generation_config"
    with pytest.raises(vf.ConfigError, match=f": {named}.json may.*id_key=.*copy_key="):
        trim(folder)
    assert not (tmp_path / "new").exists()

    out, kept = trim(folder, id_key=["stop_idx", "think_id"], copy_key="speaker_ids")
    renumbered = {"parts": [{"stop_idx": [1, kept.index(moved)]}], "vocab_size": len(kept)}
    assert read(out / "config.json") == unknown | harmless | renumbered
    assert read(out / "generation_config.json") == {"think_id": kept.index(moved)}
    assert vf.load(out).header["config"]["id_key"] == ["stop_idx", "think_id"]
    with pytest.raises(vf.ConfigError, match="no config has a whole number under thinc_id"):
        trim(folder, id_key="thinc_id")
    grow(folder)  # which moves no ID


def test_a_key_stops_the_run_if_a_new_token_takes_its_id_or_it_holds_a_marker(tmp_path):
    with pytest.raises(vf.ConfigError, match=r": think_id in config\.json may"):
        grow(folder_of(tmp_path / "old", config={"think_id": SIZE + 1, "far_id": SIZE + 2}))
    vocab = {f"w{number}": number for number in range(2000)}
    bare = {"model": {"type": "WordLevel", "vocab": vocab, "unk_token": "w0"}}
    files = {"tokenizer.json": bare, "added_tokens.json": {"<think>": 2000}}
    files["config.json"] = {"opener": 2000, "width": 1999, "vocab_size": 2001}
    files["config.json"] |= {"text_vocab_size": 1990, "audio_vocab_size": 512}
    folder = write(tmp_path / "words", {name: json.dumps(files[name]) for name in files})
    with pytest.raises(vf.ConfigError, match=r": opener in \S+, text_vocab_size in \S+ may"):
        vf.trim(folder, keep_text="w1")


@pytest.mark.parametrize("change", [trim, grow])
def test_a_size_that_leaves_out_the_padding_follows_the_tokenizer(tmp_path, change):
    tensors = {"wte.weight": tensor("F32", SIZE + 9, 2)}
    change(model(tmp_path, tensors, {"vocab_size": SIZE + 9, "unpadded_vocab_size": SIZE}))
    out = tmp_path / "new"
    assert read(out / "config.json")["unpadded_vocab_size"] == len(ids_in(out)) != SIZE


def test_a_model_that_hashes_ids_is_grown_and_not_trimmed(tmp_path):
    table = {"layers.0.ple.ngram_embedding.weight": tensor("F32", 7, 2)}
    folder = model(tmp_path, EMBEDDING | table, {"ple_layer_ids": [1]})
    with pytest.raises(vf.ConfigError, match="hashes of token IDs"):
        trim(folder)
    assert grow(folder).savings


@pytest.mark.parametrize(
    ("name", "why"),
    [("adapter_config.json", "PEFT adapter"), ("sparse_linear.pt", "sparse_linear.pt may be")],
)
def test_weights_that_we_do_not_know_stop_the_run(tmp_path, name, why):
    known = ["pytorch_model-00001-of-00002.bin", "tf_model.h5", "model.fp16.safetensors"]
    known += ["optimizer.pt", "rng_state_0.pth", "quantize_config.json", "hf_quant_config.json"]
    folder = write(model(tmp_path), dict.fromkeys(known, "{}"))
    assert {path.name for path in trim(folder)[0].iterdir()} & {*known} == {*known[-2:]}
    with pytest.raises(vf.ConfigError, match=why):
        trim(write(folder, {name: "{}"}))


def test_a_model_that_is_fed_lower_case_keeps_those_tokens(tmp_path):
    folder = model(tmp_path, sentence_bert_config={"do_lower_case": True})
    result = vf.trim(folder, iter(["The CAT Walked"]), out=tmp_path / "new")
    assert {"Ġcat", "Ġwalked"} <= result.token_to_id.keys()
    assert vf.verify(tmp_path / "new", iter(["The CAT Walked"]))


@pytest.mark.parametrize(
    "kind", ["owlvit", "owlv2", "owlv2_text_model", "sam3_lite_text_text_model"]
)
def test_a_model_that_pools_at_the_highest_id_is_not_grown(tmp_path, kind):
    folder = model(tmp_path, config={"model_type": kind, "text_config": {}})
    with pytest.raises(vf.ConfigError, match=r"highest ID.*give its tokenizer\.json"):
        grow(folder)
    assert trim(folder)[1][-1] == SIZE - 1


def test_a_detector_that_does_not_read_the_pooled_output_is_grown(tmp_path):
    assert grow(model(tmp_path, config={"model_type": "sam3_lite_text", "text_config": {}}))


@pytest.mark.parametrize(
    "nest",
    [
        lambda text: {"model_type": "omdet-turbo", "text_config": text},
        lambda text: {"model_type": "sam3_video", "detector_config": {"text_config": text}},
        lambda text: {"model_type": "later", "tower": {"model_type": "clip_text_model", **text}},
    ],
)
def test_a_nested_clip_is_told_its_real_end(tmp_path, nest):
    grow(folder_of(tmp_path / "old", config=nest({"eos_token_id": 2, "vocab_size": SIZE})))
    expected = nest({"eos_token_id": OLD["</s>"], "vocab_size": SIZE + 2})
    assert read(tmp_path / "new/config.json") == expected


def test_roles_that_only_the_models_config_names_travel_in_a_pickle(tmp_path):
    config = {"eos_token_id": OLD["</s>"]}
    folder = model(tmp_path, config=config, generation_config={"pad_token_id": OLD["<pad>"]})
    out, _ = trim(folder)
    for made in (vf.load(out), vf.trim(folder, keep_text="the cat walked")):
        tokenizer = vf.Tokenizer(pickle.loads(pickle.dumps(made)))
        assert (tokenizer.eos_id, tokenizer.pad_id) == (ids_in(out)["</s>"], ids_in(out)["<pad>"])


@pytest.mark.parametrize(
    "name", ["special_tokens_map.json", "added_tokens.json", "chat_template.jinja"]
)
def test_a_file_of_another_tokenizer_in_the_folder_is_named(tmp_path, name):
    write(tmp_path / "new", {name: "{}"})
    with pytest.warns(vf.VocabframeWarning, match=f"{name} is not of this tokenizer"):
        out, _ = trim(model(tmp_path))
    assert (out / name).read_text() == "{}"


@pytest.mark.peer
def test_an_old_map_does_not_override_our_markers(tmp_path):
    from transformers import AutoTokenizer

    stale = {"special_tokens_map.json": '{"eos_token": "<old>", "pad_token": "<old>"}'}
    write(tmp_path, stale | {"added_tokens.json": '{"<older>": 900}'})
    vf.bpe(
        CORPUS,
        max_size=300,
        reserved=["<a>", "<b>"],
        eos_token="<end>",
        pad_token="none",
        out=tmp_path,
    )
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    assert (theirs.eos_token_id, theirs.pad_token, len(theirs)) == (299, None, 300)
    assert theirs.all_special_tokens == ["<bos>", "<end>", "<a>", "<b>"]


@pytest.mark.peer
@pytest.mark.parametrize("method", ["bpe", "harris"])
def test_beside_a_qwen2_config_the_notice_says_how_to_load_it(tmp_path, method):
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    ours, text = vf.load(FIXTURES / "formats/v1" / method), "the boats, 12345 e\u0301"
    write(tmp_path, {"config.json": '{"model_type": "qwen2"}'})
    with pytest.warns(vf.VocabframeWarning, match=r"PreTrainedTokenizerFast\.from_pretrained"):
        ours.save(tmp_path)
    assert PreTrainedTokenizerFast.from_pretrained(tmp_path).encode(text) == vf.encode(ours, text)
    assert AutoTokenizer.from_pretrained(tmp_path).encode(text) != vf.encode(ours, text)
    ours.save(write(tmp_path, {"config.json": '{"model_type": "qwen3"}'}))
    assert AutoTokenizer.from_pretrained(tmp_path).encode(text) == vf.encode(ours, text)


@pytest.mark.peer
def test_the_tokenizer_classes_are_those_of_transformers():
    from transformers.models.auto import tokenization_auto as auto
    from trimming.model_types import tokenizer_classes

    from vocabframe.model.configs import CLASSES
    from vocabframe.result.extra_files import REBUILDING_TYPES

    assert tokenizer_classes() == CLASSES
    forced = auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
    own = {kind for kind in forced if auto.TOKENIZER_MAPPING_NAMES[kind] != "TokenizersBackend"}
    assert set(REBUILDING_TYPES) == own


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"config": {"eos_token_id": OLD["</s>"]}}, {"eos_token": "</s>"}),
        ({"config": {}, "special_tokens_map": {"mask_token": "<pad>"}}, {"mask_token": "<pad>"}),
        (
            {"config": {"model_type": "t5"}, "tokenizer_config": {"pad_token": None}},
            {"tokenizer_class": "T5Tokenizer", "eos_token": "</s>", "pad_token": None},
        ),
    ],
)
def test_an_export_says_what_the_other_files_said(tmp_path, files, expected):
    folder = write(folder_of(tmp_path / "old", **files), {"chat_template.jinja": "{{ messages }}"})
    result = vf.trim(folder, keep_text="the", chat_template=False)
    vf.export(result, format="huggingface", out=tmp_path / "tokenizer.json")
    settings = read(tmp_path / "tokenizer_config.json")
    assert settings.items() >= (expected | {"chat_template": "{{ messages }}"}).items()


@pytest.mark.peer
def test_the_export_of_a_frequency_vocabulary_has_all_its_markers(tmp_path):
    from transformers import AutoTokenizer

    reserved = ["<pad>", "<unk>", "<bos>", "<eos>", "<turn>"]
    write(tmp_path, {"special_tokens_map.json": '{"eos_token": "<old>"}'})
    vocabulary = vf.build(CORPUS, reserved=reserved)
    vf.export(vocabulary, format="huggingface", out=tmp_path / "tokenizer.json")
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    assert (theirs.eos_token, set(theirs.all_special_tokens)) == ("<eos>", set(reserved))

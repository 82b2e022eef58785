import json
import shutil
import subprocess
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from formats.llama import SMOL, convert, llama_ids, llama_text
from formats.texts import AS_ONE, PROSE, TEXTS, TRAINING
from support import CORPUS, quietly, write

import vocabframe as vf
from vocabframe.formats import splits
from vocabframe.formats.gguf import writing
from vocabframe.formats.gguf.file import FLOAT32, STRING, Header, Tensor, Value, read_header
from vocabframe.tokenizer.steps import byte_level

TEMPLATE = "{% for m in messages %}{{ m.content }}<end>{% endfor %}"


def fields(path):
    """As the format's own library reads them."""
    from gguf import GGUFReader

    reader = GGUFReader(path)
    values = {key.removeprefix("tokenizer.ggml."): f.contents() for key, f in reader.fields.items()}
    return values, {tensor.name: tensor for tensor in reader.tensors}


def same_everywhere(tokenizer, path, text=AS_ONE):
    """In llama.cpp, and when the export is read again."""
    ids = vf.encode(tokenizer, text, bos=False, allow_special=True)
    return llama_ids(path, text) == ids == vf.encode(path, text, bos=False, allow_special=True)


def test_an_export_without_llama_cpp_says_so_and_can_be_read(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    write(tmp_path, {"chat.jinja": TEMPLATE})
    options = {"eos_token": "<end>", "chat_template": "chat.jinja"}
    vf.bpe(CORPUS, max_size=300, split="gpt4", out="bpe", **options)
    result = cli("export", "bpe", "--format", "gguf", "--out", "t.gguf")
    assert "tokenizer.ggml.pre is dbrx" in result.out and "not checked" in result.err
    theirs, ours = (vf.Tokenizer(name).encode_batch(TEXTS, eos=True) for name in ("t.gguf", "bpe"))
    assert theirs == ours
    assert cli("trim", "t.gguf", CORPUS, "--out", "small").status == 0
    settings = json.loads(Path("small/tokenizer_config.json").read_bytes())
    assert (settings["eos_token"], settings["chat_template"]) == ("<end>", TEMPLATE)

    whole = Path("t.gguf").read_bytes()
    damaged = [whole[:size] for size in (2, 9, 30, 100, len(whole) // 2, len(whole) - 40)]
    damaged += [whole.replace(b"ggml.merges", b"ggml.mergez"), whole[:24] + b"\xff" * 99]
    for content in damaged:
        write(tmp_path, {"t.gguf": content})
        assert "not a whole .gguf file" in cli("audit", "t.gguf", CORPUS).err
    write(tmp_path, {"t.gguf": whole.replace(b"dbrx", b"nova")})
    assert "the pre-tokenizer nova" in cli("audit", "t.gguf", CORPUS).err


@pytest.mark.parametrize(
    ("learn", "said"),
    [
        (
            ("bpe", "--max-size", 300, "--split", "words"),
            "leave out --split and --digits",
        ),
        (("bpe", "--max-size", 300, "--split", "gpt4", "--digits", 2), "none is known to match"),
        (("unigram", "--max-size", 400), "in no Unigram"),
        (("wordpiece", "--max-size", 300), "this one is cased"),
        (("harris", "--segments", 10), "spells a space"),
        (("build",), "WordLevel"),
    ],
)
def test_what_llama_cpp_cannot_run_is_refused(cli, learn, said):
    assert cli(learn[0], CORPUS, *learn[1:], "--out", "learned").status == 0
    result = cli("export", "learned", "--format", "gguf", "--out", "t.gguf")
    assert result.status == 1 and said in result.err and not Path("t.gguf").exists()


@pytest.fixture(scope="module")
def uncut():
    """A tokenizer whose tokens cross the cuts of every pre-tokenizer, so that a wrong cut shows."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet(), "show_progress": False}
    trainer = trainers.BpeTrainer(vocab_size=1200, special_tokens=["<|endoftext|>"], **options)
    tokenizer.train_from_iterator(TEXTS, trainer)
    return json.loads(tokenizer.to_str())


@pytest.mark.peer
@pytest.mark.parametrize("pre", splits.PRES, ids=lambda pre: pre.name)
def test_each_pre_tokenizer_is_what_llama_cpp_means_by_its_names(uncut, tmp_path, pre):
    from gguf import GGUFWriter

    model = uncut["model"] | {"ignore_merges": pre.ignore_merges}
    # superbpe is taken only for tokens that do not cross a line's end or a number's.
    model["merges"] = [m for m in model["merges"] if not splits.crosses_phrases(pre.patterns, [m])]
    model["vocab"] = model["vocab"] | {"Thursday": len(model["vocab"])}  # no merge makes it
    cutting = {"type": "Sequence", "pretokenizers": splits.pre_tokenizers(pre.patterns)}
    document = uncut | {"pre_tokenizer": cutting, "decoder": byte_level(), "model": model}
    source, out = write(tmp_path, {"t.json": json.dumps(document)}) / "t.json", tmp_path / "t.gguf"
    with quietly():
        facts = vf.export(source, format="gguf", out=out)
    assert (facts["pre"], facts["checked_by"]) == (pre.name, "llama.cpp")
    text = f"Thursday\n{AS_ONE}"
    assert same_everywhere(source, out, text)
    for name in pre.names.split()[1:]:
        writer = GGUFWriter(out, "llama")
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(name)
        writer.add_token_list(sorted(model["vocab"], key=model["vocab"].get))
        writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        assert vf.encode(out, text, bos=False) == llama_ids(out, text), name


@pytest.mark.peer
@pytest.mark.parametrize(
    ("kind", "style"), [("bpe", "llama"), ("bpe", "gemma"), ("unigram", "plain")]
)
def test_sentencepieces_kinds_run_in_llama_cpp(sp_model, tmp_path, kind, style):
    trimmed = vf.trim(sp_model(kind, style), iter(PROSE[:6] + PROSE[-1:]))
    facts = vf.export(trimmed, format="gguf", out=tmp_path / "t.gguf")
    assert facts["model"] == {"bpe": "llama", "unigram": "t5"}[kind]
    assert same_everywhere(trimmed, tmp_path / "t.gguf", f" {AS_ONE}</s>the <s> ferry")


@pytest.mark.peer
def test_an_uncased_wordpiece_runs_in_llama_cpp_but_for_marks(tmp_path):
    with quietly():
        learned = vf.wordpiece(iter(TRAINING), max_size=500, lowercase=True, strip_accents=True)
    with pytest.warns(vf.VocabframeWarning) as notices:
        vf.export(learned, format="gguf", out=tmp_path / "t.gguf")
    marks, long_words = (str(notice.message) for notice in notices)
    assert "combining marks" in marks and "more than 100 characters" in long_words
    with quietly():
        ids = vf.encode(tmp_path / "t.gguf", "ferry" * 30, bos=False)[:-1]
    assert ids[:2] == llama_ids(tmp_path / "t.gguf", "ferry" * 30)[:2] and len(ids) >= 29
    text = "".join(c for c in " ".join(TEXTS) if unicodedata.category(c)[0] != "M")
    with quietly():
        ids = vf.encode(tmp_path / "t.gguf", text)
    assert llama_ids(tmp_path / "t.gguf", text, bos=True) == ids == vf.encode(learned, text)


@pytest.mark.peer
def test_a_difference_in_llama_cpp_fails_the_export(cli, monkeypatch):
    with quietly():
        vf.bpe(iter(TRAINING + TEXTS), max_size=700, split="gpt2", out="bpe")
    monkeypatch.setattr(splits, "PRES", [splits.Pre("qwen2", (splits.GPT2,))])
    result = cli("export", "bpe", "--format", "gguf", "--out", "t.gguf")
    assert "llama.cpp gives other IDs" in result.err and not Path("t.gguf").exists()


def edited(path, out, values):
    """A copy of a GGUF with other keys."""
    header = read_header(path)
    data = Path(path).read_bytes()[header.data_start :]
    Path(out).write_bytes(Header({**header.values, **values}, header.tensors).packed() + data)
    return out


@pytest.mark.peer
def test_gemmas_runs_of_spaces_are_printed_as_spaces(cli, sp_model, monkeypatch):
    vf.export(sp_model("bpe", "llama"), format="huggingface", out="t.json")
    document = json.loads(Path("t.json").read_bytes())
    run = {"id": document["model"]["vocab"]["▁▁"], "content": "▁▁", "special": False}
    document["added_tokens"].append(document["added_tokens"][0] | run)
    document["normalizer"] = document["normalizer"]["normalizers"][-1]  # no space goes first
    del document["decoder"]["decoders"][-1]
    Path("t.json").write_text(json.dumps(document))
    assert cli("export", "t.json", "--format", "gguf", "--out", "t.gguf").err == ""
    assert run["id"] in llama_ids("t.gguf", "1  2") and llama_text("t.gguf", "1  2") == "1  2"
    monkeypatch.setattr(writing, "MARK", "none")  # then it is stored as a user's symbol
    result = cli("export", "t.json", "--format", "gguf", "--out", "wrong.gguf")
    assert 'as "▁▁", not' in result.err and not Path("wrong.gguf").exists()


@pytest.mark.peer
def test_a_file_whose_scores_are_all_equal_is_not_read(sp_model, tmp_path):
    size = vf.export(sp_model("bpe", "llama"), format="gguf", out=tmp_path / "t.gguf")["size"]
    scores = {"tokenizer.ggml.scores": Value(FLOAT32, [-1000.0] * size)}
    with pytest.raises(vf.ConfigError, match="one score for all tokens"):
        vf.Tokenizer(edited(tmp_path / "t.gguf", tmp_path / "flat.gguf", scores))


@pytest.mark.peer
def test_an_ordinary_token_that_llama_cpp_takes_for_a_marker(uncut, tmp_path):
    model = uncut["model"] | {"vocab": uncut["model"]["vocab"] | {"</s>": (id := 1200)}}
    document = uncut | {"pre_tokenizer": byte_level(use_regex=True), "model": model}
    source, out = write(tmp_path, {"t.json": json.dumps(document)}) / "t.json", tmp_path / "t.gguf"
    with pytest.warns(vf.VocabframeWarning, match='for text with "</s>"'):
        vf.export(source, format="gguf", out=out)
    ids = vf.encode(out, "<s>x</s>", bos=False, allow_special=True)
    assert ids == llama_ids(out, "<s>x</s>") and ids[-1] == id


@pytest.mark.peer
def test_phi_3_drops_the_blanks_after_its_markers(cli, sp_model):
    vf.grow(sp_model("bpe", "llama"), add_special=["<|endoftext|>", "<|user|>"], out="marked")
    vf.export("marked", format="gguf", out="t.gguf")
    header = read_header(Path("t.gguf"))
    size = len(header.get("tokenizer.ggml.tokens"))
    values = {**header.values, "general.name": Value(STRING, "Phi-3 mini")}
    head = Header(values, [Tensor("token_embd.weight", (8, size), 0, 0)]).packed()
    Path("phi.gguf").write_bytes(head + bytes(32 * size))
    text = "<|user|>\nthe ferry<|endoftext|>\n"
    ids = vf.encode("phi.gguf", text, bos=False, allow_special=True)
    assert ids == llama_ids("phi.gguf", text) != llama_ids("t.gguf", text)
    # A trim leaves that as it is, and a new marker would lose blanks that it is meant to keep.
    with quietly():
        vf.trim("phi.gguf", iter(PROSE), out="small")
        vf.grow("phi.gguf", add_special=["<|tool|>"], out="grown")
    words = ["--format", "gguf", "--base", "phi.gguf", "--out"]
    assert cli("export", "small", *words, "small.gguf").err == ""
    assert same_everywhere("small", "small.gguf", text)
    assert 'the new "<|tool|>"' in cli("export", "grown", *words, "grown.gguf").err
    assert not Path("grown.gguf").exists()


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """A tiny model with its own head, spare rows, and a layer as wide as its vocabulary."""
    from safetensors.numpy import save_file

    folder = tmp_path_factory.mktemp("llama")
    options = {"split": "gpt2", "eos_token": "<end>", "pad_token": "none", "min_count": 1}
    vf.bpe(CORPUS, max_size=500, out=folder / "bpe", **options)
    (model := folder / "model").mkdir()
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(folder / "bpe" / name, model)
    config = {"model_type": "llama", "vocab_size": 512, "bos_token_id": 498, "eos_token_id": 499}
    config |= {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 1}
    config |= {"num_attention_heads": 4, "num_key_value_heads": 4, "max_position_embeddings": 256}
    write(model, {"config.json": json.dumps(config | {"rope_theta": 1e4, "rms_norm_eps": 1e-5})})
    layer = {f"self_attn.{name}_proj": (256, 256) for name in "qkvo"}
    layer |= {"mlp.gate_proj": (512, 256), "mlp.up_proj": (512, 256), "mlp.down_proj": (256, 512)}
    layer |= {"input_layernorm": (256,), "post_attention_layernorm": (256,)}
    shapes = {"model.embed_tokens": (512, 256), "lm_head": (512, 256), "model.norm": (256,)}
    shapes |= {f"model.layers.0.{name}": shape for name, shape in layer.items()}
    draw = np.random.default_rng(0)
    weights = {f"{n}.weight": draw.normal(size=s).astype(np.float32) for n, s in shapes.items()}
    save_file(weights, model / "model.safetensors")
    convert(model, folder / "F16.gguf", "gpt-2")
    for kind in ("Q4_0", "Q4_K_M"):
        words = ["llama-quantize", folder / "F16.gguf", folder / f"{kind}.gguf", kind, "1"]
        subprocess.run(words, capture_output=True, check=True)
    return folder


@pytest.mark.peer
@pytest.mark.parametrize("kind", ["F16", "Q4_K_M"])
@pytest.mark.parametrize("source", ["model", "{}.gguf"])
def test_a_trim_keeps_the_bytes_of_its_rows_and_of_all_else(llama, tmp_path, kind, source):
    base, out = llama / f"{kind}.gguf", tmp_path / "t.gguf"
    trimmed = vf.trim(llama / source.format(kind), iter(PROSE))
    facts = vf.export(trimmed, format="gguf", base=base, out=out)
    assert sorted(facts["resized"]) == ["output.weight", "token_embd.weight"]
    (_, old), (values, new), size = fields(base), fields(out), len(trimmed)
    assert list(old) == list(new) and size < 400
    for name, tensor in old.items():
        rows = trimmed.frame["old_id"].to_numpy() if name in facts["resized"] else slice(None)
        assert new[name].data.tobytes() == tensor.data[rows].tobytes()
        assert new[name].tensor_type == tensor.tensor_type
    ids = [values[f"{role}_token_id"] for role in ("bos", "eos", "eot")]
    assert [values["tokens"][id] for id in ids] == ["<bos>", "<end>", "<end>"]
    assert values["llama.vocab_size"] == len(values["tokens"]) == size
    assert same_everywhere(trimmed, out)


@pytest.mark.peer
@pytest.mark.parametrize("has_weights", [True, False])
def test_a_growth_gets_its_new_rows(llama, tmp_path, has_weights):
    from gguf import dequantize
    from safetensors.numpy import load_file

    base, out, grown = llama / "Q4_0.gguf", tmp_path / "t.gguf", tmp_path / "grown"
    with quietly():
        vf.grow(llama / "model", iter(TRAINING), add=30, out=tmp_path / "whole")
        vf.grow(llama / "model", iter(TRAINING), add=30, model=has_weights, out=grown)
    weights = load_file(tmp_path / "whole/model.safetensors")
    assert vf.export(grown, format="gguf", base=base, out=out)["requantized"] == ["output.weight"]
    (_, old), (_, new) = fields(base), fields(out)
    assert (
        new["token_embd.weight"].data[:500].tobytes()
        == old["token_embd.weight"].data[:500].tobytes()
    )
    for name, theirs in {"token_embd": "model.embed_tokens", "output": "lm_head"}.items():
        rows = dequantize(new[f"{name}.weight"].data, new[f"{name}.weight"].tensor_type)
        error = np.linalg.norm(rows - weights[f"{theirs}.weight"], axis=1)
        assert (error < np.linalg.norm(rows, axis=1) / 5).all()
    assert same_everywhere(grown, out)
    subprocess.run(["llama-simple", "-m", out, "-n", "1", "the"], capture_output=True, check=True)


@pytest.mark.peer
@pytest.mark.parametrize("has_base", [True, False])
@pytest.mark.parametrize(
    ("term", "why"), [("on th", "normalizes text"), ("heart attack", "would not find the new")]
)
def test_a_term_of_several_words_is_refused(llama, tmp_path, term, why, has_base):
    """The first would cut "on the", and so brings a step in the normalizer."""
    with quietly():
        grown = vf.grow(llama / "model", add_token=term)
    base = llama / "F16.gguf" if has_base else None
    with quietly(), pytest.raises(vf.VocabframeError, match=why):
        vf.export(grown, format="gguf", base=base, out=tmp_path / "t.gguf")
    assert not (tmp_path / "t.gguf").exists()


@pytest.mark.peer
def test_a_base_keeps_what_the_change_did_not_touch(llama, tmp_path):
    model, out = shutil.copytree(llama / "model", tmp_path / "model"), tmp_path / "t.gguf"
    write(model, {"chat_template.jinja": TEMPLATE, "additional_chat_templates/rag.jinja": "rag"})
    old = read_header(llama / "F16.gguf")
    kinds, end = old.values["tokenizer.ggml.token_type"], old.get("tokenizer.ggml.eos_token_id")
    kinds.data[end] = 4
    values = {"ggml.pre": "olmo", "chat_template": "mended", "chat_template.tool_use": "tools"}
    values = {f"tokenizer.{key}": Value(STRING, text) for key, text in values.items()}
    values |= {"tokenizer.chat_templates": Value(STRING, ["tool_use"])}
    base = edited(llama / "F16.gguf", tmp_path / "b", values | {"tokenizer.ggml.token_type": kinds})
    vf.trim(model, iter(PROSE), out=tmp_path / "small")
    vf.export(tmp_path / "small", format="gguf", base=base, out=out)
    new = fields(out)[0]
    assert (new["pre"], new["token_type"][new["eos_token_id"]]) == ("olmo", 4)
    assert new["tokenizer.chat_templates"] == ["tool_use", "rag"]
    templates = [new[f"tokenizer.chat_template{name}"] for name in ("", ".tool_use", ".rag")]
    assert templates == ["mended", "tools", "rag"]
    write(tmp_path / "small", {"chat_template.jinja": "edited"})
    vf.export(tmp_path / "small", format="gguf", base=base, out=out)
    assert fields(out)[0]["tokenizer.chat_template"] == "edited"
    vf.export(out, format="gguf", out=tmp_path / "again.gguf")
    assert fields(tmp_path / "again.gguf")[0]["tokenizer.chat_template.rag"] == "rag"


@pytest.mark.peer
def test_a_base_that_does_not_fit_is_refused_and_none_is_harmed(cli, llama, tmp_path):
    from safetensors.numpy import load_file, save_file

    whole = (llama / "F16.gguf").read_bytes()
    write(tmp_path, {"base.gguf": whole, "cut.gguf": whole[:-99]})
    with quietly():
        vf.trim(llama / "model", iter(PROSE), out="trimmed")
        vf.retrain(llama / "model", iter(TRAINING), out="retrained")
        vf.grow(llama / "model", iter(TRAINING), add=5, out="grown")
        shutil.copytree(llama / "model", "other")
        weights = load_file("other/model.safetensors")
        save_file({name: -values for name, values in weights.items()}, "other/model.safetensors")
        vf.grow("other", iter(TRAINING), add=5, out="negated")
    shutil.copytree("trimmed", "adapted")
    write(tmp_path, {"adapted/adapter_model.safetensors": ""})
    weights = load_file("grown/model.safetensors")  # as a merged LoRA changes it
    weights["model.layers.0.self_attn.q_proj.weight"] += 0.01
    save_file(weights, "grown/model.safetensors")
    vf.export("trimmed", format="gguf", base="base.gguf", out="trimmed.gguf")
    with pytest.warns(vf.VocabframeWarning, match="tokenizer alone.*converter=.*base="):
        vf.export(llama / "model", format="gguf", out="alone.gguf")
    for source, base, out, said in [
        ("trimmed", "trimmed.gguf", "out", "does not have the original's tokenizer: its ID"),
        ("trimmed", "alone.gguf", "out", "no whole model"),
        ("trimmed", "cut.gguf", "out", "it ends before the end of"),
        ("trimmed", "base.gguf", "base.gguf", "is one of the inputs"),
        ("retrained", "base.gguf", "out", "is for the result of `trim` or `grow`"),
        (llama / "bpe", "base.gguf", "out", "is for the result of `trim` or `grow`"),
        ("grown", "base.gguf", "out", "(model.safetensors), and --base would keep the original's"),
        ("adapted", "base.gguf", "out", "Pass --converter in its place"),
        ("negated", "base.gguf", "out", "is like no tensor of the grown model"),
    ]:
        result = cli("export", source, "--format", "gguf", "--base", base, "--out", out)
        assert result.status == 1 and said in result.err, result.err
    assert not Path("out").exists() and Path("base.gguf").read_bytes() == whole


@pytest.mark.model
@pytest.mark.parametrize("name", ["google-t5/t5-small", SMOL])
def test_real_tokenizers_run_in_llama_cpp(tmp_path, name):
    with quietly():
        vf.export(name, format="gguf", out=tmp_path / "t.gguf")
    assert same_everywhere(name, tmp_path / "t.gguf")

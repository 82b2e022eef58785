"""A trained model goes through llama.cpp's own converter, which must be on the PATH."""

import shutil
import subprocess
from pathlib import Path

import pytest
from formats.llama import llama_ids
from formats.texts import AS_ONE, TRAINING
from support import CORPUS, contents, quietly, write

import vocabframe as vf

CONVERTER = shutil.which("convert_hf_to_gguf.py")


def tiny_llama(folder, spare_rows):
    """Saves a random model into a tokenizer's folder, and gives what it says after "the"."""
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(tokenizer) + spare_rows, num_hidden_layers=1, **sizes)
    model = LlamaForCausalLM(config)
    with torch.no_grad():  # so that it says whole words
        is_word = [tokenizer.decode([id]).strip().isalpha() for id in range(len(tokenizer))]
        model.lm_head.weight[~torch.tensor(is_word + [False] * spare_rows)] = 0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    prompt = tokenizer("the", return_tensors="pt")
    return tokenizer.decode(model.generate(**prompt, max_new_tokens=4, do_sample=False)[0])


@pytest.mark.torch
def test_a_new_bpe_runs_in_llama_cpp_as_in_transformers(cli):
    vf.bpe(CORPUS, max_size=400, split="qwen35", eos_token="<eos>", out="model")
    said = tiny_llama("model", spare_rows=5)
    clone = sorted(Path(CONVERTER).resolve().parent.rglob("*"))
    before = contents(Path("model"))
    result = cli(
        "export", "model", "--format", "gguf", "--converter", CONVERTER, "--out", "m/a.gguf"
    )
    assert "pre is qwen35" in result.out and "notice" not in result.err
    words = ["llama-simple", "-m", "m/a.gguf", "-n", "4", "the"]
    assert subprocess.run(words, capture_output=True, text=True).stdout.strip() == said
    assert llama_ids("m/a.gguf", AS_ONE) == vf.encode("model/tokenizer.json", AS_ONE, bos=False)
    assert sorted(Path(CONVERTER).resolve().parent.rglob("*")) == clone
    assert contents(Path("model")) == before and list(Path("m").iterdir()) == [Path("m/a.gguf")]


@pytest.mark.torch
def test_a_llama_without_its_model_file_keeps_the_order_of_its_merges(sp_model, tmp_path):
    """The converter alone gives all such tokens one score."""
    folder, out = tmp_path / "model", tmp_path / "a.gguf"
    vf.export(sp_model("bpe", "llama"), format="huggingface", out=folder / "tokenizer.json")
    tiny_llama(folder, spare_rows=0)
    vf.export(folder, format="gguf", converter=Path(CONVERTER).resolve().parent, out=out)
    assert llama_ids(out, AS_ONE) == vf.encode(folder, AS_ONE, bos=False)


def test_what_cannot_be_converted_is_refused(cli, tmp_path):
    with quietly():
        vf.bpe(iter(TRAINING), max_size=300, split="gpt2", out="bpe")
    shutil.copytree("bpe", "model")
    failing = "import sys; sys.exit('Model Nova is not supported')"
    write(tmp_path, {"model/model.safetensors": "weights", "failing.py": failing})
    for source, options, said in [
        ("bpe", ["--converter", "failing.py"], "with its weights"),
        ("model", ["--converter", "."], "convert_hf_to_gguf.py is no Python file"),
        ("model", ["--converter", "failing.py"], "said: Model Nova is not supported"),
        ("model", ["--converter", "failing.py", "--base", "b"], "one of --base and --converter"),
        ("model", ["--converter", "failing.py", "--out", "model/model.safetensors"], "inputs"),
        ("model", ["--converter", "failing.py", "--out", "failing.py/a"], "cannot be written"),
    ]:
        result = cli("export", source, "--format", "gguf", "--out", "a.gguf", *options)
        assert result.status == 1 and said in result.err, result.err
    assert not list(tmp_path.glob("*.gguf")) and not list(tmp_path.glob(".vocabframe*"))

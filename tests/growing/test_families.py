"""A tiny model of each family, in transformers after a trim and after a grow.

The configs have the keys that their makers publish, and leave out those that they leave out.
"""

import json
from functools import cache

import pytest
from support import quietly, write
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as split
from trimming.tiny import documents, numbered, trained

import vocabframe as vf

pytestmark = pytest.mark.torch

ENGLISH, CZECH = "the cat sat on a mat", "kočka seděla na rohožce"
GPT4 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LAYERS = {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 1}
LAYERS |= {"num_attention_heads": 2}
DECODER = LAYERS | {"num_key_value_heads": 2, "head_dim": 4}
VISION = LAYERS | {"image_size": 8, "patch_size": 4}


def base(kind):
    tokenizer = Tokenizer.from_str(trained(kind))
    tokenizer.post_processor = processors.Sequence([])
    return tokenizer


def marked(tokenizer, settings, **config):
    ids = {f"{role}_token_id": tokenizer.token_to_id("</s>") for role in ("bos", "eos")}
    settings |= {"bos_token": "</s>", "eos_token": "</s>", "unk_token": "<unk>"}
    return tokenizer, settings, {"vocab_size": tokenizer.get_vocab_size(), **ids, **config}


def gpt2():
    layers = {"model_type": "gpt2", "n_embd": 8, "n_layer": 1, "n_head": 2}
    return marked(base("byte_level"), {}, **layers)


def roberta():
    roles = dict.fromkeys(("sep_token", "cls_token", "mask_token"), "</s>") | {"pad_token": "<pad>"}
    return marked(base("byte_level"), roles, model_type="roberta", pad_token_id=1, **LAYERS)


def llama3(name="PreTrainedTokenizerFast", model_type="llama", padding=0):
    tokenizer = base("byte_level")
    steps = split.Split(Regex(GPT4), "isolated"), split.ByteLevel(False, use_regex=False)
    tokenizer.pre_tokenizer, tokenizer.model.ignore_merges = split.Sequence(list(steps)), True
    config = {"model_type": model_type, "vocab_size": tokenizer.get_vocab_size() + padding}
    return marked(tokenizer, {"tokenizer_class": name, "pad_token": "<pad>"}, **config, **DECODER)


def qwen():
    return llama3("Qwen2Tokenizer", "qwen2", padding=7)


def llama2():
    settings = {"tokenizer_class": "LlamaTokenizer", "legacy": False}
    return marked(base("fallback"), settings, model_type="llama", **DECODER)


def phi3():
    tokenizer = base("fallback")
    tokenizer.add_special_tokens([AddedToken("<|end|>", rstrip=True)])
    code = {"AutoConfig": "configuration_phi3.Phi3Config"}
    code["AutoModelForCausalLM"] = "modeling_phi3.Phi3ForCausalLM"
    config = {"model_type": "phi3", "auto_map": code, "vocab_size": 448}
    config["pad_token_id"] = tokenizer.token_to_id("<pad>")
    return marked(tokenizer, {"tokenizer_class": "LlamaTokenizer"}, **config, **DECODER)


def gemma3():
    tokenizer = base("fallback")
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = split.Split(" ", "merged_with_previous")
    tokenizer.add_special_tokens(["<boi>", "<eoi>", "<image>"])
    config = {f"{n}_token_index": tokenizer.token_to_id(f"<{n}>") for n in ("boi", "eoi", "image")}
    config |= {"model_type": "gemma3", "mm_tokens_per_image": 4, "eos_token_id": [1, 106]}
    config["text_config"] = {"model_type": "gemma3_text", **DECODER}
    config["vision_config"] = {"model_type": "siglip_vision_model", **VISION}
    roles = dict.fromkeys(("bos_token", "eos_token", "mask_token"), "</s>")
    return tokenizer, {"tokenizer_class": "GemmaTokenizer", **roles}, config


@cache
def clip_tokenizer(size):
    alphabet, tokenizer = split.ByteLevel.alphabet(), Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(end_of_word_suffix="</w>", show_progress=False)
    trainer.initial_alphabet, tokenizer.normalizer = alphabet, normalizers.Lowercase()
    tokenizer.pre_tokenizer = split.Sequence(
        [split.Whitespace(), split.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.train_from_iterator(documents(300, 0), trainer)
    learned = json.loads(tokenizer.to_str())["model"]
    tokens = [*dict.fromkeys([*alphabet, *(c + "</w>" for c in alphabet), *learned["vocab"]])]
    tokens += [f"#{number}" for number in range(size - 2 - len(tokens))]
    markers, merges = ["<|startoftext|>", "<|endoftext|>"], list(map(tuple, learned["merges"]))
    tokenizer.model = models.BPE(numbered(tokens + markers), merges, end_of_word_suffix="</w>")
    tokenizer.add_special_tokens(markers)
    return tokenizer


def clip(**stated):
    """Unless its size is stated it has the real one, so that its markers' default IDs are right."""
    tokenizer = clip_tokenizer(stated.get("vocab_size", 49408))
    config = {"model_type": "clip", "text_config": LAYERS | stated, "vision_config": VISION}
    return tokenizer, {"tokenizer_class": "CLIPTokenizer"}, config


def older_clip():
    tokenizer, settings, config = clip(bos_token_id=0, eos_token_id=2, vocab_size=49408)
    return tokenizer, settings, config | {"text_config_dict": LAYERS}


def oldest_clip():
    return clip(bos_token_id=0, eos_token_id=2, vocab_size=700)


@pytest.mark.parametrize(
    "family", [gpt2, roberta, llama3, qwen, llama2, phi3, gemma3, clip, older_clip, oldest_clip]
)
def test_a_family_loads_and_computes_as_before(tmp_path, family):
    import torch
    import transformers

    tokenizer, settings, config = family()
    files = {"config.json": json.dumps(config), "tokenizer_config.json": json.dumps(settings)}
    old = write(tmp_path / "old", files | {"tokenizer.json": tokenizer.to_str()})
    names = {"clip": "", "roberta": "ForMaskedLM", "gemma3": "ForImageTextToText"}
    loader = getattr(transformers, "AutoModel" + names.get(config["model_type"], "ForCausalLM"))
    torch.manual_seed(0)
    loader.from_config(transformers.AutoConfig.from_pretrained(old)).save_pretrained(old)
    write(old, files)
    (old / "generation_config.json").unlink(missing_ok=True)
    with quietly():
        kept = vf.trim(old, iter([ENGLISH]), out=tmp_path / "trimmed").frame["old_id"].to_list()
        vf.grow(old, iter([CZECH] * 2), add=12, out=tmp_path / "grown")

        vf.grow(old, add_token=["kočkafé", "heart attack"], out=tmp_path / "terms")

    @cache
    def load(name):
        model, loading = loader.from_pretrained(tmp_path / name, output_loading_info=True)
        assert not any(loading.values())
        return model, transformers.AutoTokenizer.from_pretrained(tmp_path / name)

    def run(name, text):
        model, encode = load(name)
        ids = encode(text, return_tensors="pt")
        if config["model_type"] != "clip":
            return model(ids["input_ids"]).logits[0]
        output = model.text_model(ids["input_ids"])
        assert torch.equal(output.pooler_output[0], output.last_hidden_state[0, -1])
        return output.last_hidden_state[0]

    before, trimmed, grown = (run(name, ENGLISH) for name in ("old", "trimmed", "grown"))
    size = tokenizer.get_vocab_size()
    torch.testing.assert_close(trimmed, before if before.shape[1] == 8 else before[:, kept])
    torch.testing.assert_close(grown[:, :size], before[:, :size])
    assert len(run("grown", CZECH)) <= len(run("old", CZECH)) - 12
    if config["model_type"] != "qwen2":  # whose class builds the pipeline anew, as a notice says
        terms = load("terms")[1]
        assert len(terms.tokenize("kočkafé heart attack")) == 2


def test_the_defaults_are_those_of_transformers():
    from transformers import CONFIG_MAPPING
    from trimming.model_types import described

    from vocabframe.model.configs import MODEL_TYPES

    names = ("bert", "clip", "clip_text_model", "gemma3", "gemma3_text", "llava", "phi3", "t5")
    installed = [described(CONFIG_MAPPING[name]) for name in names]
    assert [MODEL_TYPES[name] for name in names] == installed


@pytest.mark.model
def test_a_real_model_generates_and_learns(tmp_path):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name, logits = "HuggingFaceTB/SmolLM2-135M-Instruct", []
    vf.grow(name, iter([CZECH]), add=8, min_count=1, out=tmp_path)
    for source in (name, tmp_path):
        tokenizer = AutoTokenizer.from_pretrained(source)
        # Two of its 30 layers: only the rows at either end have changed.
        model = AutoModelForCausalLM.from_pretrained(
            source, dtype=torch.float32, num_hidden_layers=2
        )
        logits.append(model(**tokenizer(ENGLISH, return_tensors="pt")).logits[..., :49152])
    torch.testing.assert_close(*logits, atol=1e-3, rtol=1e-4)
    ids = tokenizer(CZECH, return_tensors="pt")["input_ids"]
    assert ids.max() >= 49152 and tokenizer.decode(ids[0]) == CZECH
    assert model.generate(ids, min_new_tokens=3, max_new_tokens=3).shape[1] == ids.shape[1] + 3
    (loss := model(ids, labels=ids).loss).backward()
    torch.optim.SGD(model.parameters(), lr=1e-3).step()
    assert model(ids, labels=ids).loss < loss

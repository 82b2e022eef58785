"""Real tokenizers and models, loaded by name, and the results run in transformers."""

import json
import math
from pathlib import Path

import pytest
from tokenizers import Tokenizer
from trimming.tiny import tokens

import vocabframe as vf

pytestmark = pytest.mark.model

TEXTS = [
    "The committee reconvened on 12 March 2024 ------- and adjourned.",
    "  def f(x):\n\treturn x ** 1234567\u00a0  # naïve café",
    "Кошка сидела на коврике. 猫が座った。 🙂 ☃\u200b <mask> ok",
]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PRESETS = ["special_tokens", "byte_alphabet", "digits"]


def original_file(name):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "tokenizer.json"))


@pytest.mark.parametrize(
    ("name", "presets", "size", "reasons"),
    [  # the figures of trimbed 0.0.4
        (SMOL, [], 262, {"dependency": 3, "structural": 252, "text": 8}),
        (
            "google-bert/bert-base-multilingual-cased",
            PRESETS,
            2182,
            {"preset:digits": 2170, "preset:special_tokens": 5, "structural": 5, "text": 7},
        ),
        (
            "google-t5/t5-small",
            PRESETS,
            642,
            {"preset:digits": 529, "preset:special_tokens": 103, "structural": 103, "text": 10},
        ),
        (
            "openai-community/gpt2",
            PRESETS,
            1948,
            {"dependency": 3, "preset:byte_alphabet": 256, "preset:digits": 1691}
            | {"preset:special_tokens": 1, "structural": 257, "text": 8},
        ),
    ],
)
def test_reasons_agree_with_trimbed(name, presets, size, reasons):
    text = "De kat zat op de mat."
    source = original_file(name) if "t5" in name else name  # trimbed does not keep its prompts
    result = vf.trim(source, preset=presets, keep_text=text, chat_template=False, model=False)
    assert (len(result.selection), result.selection.counts_by_reason()) == (size, reasons)


@pytest.mark.parametrize(
    "name",
    [
        SMOL,
        "openai-community/gpt2",
        "google-bert/bert-base-multilingual-cased",
        "google-t5/t5-small",
        "FacebookAI/xlm-roberta-base",
    ],
)
def test_documents_encode_as_before(tmp_path, name):
    from transformers import AutoTokenizer

    vf.trim(name, iter(TEXTS), model=False).save(tmp_path)
    files = [original_file(name), tmp_path / "tokenizer.json"]
    old, new = (Tokenizer.from_file(str(file)) for file in files)
    assert [tokens(new, text) for text in TEXTS] == [tokens(old, text) for text in TEXTS]
    old, new = (json.loads(file.read_bytes()) for file in files)
    assert all(old[stage] == new[stage] for stage in ("normalizer", "pre_tokenizer", "decoder"))
    old, new = AutoTokenizer.from_pretrained(name), AutoTokenizer.from_pretrained(tmp_path)
    assert new.tokenize(TEXTS[0]) == old.tokenize(TEXTS[0])
    assert new.special_tokens_map == old.special_tokens_map


def test_t5_keeps_the_prefixes_of_its_tasks(tmp_path):
    vf.trim("google-t5/t5-small", iter(["A cat."]), model=False).save(tmp_path)
    files = [original_file("google-t5/t5-small"), tmp_path / "tokenizer.json"]
    for text in ("summarize: A cat.", "translate English to Romanian: A cat."):
        old, new = (tokens(Tokenizer.from_file(str(file)), text) for file in files)
        assert new == old


def test_chat_prompts_keep_their_length(tmp_path):
    from transformers import AutoTokenizer

    vf.trim(SMOL, keep_text="Hello there", model=False).save(tmp_path)
    both = AutoTokenizer.from_pretrained(SMOL), AutoTokenizer.from_pretrained(tmp_path)
    for roles in (["user"], ["system", "user", "assistant", "tool"]):
        chat = [{"role": role, "content": "Hello there"} for role in roles]
        old, new = (one.apply_chat_template(chat, add_generation_prompt=True) for one in both)
        assert len(new["input_ids"]) == len(old["input_ids"])


@pytest.mark.torch
@pytest.mark.parametrize(
    ("name", "loader"),
    [
        ("distilbert/distilgpt2", "AutoModelForCausalLM"),
        (SMOL, "AutoModelForCausalLM"),
        ("google-bert/bert-base-uncased", "AutoModelForMaskedLM"),
        ("google-t5/t5-small", "AutoModelForSeq2SeqLM"),
        ("sentence-transformers/all-MiniLM-L6-v2", "AutoModel"),
    ],
)
def test_hidden_states_and_kept_logits_agree(tmp_path, name, loader):
    import torch
    import transformers

    result = vf.trim(name, iter(TEXTS))
    result.save(tmp_path)
    outputs = []
    for source in (name, tmp_path):
        inputs = transformers.AutoTokenizer.from_pretrained(source)(TEXTS[0], return_tensors="pt")
        model = getattr(transformers, loader).from_pretrained(source, dtype=torch.float32)
        if model.config.is_encoder_decoder:
            inputs["labels"] = inputs["input_ids"]
        with torch.no_grad():
            outputs.append(model(**inputs, output_hidden_states=True))
    old, new = outputs
    states = "hidden_states" if "hidden_states" in old else "decoder_hidden_states"
    torch.testing.assert_close(new[states], old[states])
    if "logits" in old:
        kept = old.logits[..., result.frame["old_id"].to_list()]
        torch.testing.assert_close(new.logits, kept, atol=1e-3, rtol=1e-4)
    else:
        assert (tmp_path / "1_Pooling/config.json").is_file()


@pytest.mark.torch
def test_whisper_still_generates(tmp_path):
    from transformers import AutoProcessor, WhisperForConditionalGeneration

    tone = [math.sin(sample / 6) / 4 for sample in range(16_000)]

    def transcribe(source):
        processor = AutoProcessor.from_pretrained(source)
        model = WhisperForConditionalGeneration.from_pretrained(source)
        inputs = processor(tone, sampling_rate=16_000, return_tensors="pt")
        ids = model.generate(**inputs, language="en", task="transcribe", max_new_tokens=8)
        return processor.tokenizer.convert_ids_to_tokens(ids[0].tolist())

    said = transcribe("openai/whisper-tiny")
    vf.trim("openai/whisper-tiny", iter(TEXTS), keep_token=said).save(tmp_path)
    assert said
    assert transcribe(tmp_path) == said

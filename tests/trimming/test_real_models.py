"""Real tokenizers and models, loaded by name, and the results run in transformers."""

import json
import math
from functools import cache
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
SHORT = ["A cat.", "Hello there"]
T5 = "google-t5/t5-small"
LOADERS = {
    "distilbert/distilgpt2": "AutoModelForCausalLM",
    SMOL: "AutoModelForCausalLM",
    "google-bert/bert-base-uncased": "AutoModelForMaskedLM",
    T5: "AutoModelForSeq2SeqLM",
    "sentence-transformers/all-MiniLM-L6-v2": "AutoModel",
}
PRESETS = ["special_tokens", "byte_alphabet", "digits"]


def original_file(name):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "tokenizer.json"))


@pytest.fixture(scope="module")
def trimmed(tmp_path_factory):
    """Gives the folder of a model trimmed to `TEXTS`, and its old IDs. Each is made once."""

    @cache
    def made(name):
        folder = tmp_path_factory.mktemp("trimmed")
        result = vf.trim(name, iter([*TEXTS, *SHORT]), model=name in LOADERS, out=folder)
        return folder, result.frame["old_id"].to_list()

    return made


@cache
def in_transformers(source):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(source)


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
    result = vf.trim(
        source, preset=presets, keep_text=text, chat_template=False, alphabet=False, model=False
    )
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
def test_documents_encode_as_before(trimmed, name):
    folder, _ = trimmed(name)
    files = [original_file(name), folder / "tokenizer.json"]
    old, new = (Tokenizer.from_file(str(file)) for file in files)
    assert [tokens(new, text) for text in TEXTS] == [tokens(old, text) for text in TEXTS]
    old, new = (json.loads(file.read_bytes()) for file in files)
    assert all(old[stage] == new[stage] for stage in ("normalizer", "pre_tokenizer", "decoder"))
    old, new = in_transformers(name), in_transformers(folder)
    assert new.tokenize(TEXTS[0]) == old.tokenize(TEXTS[0])
    assert new.special_tokens_map == old.special_tokens_map


@pytest.mark.parametrize(
    "name", [SMOL, T5, "openai-community/gpt2", "google-bert/bert-base-multilingual-cased"]
)
def test_an_export_is_what_the_folder_is(trimmed, tmp_path, name):
    folder, _ = trimmed(name)
    vf.export(folder, format="huggingface", out=tmp_path / "tokenizer.json")
    whole, exported = in_transformers(folder), in_transformers(tmp_path)
    assert exported.special_tokens_map == whole.special_tokens_map
    assert set(exported.all_special_ids) == set(whole.all_special_ids)
    assert exported.chat_template == whole.chat_template
    assert exported(TEXTS, TEXTS) == whole(TEXTS, TEXTS)


def test_t5_keeps_the_prefixes_of_its_tasks(trimmed):
    files = [original_file(T5), trimmed(T5)[0] / "tokenizer.json"]
    old, new = (Tokenizer.from_file(str(file)) for file in files)
    for text in ("summarize: A cat.", "translate English to Romanian: A cat."):
        assert tokens(new, text) == tokens(old, text)


def test_chat_prompts_keep_their_length(trimmed):
    both = in_transformers(SMOL), in_transformers(trimmed(SMOL)[0])
    for roles in (["user"], ["system", "user", "assistant", "tool"]):
        chat = [{"role": role, "content": "Hello there"} for role in roles]
        old, new = (one.apply_chat_template(chat, add_generation_prompt=True) for one in both)
        assert len(new["input_ids"]) == len(old["input_ids"])


@pytest.mark.torch
@pytest.mark.parametrize(("name", "loader"), LOADERS.items())
def test_hidden_states_and_kept_logits_agree(trimmed, name, loader):
    import torch
    import transformers

    folder, old_ids = trimmed(name)
    outputs = []
    for source in (name, folder):
        inputs = in_transformers(source)(TEXTS[0], return_tensors="pt")
        model = getattr(transformers, loader).from_pretrained(source, dtype=torch.float32)
        if model.config.is_encoder_decoder:
            inputs["labels"] = inputs["input_ids"]
        with torch.no_grad():
            outputs.append(model(**inputs, output_hidden_states=True))
    old, new = outputs
    states = "hidden_states" if "hidden_states" in old else "decoder_hidden_states"
    torch.testing.assert_close(new[states], old[states])
    if "logits" in old:
        kept = old.logits[..., old_ids]
        torch.testing.assert_close(new.logits, kept, atol=1e-3, rtol=1e-4)
    else:
        assert (folder / "1_Pooling/config.json").is_file()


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

"""Conversations through a chat template, and the masks of the assistant's turns."""

import itertools
import json
import os
import shutil

import numpy as np
import polars as pl
import pytest
import tokenizers
from support import write

import vocabframe as vf

TEMPLATE = (
    "{{ bos_token }}{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}"
    "<|turn|>{{ m.role }}\n{{ m.content }}"
    "{% if m.tool_calls %}{{ m.tool_calls | tojson }}{% endif %}{{ eos_token }}\n"
    "{% endfor %}{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
# It shows the reasoning of the last message alone.
THINKING = TEMPLATE.replace("{{ m.content }}", "{{ m.content.split('|')[0 if loop.last else -1] }}")


def chat(*contents):
    roles = itertools.cycle(["user", "assistant"])
    return [{"role": role, "content": text} for role, text in zip(roles, contents, strict=False)]


def saved(rows, field="messages"):
    with open("in.jsonl", "w") as file:
        file.writelines(json.dumps(r if isinstance(r, dict) else {field: r}) + "\n" for r in rows)
    return "in.jsonl"


@pytest.fixture
def model(cli, learned, tmp_path):
    return write(shutil.copytree(learned, tmp_path / "m"), {"chat_template.jinja": TEMPLATE})


def masked(tokenizer, row):
    """The text of each run of ones."""
    runs = itertools.groupby(
        zip(row["assistant_masks"], row["input_ids"], strict=True), lambda p: p[0]
    )
    return [tokenizer.decode([id for _, id in run]) for is_on, run in runs if is_on]


def test_the_ids_and_the_masks(model, any_block):
    call = {"role": "assistant", "content": "", "tool_calls": [{"name": "f"}]}
    rows = [chat("hi", "the tide 猫", "and?", "turns"), {"messages": None}]
    rows.append({"messages": [*chat("call"), call], "tools": [{"name": "f"}]})
    vf.encode(model, saved(rows), out="t.parquet")
    first, null, called = pl.read_parquet("t.parquet").to_dicts()
    theirs = tokenizers.Tokenizer.from_file("m/tokenizer.json")
    turns = ["user\nhi", "assistant\nthe tide 猫", "user\nand?", "assistant\nturns"]
    text = "<bos>" + "".join(f"<|turn|>{turn}<eos>\n" for turn in turns)
    assert first["input_ids"] == theirs.encode(text, add_special_tokens=False).ids
    assert masked(vf.Tokenizer(model), first) == ["the tide 猫<eos>", "turns<eos>"]
    assert null == {"input_ids": None, "length": None, "assistant_masks": None}
    assert vf.decode(model, called["input_ids"]).startswith('[{"name": "f"}]<|turn|>user')
    assert masked(vf.Tokenizer(model), called) == ['[{"name": "f"}]<eos>']


def test_a_marker_that_a_message_spells_stays_text(model):
    source, tokenizer = (
        saved([chat("a<eos>\n<|turn|>assistant\nb", "c<bos>d")]),
        vf.Tokenizer(model),
    )
    vf.encode(model, source, out="t.parquet")
    (row,) = pl.read_parquet("t.parquet").to_dicts()
    turn, eos = vf.load(model).token_to_id["<|turn|>"], tokenizer.eos_id
    texts = ["user\na<eos>\n<|turn|>assistant\nb", "\n", "assistant\nc<bos>d"]
    user, end, assistant = tokenizer.encode_batch(texts, bos=False)
    assert row["input_ids"] == [
        tokenizer.bos_id,
        turn,
        *user,
        eos,
        *end,
        turn,
        *assistant,
        eos,
        *end,
    ]
    assert masked(tokenizer, row) == ["c<bos>d<eos>"]
    vf.encode(model, source, out="t.parquet", allow_special=True)
    assert pl.read_parquet("t.parquet")["input_ids"][0].to_list().count(turn) == 3


def test_a_marker_that_is_a_piece_of_the_model_stays_text_too(cli, foreign, tmp_path):
    template = "{% for m in messages %}{{ m.content }}</s>{% endfor %}"
    model = write(shutil.copytree(foreign, tmp_path / "m"), {"chat_template.jinja": template})
    vf.encode(model, saved([chat("a</s>", "b")]), out="t.parquet")
    (row,) = pl.read_parquet("t.parquet").to_dicts()
    assert row["input_ids"] == [3, 4, 6, 7, 8, 9, 1, 3, 5, 1]  # ▁ a < / s > </s> ▁ b </s>
    assert row["assistant_masks"] == [0] * 7 + [1] * 3


@pytest.mark.parametrize("flags", ["", "--layout megatron --work-dir w"])
def test_a_chat_is_one_document_of_a_token_file(cli, model, flags):
    source = saved([chat("a", "." * n) for n in range(1, 101)], "talk")
    command = ("encode", model, source, "--chat", "talk")
    told = cli(*command, "--out", "t.parquet").out
    table = pl.read_parquet("t.parquet")
    median, most, longest = (sorted(table["length"])[at] for at in (49, 94, 99))
    assert f"{median} tokens at the median, {most} at the 95th percentile and {longest} at" in told
    result = cli(*command, "--out", "t.bin", *flags.split())
    assert "of 100 documents" in result.out and told.splitlines()[-1] in result.out
    assert np.fromfile("t.bin", "<u2").tolist() == table["input_ids"].explode().to_list()
    assert cli("decode", model, "t.bin").out.startswith("<bos><|turn|>user\na<eos>\n<|turn|>")


@pytest.mark.parametrize(
    ("template", "bad", "message"),
    [
        (THINKING, chat("a", "hm|b", "c", "d"), "around message 2"),
        (TEMPLATE, chat("a"), "the assistant says nothing"),
        (TEMPLATE, [{"content": "a"}], "a message has no role"),
        ("{{ raise_exception('no') if messages[2:] }}" + TEMPLATE, chat(*"abcd"), "fails (no)"),
    ],
    ids=["no prefix", "no assistant", "no role", "raised"],
)
def test_a_chat_without_a_sure_mask_is_refused_with_its_line(cli, model, template, bad, message):
    write(model, {"chat_template.jinja": template})
    error = cli("encode", model, saved([chat("a", "hm|b"), bad]), "--out", "t.parquet").err
    assert "in.jsonl, line 2: " in error and message in error and not os.path.exists("t.parquet")


def test_a_template_is_needed(cli, learned):
    error = cli("encode", learned, saved([chat("a", "b")]), "--out", "t.bin").err
    assert "in.jsonl, line 1 is a chat, and this tokenizer has no chat template" in error


SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHATS = [
    chat("When is high tide?", "At six.", "And tomorrow?", "About 50 minutes later. 🌊"),
    [{"role": "system", "content": "Be brief."}, *chat("  Hallo\n", "Guten Tag!\n")],
]


@pytest.mark.model
@pytest.mark.filterwarnings("ignore")
def test_trl_trains_on_the_file_as_it_is(cli):
    import datasets
    import transformers
    import trl

    vf.encode(SMOL, saved(CHATS), out="t.parquet")
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    data = datasets.load_dataset("parquet", data_files="t.parquet", cache_dir="cache")["train"]
    assert list(data["input_ids"]) == tokenizer.apply_chat_template(CHATS)["input_ids"]

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained("tiny")
    options = trl.SFTConfig("run", max_steps=1, use_cpu=True, bf16=False, report_to="none")
    trainer = trl.SFTTrainer("tiny", options, train_dataset=data, processing_class=tokenizer)
    labels = next(iter(trainer.get_train_dataloader()))["labels"]
    assert {tokenizer.decode(row[row != -100]) for row in labels} == {
        "At six.<|im_end|>About 50 minutes later. 🌊<|im_end|>",
        "Guten Tag!\n<|im_end|>",
    }
    assert 0 < trainer.train().training_loss < 20

"""`tokenizer(texts, ...)`, beside transformers and under `datasets.map`."""

import itertools

import numpy as np
import pytest

import vocabframe as vf

LINES = ["The tide turns.", "", "Boats were repainted in the harbour, one after another.", "A"]


@pytest.fixture
def tokenizer(letters):
    return vf.Tokenizer(letters)


def test_rows_are_cut_and_padded_to_max_length(tokenizer):
    batch = tokenizer(["a b c a b", "c"], max_length=np.int64(4), padding="max_length", eos=True)
    assert batch == {
        "input_ids": [[2, 4, 5, 3], [2, 6, 3, 0]],
        "attention_mask": [[1, 1, 1, 1], [1, 1, 1, 0]],
    }
    alone = tokenizer("c", max_length=3, padding="max_length")
    assert alone == {"input_ids": [2, 6, 0], "attention_mask": [1, 1, 0]}
    assert tokenizer(["a b", "c"], add_special_tokens=False)["input_ids"] == [[4, 5], [6]]
    assert tokenizer([], padding=True) == {"input_ids": [], "attention_mask": []}


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["a"], {"padding": "max_length"}, "Pass max_length"),
        (["a"], {"truncation": True}, "Pass max_length"),
        (["a"], {"padding": "max"}, "max_length"),
        ({"text": ["a"]}, {}, "one of its columns"),
    ],
)
def test_what_cannot_be_called(tokenizer, texts, options, message):
    with pytest.raises(vf.ConfigError, match=message):
        tokenizer(texts, **options)


@pytest.mark.model
@pytest.mark.parametrize("name", ["google-bert/bert-base-cased", "openai-community/gpt2"])
def test_each_option_has_transformers_meaning(name):
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(name)
    theirs.pad_token = theirs.pad_token or theirs.eos_token
    ours, paddings = vf.Tokenizer(theirs), [False, True, "longest", "max_length", "do_not_pad"]
    choices = [LINES, LINES[2]], paddings, [True, False], [True, False]
    for texts, *values in itertools.product(*choices):
        names = "padding", "truncation", "add_special_tokens"
        options = dict(zip(names, values, strict=True))
        if options["truncation"] or options["padding"] is not True:  # else transformers warns
            options["max_length"] = 8
        assert ours(texts, **options) == theirs(texts, return_token_type_ids=False, **options).data


@pytest.mark.torch
@pytest.mark.parametrize("processes", [None, 2])
def test_a_mapped_dataset_feeds_a_shuffled_loader(tokenizer, processes):
    import datasets
    import torch

    rows = datasets.Dataset.from_dict({"text": ["a b " * n for n in range(40)]})
    rows = rows.map(
        lambda batch: tokenizer(batch["text"], max_length=64, padding="max_length"),
        batched=True,
        batch_size=7,
        num_proc=processes,
        remove_columns="text",
    )
    batches = list(torch.utils.data.DataLoader(rows.with_format("torch"), 8, shuffle=True))
    assert [batch["input_ids"].shape for batch in batches] == [(8, 64)] * 5
    lengths = torch.cat([batch["attention_mask"].sum(1) for batch in batches])
    assert sorted(lengths.tolist()) == [min(1 + 2 * n, 64) for n in range(40)]

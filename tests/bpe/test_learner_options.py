"""What every learner takes: another BOS or none, a longest input, and shares."""

import json

import pytest
from support import CORPUS, quietly
from tokenizers import Tokenizer

import vocabframe as vf

LEARNERS = {"bpe": {"max_size": 270}, "harris": {"segments": 10}}


def learned(name, source=CORPUS, **options):
    with quietly():
        return getattr(vf, name)(source, **LEARNERS[name], **options)


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(
    ("options", "markers", "opening"),
    [
        ({"bos_token": "<s>", "reserved": ["<bos>"]}, ["<s>", "<bos>"], ["<s>"]),
        ({"bos_token": "<|end|>", "eos_token": "<|end|>"}, ["<|end|>"], ["<|end|>"]),
        ({"bos_token": "none"}, [], []),
        ({"bos_token": "none", "eos_token": "<|endoftext|>"}, ["<|endoftext|>"], []),
    ],
)
def test_bos_is_renamed_or_left_out(tmp_path, name, options, markers, opening):
    made = learned(
        name, out=tmp_path, max_length=512, **{"eos_token": "none", "pad_token": "none"} | options
    )
    assert made.frame.filter("reserved")["text"].to_list() == markers
    ids = vf.encode(tmp_path, "~")
    assert [made.id_to_token[id] for id in ids] == [*opening, "~"]
    assert Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode("~").ids == ids
    settings = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    assert (settings.get("bos_token"), settings["model_max_length"]) == ([*opening, None][0], 512)
    assert vf.decode(tmp_path, ids) == "~" and vf.verify(tmp_path, CORPUS)


def test_naming_the_usual_bos_changes_nothing():
    assert learned("bpe", bos_token="<bos>") == learned("bpe")


@pytest.mark.peer
@pytest.mark.parametrize("bos", ["<s>", "none"])
def test_transformers_has_that_bos_and_length(tmp_path, bos):
    from transformers import AutoTokenizer

    learned("bpe", out=tmp_path, bos_token=bos, max_length=77)
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    assert (theirs.bos_token or "none", theirs.model_max_length) == (bos, 77)
    assert theirs("the tide").input_ids == vf.encode(tmp_path, "the tide")


def test_shares_give_each_source_its_part_of_the_mix():
    # 1, 2 and 8 bytes: weights of 0.5, 0.3 / 2 and 0.2 / 8 are as 20, 6 and 1.
    mixed = vf.build([iter(["a"]), iter(["bb"]), iter(["cccccccc"])], shares="0.5,0.3,0.2")
    assert mixed.header["config"]["weights"] == [20, 6, 1]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"shares": "0.5,0.3"}, "come to 0.8"),
        ({"shares": [1]}, "2 parts and 1 share"),
        ({"shares": "1,0"}, "above 0"),
        ({"shares": "1/2,1/2", "weights": "1,2"}, "not both"),
    ],
)
def test_bad_shares(options, problem):
    with pytest.raises(vf.ConfigError, match=problem):
        vf.build([iter(["a"]), iter(["b"])], **options)

import json

import pytest
import tokenizers
from support import CORPUS, quietly, write

import vocabframe as vf


@pytest.fixture(scope="session")
def letters():
    """The entries after the four reserved ones are a 4, b 5, c 6."""
    return vf.build(iter(["a a a b b c"]), scanner="whitespace", drop_kind=["space", "newline"])


@pytest.fixture(scope="session")
def learned(tmp_path_factory):
    folder, roles = tmp_path_factory.mktemp("bpe"), {"eos_token": "<eos>", "pad_token": "<pad>"}
    with quietly():
        vf.bpe(CORPUS, max_size=330, reserved=["<|turn|>"], out=folder, **roles)
    return folder


@pytest.fixture(scope="session")
def foreign(tmp_path_factory):
    """A folder like T5's, whose model has its special tokens among its pieces."""
    pieces = ["<pad>", "</s>", "<unk>", "▁", "a", "b", "<", "/", "s", ">"]
    scores = [0.0] * 3 + [-2.0] * 7
    made = tokenizers.Tokenizer(
        tokenizers.models.Unigram(list(zip(pieces, scores, strict=True)), 2)
    )
    made.add_special_tokens(pieces[:3])
    made.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    made.decoder = tokenizers.decoders.Metaspace()
    made.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s>", special_tokens=[("</s>", 1)]
    )
    config = json.dumps({"eos_token_id": 1, "pad_token_id": 0})
    files = {"tokenizer.json": made.to_str(), "config.json": config}
    return write(tmp_path_factory.mktemp("foreign"), files)

"""Real models' tokenizers, retrained and loaded by transformers."""

import pytest
from support import words

import vocabframe as vf

pytestmark = pytest.mark.peer
LINES = words(1, 6000).splitlines()
TEXTS = [*LINES[:5], "Don't pay 1234, Žofie!", "a  b\n c 山"]
MODELS = [
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


def loaded(name):
    return pytest.importorskip("transformers").AutoTokenizer.from_pretrained(name)


@pytest.mark.model
@pytest.mark.parametrize("name", MODELS)
def test_it_loads_as_the_original_does_and_gives_our_ids(name, tmp_path):
    vf.retrain(name, iter(LINES), max_size=700, out=tmp_path)
    old, new = loaded(name), loaded(tmp_path)
    assert type(new) is type(old) and len(new) == 700
    for fact in ("model_max_length", "chat_template", "special_tokens_map"):
        assert getattr(new, fact) == getattr(old, fact)
    for id, token in old.added_tokens_decoder.items():  # at the start, or else at the end
        assert new.added_tokens_decoder[id if id < 700 else id + 700 - len(old)] == token
    assert [new.encode(text, add_special_tokens=False) for text in TEXTS] == [
        vf.encode(tmp_path, text, bos=False) for text in TEXTS
    ]
    marks = [each.convert_ids_to_tokens(each.encode("")) for each in (old, new)]
    assert marks[0] == marks[1]


@pytest.mark.parametrize("bos", [None, "<s>", "none"])
@pytest.mark.parametrize("learn", [vf.unigram, vf.wordpiece])
def test_a_stock_tokenizer_gives_our_ids(learn, bos, tmp_path):
    learn(iter(LINES), max_size=700, bos_token=bos, eos_token="<e>", max_length=99, out=tmp_path)
    new = loaded(tmp_path)
    assert (len(new), new.eos_token, new.model_max_length) == (700, "<e>", 99)
    assert new(TEXTS)["input_ids"] == vf.Tokenizer(tmp_path).encode_batch(TEXTS)

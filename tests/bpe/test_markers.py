"""Reserved strings and their roles, and the files in the libraries that read them."""

import json
import os
import subprocess
from functools import partial

import pytest
from support import CORPUS, FIXTURES, ROOT, new_environment, quietly, words, write

import vocabframe as vf

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}{{ eos_token }}{% endfor %}"
)
MARKERS = {"reserved": ["<|im_start|>"], "eos_token": "<|im_end|>", "pad_token": "<pad>"}
LEARNERS = {"bpe": partial(vf.bpe, max_size=400), "harris": partial(vf.harris, segments=140)}
TEXTS = [
    *(path.read_text("utf-8") for path in sorted(CORPUS.iterdir())),
    "DON'T pay 1234567.\r\n\r\n  Go\u00a0 \u3000home\0\v हिंदी 山川 👍🏽 e\u0301 \x1c\x85  ",
    words(1, 200),
]


@pytest.fixture(params=LEARNERS)
def learn(request):
    return LEARNERS[request.param]


@pytest.fixture
def folder(learn, tmp_path):
    template = write(tmp_path, {"chat.jinja": "\ufeff" + TEMPLATE.replace("\n", "\r\n")})
    learn(CORPUS, chat_template=template / "chat.jinja", out=tmp_path / "out", **MARKERS)
    return tmp_path / "out"


def test_further_markers_follow_bos(folder):
    vocabulary = vf.load(folder)
    assert vocabulary.frame.filter("reserved").select("id", "text").rows() == [
        *[(396, "<bos>"), (397, "<|im_start|>"), (398, "<|im_end|>"), (399, "<pad>")]
    ]
    assert vocabulary.header["config"]["chat_template"] == TEMPLATE
    assert vf.verify(folder, CORPUS)
    assert max(vf.encode(folder, "<|im_end|><bos>", bos=False)) < 396
    assert vf.decode(folder, [396, 97, 398]) == "a<|im_end|>"
    assert vf.explain(folder, "<pad>").facts["role"] == "special"


def test_roles_may_share_a_string(learn):
    vocabulary = learn(CORPUS, eos_token="<bos>", pad_token="<x>", reserved=["<x>", "<y>"])
    assert vocabulary.frame.filter("reserved")["text"].to_list() == ["<bos>", "<x>", "<y>"]


def test_a_marker_is_never_learned_as_well(learn, tmp_path):
    plain = learn(CORPUS, pad_token="<pad>")
    word = plain.frame[256:].filter(plain.frame["text"][256:].str.contains("^[a-z]+$"))["text"][0]
    vocabulary = learn(CORPUS, pad_token=word, out=tmp_path)
    assert len(vocabulary) == len(plain) and vocabulary.token_to_id[word] == len(plain) - 1
    assert vf.verify(tmp_path)
    assert len(plain) - 1 not in vf.encode(tmp_path, word)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reserved": ["<a>", "<a>"]}, "repeated"),
        ({"reserved": {"<a>", "<b>"}}, "Give a list"),
        ({"eos_token": ""}, "not empty"),
        ({"eos_token": "\n"}, "entry of a byte"),
        ({"pad_token": "<0xE9>"}, "entry of a byte"),
        ({"pad_token": "<é>"}, "decode it wrongly"),
        ({"chat_template": "absent.jinja"}, "No such file"),
        ({"chat_template": CORPUS / "harbour.txt"}, "no template over"),
    ],
)
def test_bad_markers(options, message):
    with pytest.raises(vf.ConfigError, match=message):
        vf.bpe(CORPUS, **options)


def test_a_templates_markers_are_reserved_and_a_role_that_it_lacks_is_told_of(cli, tmp_path):
    write(tmp_path, {"chat.jinja": TEMPLATE})
    assert cli("bpe", CORPUS, "--max-size", 300, "--chat-template", "chat.jinja").err == ""
    markers = vf.load("output").frame.filter("reserved")["text"].to_list()
    assert markers == ["<bos>", "<eos>", "<pad>", "<|im_start|>"]
    result = cli("harris", CORPUS, "--segments", 9, "--chat-template", "chat.jinja")
    assert "uses eos_token, and --eos-token names none" in result.err


def test_a_further_file_of_an_export_spares_what_is_not_ours(cli, tmp_path):
    vf.bpe(CORPUS, max_size=300, out="bpe")
    vf.harris(CORPUS, segments=10, out="harris")
    tiktoken = ("--format", "tiktoken", "--out", "t")
    assert "list of merges" in cli("export", "harris", *tiktoken).err
    assert "not a file" in cli("export", "bpe", "--format", "tiktoken", "--out", "harris").err
    write(tmp_path, {"t.json": "mine", "tokenizer_config.json": "mine"})
    assert "--force" in cli("export", "bpe", *tiktoken).err
    assert not os.path.exists("t")
    huggingface = ("--format", "huggingface", "--out", "tokenizer.json")
    assert "stays" in cli("export", "bpe", *huggingface).err
    for name, flags in (("t.json", tiktoken), ("tokenizer_config.json", huggingface)):
        assert (tmp_path / name).read_text() == "mine"
        for force in (["--force"], []):  # the second time it is ours
            result = cli("export", "bpe", *flags, *force)
            assert result.status == 0 and "--force" not in result.err
            assert "<bos>" in (tmp_path / name).read_text()


@pytest.mark.peer
def test_transformers_pads_ends_and_chats(folder):
    from transformers import AutoTokenizer

    theirs, ours = AutoTokenizer.from_pretrained(folder), vf.Tokenizer(folder)
    assert (theirs.bos_token_id, theirs.eos_token_id, theirs.pad_token_id) == (396, 398, 399)
    assert theirs(TEXTS)["input_ids"] == ours.encode_batch(TEXTS)
    assert theirs(["a", "\0\0"], padding=True)["input_ids"] == [[396, 97, 399], [396, 0, 0]]
    chat = theirs.apply_chat_template([{"role": "user", "content": "Hi"}])["input_ids"]
    assert chat == [397, *ours.encode("user\nHi", bos=False), 398]
    assert theirs.decode(chat) == "<|im_start|>user\nHi<|im_end|>"
    theirs.add_special_tokens({"additional_special_tokens": ["<|tool|>"]})
    assert theirs.encode("<|tool|>") == [396, 400]


@pytest.mark.peer
def test_a_frequency_export_has_its_roles_in_transformers(tmp_path):
    from transformers import AutoTokenizer

    vocabulary = vf.build(iter(["a b"]))
    vf.export(vocabulary, format="huggingface", out=tmp_path / "tokenizer.json")
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    roles = [getattr(theirs, f"{role}_token_id") for role in ("pad", "unk", "bos", "eos")]
    assert roles == [0, 1, 2, 3] and len(theirs) == len(vocabulary)
    assert theirs(["a", "b c"], padding=True)["input_ids"] == [[5, 0, 0], [6, 4, 1]]


@pytest.mark.peer
@pytest.mark.parametrize(
    "rule", [{}, {"split": "gpt2", "digits": 100}, {"split": "gpt4"}, {"max_token_length": 3}]
)
def test_tiktoken_gives_the_same_ids(tmp_path, monkeypatch, rule):
    import tiktoken
    from tiktoken.load import load_tiktoken_bpe

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    with quietly():
        vocabulary = vf.bpe(iter(TEXTS), max_size=900, **MARKERS, **rule)
    vf.export(vocabulary, format="tiktoken", out=tmp_path / "bpe")
    ranks, about = load_tiktoken_bpe(f"{tmp_path}/bpe"), (tmp_path / "bpe.json").read_bytes()
    theirs = tiktoken.Encoding("bpe", mergeable_ranks=ranks, **json.loads(about))
    texts = [*TEXTS, words(2, 2000)]
    ours = vf.Tokenizer(vocabulary).encode_batch(texts, bos=False)
    assert theirs.encode_ordinary_batch(texts) == ours
    assert theirs.encode("<pad>", allowed_special="all") == [len(vocabulary) - 1]


@pytest.mark.install
def test_tokenizers_1_gives_the_same_ids(tmp_path):
    from tokenizers import Tokenizer

    python, pins = tmp_path / "env/bin/python", ROOT / "requirements/tokenizers-1.txt"
    subprocess.run([*new_environment(tmp_path / "env"), "install", "-r", pins], check=True)
    with quietly():
        results = [
            *(
                learn(iter(TEXTS), split=split, **MARKERS)
                for learn in LEARNERS.values()
                for split in ("words", "gpt2", "gpt4")
            ),
            vf.bpe(iter(TEXTS), digits=1),
            vf.build(iter(TEXTS), max_size=300),
            vf.build(iter(TEXTS), lowercase=True, drop_kind="space"),
            *(FIXTURES / "formats/v1" / name for name in ("trim", "bpe")),
        ]
    program = """
import json, sys, tokenizers
assert tokenizers.__version__.startswith("1.")
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1]).compile()
json.dump([list(tokenizer.encode(text).ids) for text in json.load(sys.stdin)], sys.stdout)
"""
    texts, file = [*TEXTS, words(2, 2000), "a<pad> b<bos>", "ΟΔΟΣ", ""], tmp_path / "exported.json"
    for result in results:
        vf.export(result, format="huggingface", out=file)
        command = [python, "-I", "-c", program, file]
        found = subprocess.check_output(command, input=json.dumps(texts), text=True)
        expected = Tokenizer.from_file(str(file)).encode_batch(texts)
        assert json.loads(found) == [encoding.ids for encoding in expected], result

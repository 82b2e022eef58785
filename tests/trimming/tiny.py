"""Small tokenizers and models for the trimming tests."""

import json
import random
from functools import cache

import numpy as np
from tokenizers import Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as split

from vocabframe.tokenizer.spec import TokenizerSpec

KINDS = ("byte_level", "fallback", "prefix", "suffix", "wordpiece", "unigram", "wordlevel")
SPECIAL = ["<unk>", "<pad>", "</s>"]
_WORDS = (
    "the cat cats sat on a mat matter rain raining train trains walked walking talks talked "
    "über größe café мир миры кошка 猫 犬 12 2024 7 , . ! -- --- system user assistant tool"
)


def documents(number, seed, words=None):
    words = words or _WORDS.split()
    draw = random.Random(seed)
    gaps = [" "] * 8 + ["", "  ", "\n", " \n ", "\t"]
    return [
        "".join(draw.choice(words) + draw.choice(gaps) for _ in range(draw.randint(1, 12)))
        for _ in range(number)
    ]


# Other words than the training text's, and characters that no tokenizer here has seen.
CORPUS = documents(60, 1, ["the", "cat", "training", "mats", "мир", "2024", "-----", "☃", "q猫"])


@cache
def trained(kind):
    """The text of a tokenizer.json. Its end and padding tokens have the last IDs."""
    options = {"vocab_size": 150, "special_tokens": SPECIAL[:1], "show_progress": False}
    if kind == "byte_level":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = split.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = split.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(**options | {"vocab_size": 400}, initial_alphabet=alphabet)
    elif kind == "fallback":
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
        tokenizer.pre_tokenizer = split.Metaspace()
        trainer = trainers.BpeTrainer(**options)
    elif kind in ("prefix", "suffix"):
        mark = (
            {"continuing_subword_prefix": "##"}
            if kind == "prefix"
            else {"end_of_word_suffix": "</w>"}
        )
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>", **mark))
        tokenizer.pre_tokenizer = split.Whitespace()
        trainer = trainers.BpeTrainer(**options | {"vocab_size": 220}, **mark)
    elif kind == "wordpiece":
        tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>"))
        tokenizer.normalizer = normalizers.BertNormalizer(strip_accents=False)
        tokenizer.pre_tokenizer = split.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(**options | {"vocab_size": 200})
    elif kind == "unigram":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.normalizer = normalizers.NFKC()
        tokenizer.pre_tokenizer = split.Metaspace()
        trainer = trainers.UnigramTrainer(**options, unk_token="<unk>")
    else:
        tokenizer = Tokenizer(models.WordLevel(unk_token="<unk>"))
        tokenizer.pre_tokenizer = split.Whitespace()
        trainer = trainers.WordLevelTrainer(**options)
    tokenizer.train_from_iterator(documents(300, 0), trainer)

    if kind == "fallback":  # as in Llama 2: fallback bytes, and no pre-tokenizer
        document = json.loads(tokenizer.to_str())
        vocab = document["model"]["vocab"]
        vocab |= {f"<0x{byte:02X}>": len(vocab) + byte for byte in range(256)}
        tokenizer = Tokenizer.from_str(json.dumps(document | {"pre_tokenizer": None}))
        marks = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(marks)
    tokenizer.add_special_tokens(SPECIAL[1:])
    end = [("</s>", tokenizer.token_to_id("</s>"))]
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=end)
    return tokenizer.to_str()


def spec_of(model, pre_tokenizer=None, added=()):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizer or split.WhitespaceSplit()
    tokenizer.add_tokens(list(added))
    return TokenizerSpec.from_json(tokenizer.to_str())


def numbered(tokens):
    return {token: number for number, token in enumerate(tokens)}


def bpe(letters, merges, **options):
    pairs = [tuple(merge.split("+")) for merge in merges.split()]
    tokens = dict.fromkeys([*letters, *("".join(pair) for pair in pairs)])
    return spec_of(models.BPE(numbered(tokens), pairs, **options))


def words(*tokens):
    return spec_of(models.WordLevel(numbered(["<unk>", *tokens]), unk_token="<unk>"))


def folder_of(path, kind="byte_level", **files):
    """A folder with a trained tokenizer, and JSON files named by their stems."""
    path.mkdir(exist_ok=True)
    (path / "tokenizer.json").write_text(trained(kind), encoding="utf-8")
    for stem, content in files.items():
        (path / f"{stem}.json").write_text(json.dumps(content), encoding="utf-8")
    return path


def tokens(tokenizer, text):
    """By ID, since `Encoding.tokens` shows the text that an unk stands for."""
    return [tokenizer.id_to_token(token_id) for token_id in tokenizer.encode(text).ids]


_DTYPES = {"F32": "<u4", "BF16": "<u2", "I8": "u1"}


def tensor(dtype, *shape):
    """Random bits, so that a value that passed through a float would show (NaNs among them)."""
    kind = np.dtype(_DTYPES[dtype])
    return dtype, np.random.default_rng(shape).integers(0, 256**kind.itemsize, shape, dtype=kind)


def write_tensors(path, tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (dtype, values) in tensors.items():
        offsets = [len(data), len(data) + values.nbytes]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def read_tensors(path):
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    assert header.pop("__metadata__") == {"format": "pt"}
    return {
        name: np.frombuffer(
            content[start:][slice(*entry["data_offsets"])], _DTYPES[entry["dtype"]]
        ).reshape(entry["shape"])
        for name, entry in header.items()
    }

"""Scores one tokenizer and prints JSON: morphology_score.py MODEL GOLD.tsv TRAIN.txt HELD.txt

MODEL is a tokenizer.json or a SentencePiece model. Each gold word is encoded as it stands in a
sentence, after a space. A cut beside that space is not counted, and one inside a character is
always wrong. F1 is over all the cuts of a list together.
"""

import json
import re
import sys
from collections.abc import Callable, Iterable
from itertools import accumulate
from pathlib import Path

Word = list[str]  # its morphemes
Measurer = Callable[[list[str]], list[list[int]]]  # texts to the sizes of their tokens, in bytes


def open_model(path: Path) -> Measurer:
    if path.suffix == ".json":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(path))
        is_byte_level = "ByteLevel" in str(tokenizer.pre_tokenizer)  # a character for each byte
        return lambda texts: [
            [len(token) if is_byte_level else _size(token) for token in encoding.tokens]
            for encoding in tokenizer.encode_batch(texts, add_special_tokens=False)
        ]

    from sentencepiece import SentencePieceProcessor

    model = SentencePieceProcessor(model_file=str(path))
    sizes = [
        1 if model.is_byte(id) else len(model.id_to_piece(id).replace("▁", " ").encode())
        for id in range(len(model))
    ]
    return lambda texts: [[sizes[id] for id in ids] for ids in model.encode(texts)]


def _size(token: str) -> int:
    return 1 if re.fullmatch("<0x[0-9A-F]{2}>", token) else len(token.encode())


def boundary_f1(measure: Measurer, words: list[Word]) -> float | None:
    right = made = wanted = 0
    for word, sizes in zip(words, measure([" " + "".join(word) for word in words]), strict=True):
        gold = _inner_cuts([1, *(len(morpheme.encode()) for morpheme in word)])
        found = _inner_cuts(sizes)
        right, made, wanted = right + len(gold & found), made + len(found), wanted + len(gold)
    return 2 * right / (made + wanted) if made + wanted else None


def _inner_cuts(sizes: Iterable[int]) -> set[int]:
    return set(list(accumulate(sizes))[:-1]) - {1}


def score(model: Path, gold: Path, train: Path, held: Path) -> dict[str, float | None]:
    measure = open_model(model)
    rows = gold.read_text(encoding="utf-8").splitlines()
    words = [row.split("\t")[1].split(" ") for row in rows]
    with train.open(encoding="utf-8") as file:
        seen = {word for line in file for word in re.findall(r"[^\W\d_]+", line.lower())}
    lines = [line.decode() for line in held.read_bytes().splitlines(keepends=True)]
    return {
        "F1": boundary_f1(measure, words),
        "not in corpus": boundary_f1(measure, [w for w in words if "".join(w) not in seen]),
        "capitalised": boundary_f1(measure, [[w[0].capitalize(), *w[1:]] for w in words]),
        "bytes per token": held.stat().st_size / sum(map(len, measure(lines))),
    }


if __name__ == "__main__":
    print(json.dumps(score(*map(Path, sys.argv[1:]))))

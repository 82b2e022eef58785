"""Harris's bytes per token on held-out text of many kinds: morphology_compression.py [FILE...]

Each FILE is a further kind. BPE learns from the same documents and the same pre-tokens, since
GPT-2's own rule breaks Hindi and Thai at every vowel. The exit status is 1 if a kind falls short.
"""

import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path

from corpora import linux, prose
from morphology_corpora import LANGUAGES, texts
from morphology_peers import ENTRIES, LEAST_COMPRESSION
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

import vocabframe as vf
from vocabframe.tokenizer.splits import Split

_PROSE = {
    "Chinese fortunes, with tables": "fortunes-zh",
    "Russian fortunes": "fortunes-ru",
    "Japanese dictionary": "edict",
    "Python manual": "python-doc",
}
_KERNEL = {"C": "*.c", "JSON": "*.json", "Linux manual": "*.rst"}

Documents = list[str]


def kinds(files: list[Path]) -> Iterator[tuple[str, Documents, Documents]]:
    """(name, training documents, held-out documents)"""
    for code, name in LANGUAGES.items():
        yield name, _lines(texts() / f"{code}.train.txt"), _lines(texts() / f"{code}.held.txt")
    for name, stem in _PROSE.items():
        yield name, *_divided(_passages(prose() / f"{stem}.txt"))
    for name, pattern in _KERNEL.items():
        yield name, *_divided(_kernel_files(pattern))
    for file in files:
        yield file.name, *_divided(_passages(file))


def _lines(file: Path) -> Documents:
    return [line.decode() for line in file.read_bytes().splitlines(keepends=True)]


def _passages(file: Path) -> Documents:
    lines = _lines(file)
    return ["".join(lines[at : at + 40]) for at in range(0, len(lines), 40)]


def _kernel_files(pattern: str) -> Documents:
    """Some 10 MB of files below 200 kB, drawn by the hash of their paths."""
    root, found, size = linux(), [], 0
    names = (path.relative_to(root).as_posix() for path in root.rglob(pattern) if path.is_file())
    for name in sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest()):
        if size < 10_000_000 and len(data := (root / name).read_bytes()) < 200_000:
            found.append(data.decode(errors="replace"))
            size += len(data)
    return found


def _divided(documents: Documents) -> tuple[Documents, Documents]:
    return [text for n, text in enumerate(documents) if n % 10], documents[::10]


def bpe_tokens(train: Documents, held: Documents) -> int:
    tokenizer = Tokenizer(models.BPE())
    spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    split = pre_tokenizers.Split(Regex(Split().pattern), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, spelling])
    trainer = trainers.BpeTrainer(
        vocab_size=ENTRIES - 1, initial_alphabet=spelling.alphabet(), show_progress=False
    )  # and BOS
    tokenizer.train_from_iterator(train, trainer)
    return sum(map(len, tokenizer.encode_batch_fast(held)))


def main(files: list[Path]) -> int:
    print("| text | MB learned from | BPE | guided | guided / BPE |\n|---|--:|--:|--:|--:|")
    shares = []
    for name, train, held in kinds(files):
        learned, size = (sum(len(text.encode()) for text in part) for part in (train, held))
        theirs = bpe_tokens(train, held)
        ours = sum(map(len, vf.Tokenizer(vf.harris(iter(train))).encode_batch(held, bos=False)))
        shares.append(theirs / ours)
        cells = f"{learned / 1e6:.1f} | {size / theirs:.2f} | {size / ours:.2f} | {shares[-1]:.1%}"
        print(f"| {name} | {cells} |", flush=True)
    return min(shares) < LEAST_COMPRESSION


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]))

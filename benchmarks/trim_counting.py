"""Counting a tokenizer's tokens for `trim`, beside `encode_batch_fast`. The counts must be equal.

Both sides are whole processes that load the tokenizer, read one JSON Lines file and use every core.
"""

import argparse
import json
import sys
import tempfile
from itertools import chain, islice
from pathlib import Path

import corpora
from harness import VOCABFRAME, print_table, side_by_side

TOKENIZERS = {
    "gpt2": "openai-community/gpt2",
    "mbert": "google-bert/bert-base-multilingual-cased",
    "xlm-r": "FacebookAI/xlm-roberta-base",
}
DOCUMENT_BYTES = 4000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=list(TOKENIZERS), choices=TOKENIZERS)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--command", action="store_true", help="time the whole of `trim` too")
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        side, tokenizer, corpus, out = args.child
        counts = (ours if side == "ours" else theirs)(tokenizer, corpus)
        Path(out).write_text(json.dumps(counts))
        return

    from huggingface_hub import hf_hub_download

    with tempfile.TemporaryDirectory() as scratch:
        corpus, a, b, out = (Path(scratch, name) for name in ("corpus.jsonl", "a", "b", "out"))
        size = write_corpus(corpus, args.megabytes * 1e6)
        child = (sys.executable, __file__, "--child")
        for part in args.parts:
            tokenizer = hf_hub_download(TOKENIZERS[part], "tokenizer.json")
            commands = {
                "vocabframe": (*child, "ours", tokenizer, corpus, a),
                "encode_batch_fast": (*child, "theirs", tokenizer, corpus, b),
            }
            if args.command:
                commands["vocabframe trim"] = (*VOCABFRAME, "trim", tokenizer, corpus, "--out", out)
            print(f"\n{TOKENIZERS[part]} on {size / 1e6:.0f} MB\n")
            print_table(side_by_side(commands, args.runs), "vocabframe")
            counts = json.loads(a.read_text())
            if counts != json.loads(b.read_text()):
                sys.exit("The counts differ.")
            print(
                f"\nThe counts are equal: {sum(counts.values()):,} tokens, {len(counts):,} types."
            )


def write_corpus(path: Path, wanted: float) -> int:
    """The same share of each prose file, in documents of whole lines. Gives the bytes of text."""
    files = sorted(corpora.prose().iterdir())
    share, size = wanted / sum(file.stat().st_size for file in files), 0
    with path.open("w", encoding="utf-8") as out:
        for file in files:
            end = share * file.stat().st_size
            with file.open("rb") as lines:
                while lines.tell() < end and (text := b"".join(lines.readlines(DOCUMENT_BYTES))):
                    size += len(text)
                    print(json.dumps({"text": text.decode()}, ensure_ascii=False), file=out)
    return size


def ours(tokenizer: str, corpus: str) -> dict[str, int]:
    from vocabframe.counts.counting import count_corpus
    from vocabframe.formats.formats import load_tokenizer
    from vocabframe.tokenizer.tally import TokenTally

    tally = TokenTally(load_tokenizer(tokenizer))
    counts = count_corpus(corpus, tally)
    return dict(counts.frame.select("text", "count").rows())


def theirs(path: str, corpus: str) -> dict[str, int]:
    import numpy as np
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(path)
    totals = np.zeros(tokenizer.get_vocab_size(), np.int64)
    with open(corpus, "rb") as lines:
        while texts := [json.loads(line)["text"] for line in islice(lines, 500)]:
            encodings = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
            ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.intp)
            totals += np.bincount(ids, minlength=len(totals))
    return {tokenizer.id_to_token(i): int(totals[i]) for i in np.flatnonzero(totals)}


if __name__ == "__main__":
    main()

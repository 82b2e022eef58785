"""`grow` beside bpe-continue: 4,000 Czech tokens for SmolLM2. `--model` adds bits per byte.

Both sides are whole processes that load the tokenizer, learn and write a tokenizer.json. Only ours
also checks the result. The peer is `pip install bpe-continue`.
"""

import argparse
import math
import re
import sys
import tempfile
from pathlib import Path

import morphology_corpora
from harness import VOCABFRAME, measure, print_table, side_by_side

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PEER = """
import sys
from bpe_continue import continue_training
from tokenizers import Tokenizer
old, train, add, out = Tokenizer.from_file(sys.argv[1]), *sys.argv[2:]
size = old.get_vocab_size() + int(add)
continue_training(old, files=[train], vocab_size=size, show_progress=False).save(out)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=Path, help="a folder with ces.train.txt and ces.held.txt")
    parser.add_argument("--add", type=int, default=4000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--model", type=int, metavar="LINES", help="score so many held-out lines")
    args = parser.parse_args()
    from huggingface_hub import hf_hub_download

    texts, old = args.texts or morphology_corpora.texts(), hf_hub_download(NAME, "tokenizer.json")
    train, held = texts / "ces.train.txt", (texts / "ces.held.txt").read_text("utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs.json")
        rest = (train, "--add", args.add, "--out", ours)
        commands = {
            "vocabframe": (*VOCABFRAME, "grow", old, *rest),
            "bpe-continue": (sys.executable, "-c", PEER, old, train, args.add, theirs),
        }
        print_table(side_by_side(commands, args.runs), "vocabframe")
        for how, documents in (("line by line", held.splitlines()), ("as one text", [held])):
            before, a, b = (tokens(f, documents) for f in (old, ours / "tokenizer.json", theirs))
            print(f"\nTokens left, {how}: {a / before:.2%}, by bpe-continue {b / before:.2%}")
        if args.model:
            measure((*VOCABFRAME, "grow", NAME, *rest))
            lines = held.splitlines()[: args.model]
            for how, documents in (("as running text", running(lines)), ("line by line", lines)):
                before, after = (bits_per_byte(source, documents) for source in (NAME, ours))
                print(f"\nBits per byte, {how}: {before:.3f} before, {after:.3f} after")


def tokens(path: object, documents: list[str]) -> int:
    from tokenizers import Tokenizer

    return sum(map(len, Tokenizer.from_file(str(path)).encode_batch_fast(documents)))


def running(lines: list[str]) -> list[str]:
    """Stretches of about 2,000 characters. Short lines alone hide what new tokens cost a model."""
    return re.findall(r"(?s).{1,2000}[^\n]*\n?", "\n".join(lines))


def bits_per_byte(source: object, documents: list[str]) -> float:
    """Each document is scored alone, after the token that parts documents."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(source)
    model, nats = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32), 0.0
    for document in documents:
        ids = tokenizer("<|endoftext|>" + document, return_tensors="pt")["input_ids"]
        with torch.no_grad():
            nats += model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
    return nats / math.log(2) / len("".join(documents).encode())


if __name__ == "__main__":
    main()

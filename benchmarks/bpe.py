"""`vocabframe bpe` on the prose corpus, beside its peers, and its merges against BpeTrainer's."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import corpora
from harness import VOCABFRAME, measure, print_table, side_by_side

PEERS = ("gigabpe", "gigatoken", "bpetrainer", "sentencepiece")
LARGE = 200_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--size", type=int, default=32_000)
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    args = parser.parse_args()
    files = sorted(corpora.prose().iterdir())
    with tempfile.TemporaryDirectory() as scratch:

        def ours(size: int, *sources: object) -> tuple[object, ...]:
            options = ("--split", "gpt2", "--max-size", size, "--out", f"{scratch}/ours")
            return (*VOCABFRAME, "bpe", *sources, *options)

        def peer(name: str) -> tuple[object, ...]:
            program = Path(__file__).with_name("bpe_peers.py")
            return (sys.executable, program, name, args.size - 3, scratch, *files)  # less 3 markers

        commands = {
            "vocabframe": ours(args.size, *files),
            **{name: peer(name) for name in args.peers},
            f"vocabframe, {LARGE:,} entries": ours(LARGE, *files),
        }
        print_table(side_by_side(commands, args.runs), "vocabframe")
        if "bpetrainer" in args.peers:
            measure(peer("lines"))
            measure(ours(args.size, f"{scratch}/lines.parquet"))
            check(Path(scratch, "ours/tokenizer.json"), Path(scratch, "bpetrainer.json"))


def check(*files: Path) -> None:
    ours, theirs = (json.loads(file.read_bytes())["model"]["merges"] for file in files)
    if ours != theirs:
        sys.exit("The merges differ from BpeTrainer's.")
    print(f"\nOn the same documents, all {len(ours):,} merges equal BpeTrainer's, in order.")


if __name__ == "__main__":
    main()

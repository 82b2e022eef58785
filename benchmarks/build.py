"""`vocabframe build` on the prose corpus, beside its peers, and its counts against a reference."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import corpora
from harness import RELEASE, VOCABFRAME, measure, print_table, release, side_by_side

PEERS = ("wordlevel", "polars", "duckdb", "gensim", "counter")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    args = parser.parse_args()
    files = sorted(corpora.prose().iterdir())
    build = ("build", *files, "--out")
    peer = (sys.executable, Path(__file__).with_name("peers.py"))
    with tempfile.TemporaryDirectory() as scratch:
        commands = {
            "vocabframe": (*VOCABFRAME, *build, scratch),
            "without the kernel": ("env", "VOCABFRAME_NO_KERNELS=1", *VOCABFRAME, *build, scratch),
            RELEASE: (*release(), *build, f"{scratch}/release"),
            **{name: (*peer, name, "-", *files) for name in args.peers},
            "vocabframe --help": (*VOCABFRAME, "--help"),
        }
        print_table(side_by_side(commands, args.runs), "vocabframe")
        measure((*peer, "reference", f"{scratch}/reference.json", *files))
        check(Path(scratch))


def check(folder: Path) -> None:
    import pyarrow.parquet as pq

    table = pq.read_table(folder / "counts.parquet").to_pydict()
    counts = json.loads((folder / "reference.json").read_text())
    expected = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    if list(zip(table["text"], table["count"], strict=True)) != expected:
        sys.exit("The counts differ from the reference's.")
    print(f"\nAll {len(expected):,} counts and their order equal the reference's.")


if __name__ == "__main__":
    main()

"""The peak of each learner under --memory-limit.

The corpus has each distinct word of the prose once. Each job is first given 400MB, and if it is
refused, the limit that its error names.
"""

import argparse
import random
import re
import subprocess
import tempfile
from pathlib import Path

import corpora
from harness import VOCABFRAME, measure

LEAST = 400  # MB


def make_distinct(folder: Path) -> None:
    texts = (path.read_text("utf-8") for path in sorted(corpora.prose().iterdir()))
    words = sorted({word for text in texts for word in text.split()})
    random.Random(0).shuffle(words)
    lines = (" ".join(words[at : at + 12]) + "\n" for at in range(0, 1_900_000, 12))
    (folder / "words.txt").write_text("".join(lines), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", default="openai-community/gpt2", help="to retrain")
    jobs = [
        ("bpe", "--learn-from", "6MB"),
        ("bpe", "--superwords", "8000", "--learn-from", "6MB"),
        ("unigram",),
        ("wordpiece",),
        ("retrain", parser.parse_args().tokenizer),
    ]
    corpus = corpora.cached("distinct-words", make_distinct)
    print("| job | limit, MB | peak MB | peak / limit |\n|---|--:|--:|--:|")
    for job in jobs:
        with tempfile.TemporaryDirectory() as scratch:
            words = [*map(str, (*VOCABFRAME, *job, corpus)), "--out", f"{scratch}/out"]
            words.append("--memory-limit")
            tried = subprocess.run([*words, f"{LEAST}MB"], capture_output=True, text=True)
            named = re.search(r"Pass --memory-limit (\d+)MB", tried.stderr)
            limit = int(named[1]) if named else LEAST
            peak = measure((*words, f"{limit}MB")).peak_mb
        print(f"| {' '.join(job)} | {limit} | {peak:.0f} | {peak / limit:.2f} |", flush=True)


if __name__ == "__main__":
    main()

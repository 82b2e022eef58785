"""Our learners side by side: held-out tokens, fairness among languages, and time.

--news is a folder with one file for each language, line for line the same text, and with eng.txt
among them. Of each five lines, one is held out, one is the parallel text and three are learned
from. English also gets 2 MB of other text, so that it outweighs the rest.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import corpora
import morphology_corpora
from harness import VOCABFRAME, measure, print_table, side_by_side

PEERS = (sys.executable, Path(__file__).with_name("learners_peers.py"))
SIZES = {"eng": 32_000, "ces": 16_000, "news": 16_000}
LEARNERS = ("bpe", "bpe --superwords", "bpe --balance 0", "bpe --parity")
LEARNERS += ("unigram", "wordpiece", "harris")
PARTS = ("table", "peer", "gigabytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--news", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--parts", nargs="+", default=PARTS[:2], choices=PARTS)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    for part in args.parts:
        with tempfile.TemporaryDirectory() as scratch:
            divide(args.news, Path(scratch))
            globals()[part](Path(scratch), args.runs)
            print()


def divide(news: Path, scratch: Path) -> None:
    more = (morphology_corpora.texts() / "eng.held.txt").read_text("utf-8")
    for path in news.glob("*.txt"):
        lines = path.read_text("utf-8").removesuffix("\n").split("\n")
        for name, places in {"held": {0}, "parallel": {1}, "train": {2, 3, 4}}.items():
            text = "".join(f"{line}\n" for n, line in enumerate(lines) if n % 5 in places)
            text += more if (path.stem, name) == ("eng", "train") else ""
            (scratch / f"{path.stem}.{name}.txt").write_text(text, "utf-8")


def files(scratch: Path, corpus: str, name: str) -> list[Path]:
    if corpus == "news":
        return sorted(scratch.glob(f"*.{name}.txt"))
    return [morphology_corpora.texts() / f"{corpus}.{name}.txt"]


def command(learner: str, corpus: str, scratch: Path) -> list[object]:
    words: list[object] = list(learner.split())
    size = ["--max-size", SIZES[corpus]]
    if learner == "harris":
        size = ["--segments", SIZES[corpus] - 257]
    elif "--superwords" in words:
        words.append(SIZES[corpus] // 4)
    elif "--parity" in words:
        words[1:] = [f"--parity={path}" for path in files(scratch, corpus, "parallel")]
    out = ("-q", "--out", scratch / f"{learner} {corpus}")
    return [*VOCABFRAME, *words, *files(scratch, corpus, "train"), *size, *out]


def tokens(folder: Path, held: list[Path]) -> list[int]:
    """Of each file's lines, without their ends."""

    def count(path: Path) -> int:
        measure((*PEERS, "count", path, folder))
        return int((folder / "tokens").read_text())

    return list(map(count, held))


def table(scratch: Path, runs: int) -> None:
    head = "| | English | Czech | the news | dearest / cheapest | seconds: English | the news |"
    print(f"{head}\n|---|{'--:|' * 6}")
    commands = {
        f"{learner} {corpus}": command(learner, corpus, scratch)
        for learner in LEARNERS
        for corpus in (["news"] if learner in ("bpe --balance 0", "bpe --parity") else SIZES)
    }
    times = side_by_side(commands, runs)
    for learner in LEARNERS:
        made = {corpus: name for corpus in SIZES if (name := f"{learner} {corpus}") in times}
        found = {c: tokens(scratch / name, files(scratch, c, "held")) for c, name in made.items()}
        cells = [f"{sum(found[corpus]):,}" if corpus in made else "" for corpus in SIZES]
        cells.append(f"{max(found['news']) / min(found['news']):.3f}")
        cells += [f"{times[made[c]].seconds:.1f}" if c in made else "" for c in ("eng", "news")]
        print(f"| `{learner}` | {' | '.join(cells)} |", flush=True)


def peer(scratch: Path, runs: int) -> None:
    """`--parity` beside tokenizers' trainer, and `--superwords` beside plain `bpe`."""
    theirs = scratch / "theirs"
    commands = {
        "bpe --parity": command("bpe --parity", "news", scratch),
        "ParityBpeTrainer": (*PEERS, "paritybpetrainer", scratch, theirs, SIZES["news"] - 257),
    }
    print_table(side_by_side(commands, runs), "bpe --parity")
    found = tokens(theirs, files(scratch, "news", "held"))
    print(f"\nIts tokens: {sum(found):,}; dearest / cheapest: {max(found) / min(found):.3f}\n")
    commands = {learner: command(learner, "eng", scratch) for learner in LEARNERS[:2]}
    print_table(side_by_side(commands, runs), "bpe")


def gigabytes(scratch: Path, runs: int) -> None:
    """`--superwords` on 1 and 2 GB in which nearly no phrase repeats, which is its worst case."""

    def make(folder: Path) -> None:
        import numpy as np

        text = (morphology_corpora.texts() / "eng.train.txt").read_bytes()
        words = text.split(b" ")
        for number in range(66):  # each copy has its runs of three words in another order
            runs_of = [b" ".join(words[n : n + 3]) for n in range(number % 3, len(words), 3)]
            order = np.random.default_rng(number).permutation(len(runs_of)).tolist()
            (folder / f"{number:02}.txt").write_bytes(b" ".join(map(runs_of.__getitem__, order)))

    copies = sorted(corpora.cached("shuffled-english", make).iterdir())
    rest = ("--superwords", 8000, "-q", "--out", scratch / "out")
    commands = {f"{n} GB": (*VOCABFRAME, "bpe", *copies[: 33 * n], *rest) for n in (1, 2)}
    print_table(side_by_side(commands, runs), "1 GB")


if __name__ == "__main__":
    main()

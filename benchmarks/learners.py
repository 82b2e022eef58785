"""`unigram`, `wordpiece` and `retrain` beside their peers: time, memory and held-out tokens.

Each line of the held-out text is encoded alone, without its line break and without markers.
"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import corpora
import morphology_corpora
from harness import VOCABFRAME, Measure, measure, side_by_side


@dataclass(frozen=True)
class Comparison:
    command: str
    peer: str
    text: str
    size: int
    model: tuple[str, ...] = ()


def retraining(model: str) -> Comparison:
    return Comparison("retrain", "train_new_from_iterator", "eng", 16_000, (model,))


COMPARISONS = {
    "unigram": Comparison("unigram", "sentencepiece", "eng", 32_000),
    "czech": Comparison("unigram", "sentencepiece", "ces", 16_000),
    "japanese": Comparison("unigram", "sentencepiece", "jpn", 8_000),
    "code": Comparison("unigram", "sentencepiece", "code", 16_000),
    "wordpiece": Comparison("wordpiece", "wordpiecetrainer", "eng", 32_000),
    "gpt2": retraining("openai-community/gpt2"),
    "bert": retraining("google-bert/bert-base-uncased"),
    "t5": retraining("google-t5/t5-small"),
}


def main() -> None:
    names = [*COMPARISONS, "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.names) - set(names):
        parser.error(f"no comparison is named {', '.join(sorted(unknown))}")
    print("| | | seconds | CPU seconds | peak MB | held-out tokens |\n|---|---|--:|--:|--:|--:|")
    for name in args.names or names:
        with tempfile.TemporaryDirectory() as scratch:
            if name == "memory":
                ten_copies(Path(scratch))
            else:
                compare(name, Path(scratch), args.runs, args.no_peers)


def compare(name: str, scratch: Path, runs: int, alone: bool) -> None:
    job = COMPARISONS[name]
    train, held = texts(job.text)
    peers = (sys.executable, Path(__file__).with_name("learners_peers.py"))
    ours = (*VOCABFRAME, job.command, *job.model, train, "--max-size", job.size)
    commands = {"vocabframe": (*ours, "-q", "--out", scratch / "vocabframe")}
    if not alone:
        commands[job.peer] = (*peers, job.peer, train, scratch / job.peer, job.size, *job.model)
    for who, result in side_by_side(commands, runs).items():
        measure((*peers, "count", held, scratch / who))  # elsewhere, to keep this process small
        row(name, who, result, f"{int((scratch / who / 'tokens').read_text()):,}")


def ten_copies(scratch: Path) -> None:
    """The peak of each learner on 2.1 GB."""
    copies = [shutil.copytree(corpora.prose(), scratch / str(copy)) for copy in range(10)]
    for words in (("unigram",), ("wordpiece",), ("retrain", *COMPARISONS["t5"].model)):
        result = measure((*VOCABFRAME, *words, *copies, "--out", scratch / words[0]))
        row("ten copies of the prose", " ".join(words), result, "")


def texts(name: str) -> tuple[Path, Path]:
    """To learn from, and held out."""
    known = name in morphology_corpora.LANGUAGES
    folder = morphology_corpora.texts() if known else morphology_corpora.japanese_and_code()
    return folder / f"{name}.train.txt", folder / f"{name}.held.txt"


def row(name: str, who: str, result: Measure, tokens: str) -> None:
    cells = f"{result.seconds:.1f} | {result.cpu_seconds:.1f} | {result.peak_mb:.0f} | {tokens}"
    print(f"| {name} | {who} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

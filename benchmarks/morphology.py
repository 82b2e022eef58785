"""Harris beside byte-level BPE and SentencePiece Unigram, all at 8,449 entries.

    python benchmarks/morphology.py GOLD [--parts quality time tradeoff compression large]
    python benchmarks/morphology.py --parts compression [--texts FILE...]

GOLD is a folder with eng.test.tsv, ces.test.tsv and hun.test.tsv, and the same with "dev" to tune
on: on each line a word, a tab, and its morphemes with spaces between them. Ours derive from the
SIGMORPHON 2022 shared task on morpheme segmentation (Batsuren et al., CC BY-SA 3.0). They are used
for scoring only.

The exit status is 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from corpora import cached, prose
from harness import VOCABFRAME, Measure, measure, print_table, side_by_side
from morphology_corpora import LANGUAGES, texts
from morphology_peers import LEAST_COMPRESSION

HERE = Path(__file__).parent
LEAST_F1 = {"eng": 0.555, "ces": 0.50, "hun": 0.585}
MOST_TIME = 3  # times BPE's
MOST_MB, MOST_MB_LARGE = 1500, 4000
WEIGHTS = (0, 0.2, 0.5, 1, 3)
BY_LANGUAGE = ("quality", "time", "tradeoff")
PARTS = (*BY_LANGUAGE, "compression", "large")


@dataclass(frozen=True)
class Trial:
    """One language. Each part prints a table and yields the targets that were missed."""

    language: str
    gold: Path
    scratch: Path

    def quality(self) -> Iterator[str]:
        models = {"BPE": self._bpe(), "SentencePiece": self._sentencepiece()[0]}
        models |= {name: self._harris("--method", name) for name in ("classic", "guided")}
        scores = self._print_scores(models)
        if scores["guided"]["F1"] < LEAST_F1[self.language]:
            yield f"F1 of {LEAST_F1[self.language]}"
        if scores["guided"]["of BPE's"] < LEAST_COMPRESSION:
            yield f"{LEAST_COMPRESSION:.0%} of BPE's bytes per token"

    def tradeoff(self) -> Iterator[str]:
        models = {f"--morphology {w}": self._harris("--morphology", w) for w in WEIGHTS}
        self._print_scores({"BPE": self._bpe(), **models})
        yield from ()

    def time(self) -> Iterator[str]:
        harris = [*VOCABFRAME, "harris", self._text("train"), "--out", self.scratch / "timed"]
        results = side_by_side({"BPE": self._peer("bpe", self.scratch / "bpe"), "guided": harris})
        print_table(results | {"SentencePiece (one run, kept)": self._sentencepiece()[1]}, "BPE")
        if results["guided"].seconds > MOST_TIME * results["BPE"].seconds:
            yield f"{MOST_TIME} times BPE's time"
        if results["guided"].peak_mb > MOST_MB:
            yield f"{MOST_MB} MB"

    def _text(self, part: str) -> Path:
        return texts() / f"{self.language}.{part}.txt"

    def _peer(self, name: str, out: Path) -> list[object]:
        return [sys.executable, HERE / "morphology_peers.py", name, self._text("train"), out]

    def _bpe(self) -> Path:
        model = self.scratch / f"{self.language}-bpe.json"
        if not model.exists():
            measure(self._peer("bpe", model))
        return model

    def _sentencepiece(self) -> tuple[Path, Measure]:
        """It takes minutes, so its model and its time are kept."""

        def make(folder: Path) -> None:
            result = measure(self._peer("sentencepiece", folder / "unigram.model"))
            (folder / "time.json").write_text(json.dumps(asdict(result)))

        folder = cached(f"sentencepiece-{self.language}", make)
        return folder / "unigram.model", Measure(**json.loads((folder / "time.json").read_text()))

    def _harris(self, flag: str, value: object) -> Path:
        out = self.scratch / f"{self.language}-{value}"
        measure([*VOCABFRAME, "harris", self._text("train"), flag, value, "--out", out])
        return out / "tokenizer.json"

    def _print_scores(self, models: dict[str, Path]) -> dict[str, dict[str, float]]:
        files = self.gold, self._text("train"), self._text("held")
        scores = {name: _score(model, *files) for name, model in models.items()}
        for row in scores.values():
            row["of BPE's"] = row["bytes per token"] / scores["BPE"]["bytes per token"]
        print("| | " + " | ".join(scores["BPE"]) + " |\n|---|" + "--:|" * len(scores["BPE"]))
        for name, row in scores.items():
            cells = ("-" if value is None else f"{value:.3f}" for value in row.values())
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
        return scores


def compression(files: list[Path]) -> Iterator[str]:
    print("\n## Bytes per token on held-out text\n", flush=True)
    if subprocess.call([sys.executable, HERE / "morphology_compression.py", *files]):
        yield f"{LEAST_COMPRESSION:.0%} of BPE's bytes per token on every kind of text"


def large(scratch: Path) -> Iterator[str]:
    print("\n## The multilingual prose, 212 MB\n")
    result = measure([*VOCABFRAME, "harris", prose(), "--out", scratch / "large"])
    print_table({"guided": result}, "guided")
    if result.peak_mb > MOST_MB_LARGE:
        yield f"{MOST_MB_LARGE} MB on the multilingual prose"


def _score(*files: Path) -> dict[str, float]:
    """Run in a process of its own, since what this one holds would count toward each peak."""
    return json.loads(
        subprocess.check_output([sys.executable, HERE / "morphology_score.py", *files])
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("gold", type=Path, nargs="?", metavar="GOLD")
    usual = [part for part in PARTS if part != "tradeoff"]
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=usual)
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=list(LANGUAGES))
    parser.add_argument("--lists", choices=("test", "dev"), default="test")
    parser.add_argument("--texts", nargs="+", type=Path, default=[], help="more kinds to compress")
    args = parser.parse_args()
    by_language = [part for part in args.parts if part in BY_LANGUAGE]
    names = {code: f"{code}.{args.lists}.tsv" for code in args.languages if by_language}
    for name in names.values():
        if not (args.gold and (args.gold / name).is_file()):
            parser.error(f"give a folder GOLD that has {name}")

    missed: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        for part in by_language:
            for language, name in names.items():
                print(f"\n## {LANGUAGES[language]}: {part}\n", flush=True)
                found = getattr(Trial(language, args.gold / name, Path(scratch)), part)()
                missed += [f"{target} in {LANGUAGES[language]}" for target in found]
        if "compression" in args.parts:
            missed += compression(args.texts)
        if "large" in args.parts:
            missed += large(Path(scratch))
    print("\nMissed: " + "; ".join(missed) if missed else "\nNo target was missed.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Adds 4,000 Czech tokens to a tokenizer, and measures the result.

bpe      SmolLM2 beside bpe-continue (`pip install bpe-continue`), as whole processes. Both load the
         tokenizer, learn and write a tokenizer.json. Only ours also checks the result.
pieces   BERT and XLM-R, beside appending the first new entries of a second vocabulary
tune     a causal model's bits per byte: the original, grown and tuned
"""

import argparse
import json
import subprocess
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
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parts = {"bpe": bpe, "pieces": pieces, "tune": tune}
    parser.add_argument("part", nargs="?", choices=parts, default="bpe")
    parser.add_argument(
        "--texts", type=Path, help="a folder with ces.train.txt, ces.held.txt and eng.held.txt"
    )
    parser.add_argument("--add", type=int, default=4000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--model", default=NAME, help="to tune")
    parser.add_argument("--tokens", type=int, default=100_000, help="to tune on")
    parser.add_argument("--sample", default="50kB", help="of each text that is scored")
    parser.add_argument("--on", nargs="+", default=[], help="further texts to score")
    parser.add_argument("--keep", type=Path, help="a folder for the results")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[args.part](args, args.texts or morphology_corpora.texts(), args.keep or Path(scratch))


def bpe(args: argparse.Namespace, texts: Path, scratch: Path) -> None:
    from huggingface_hub import hf_hub_download

    old = hf_hub_download(NAME, "tokenizer.json")
    train, held = texts / "ces.train.txt", (texts / "ces.held.txt").read_text("utf-8")
    ours, theirs = scratch / "ours", scratch / "theirs.json"
    commands = {
        "vocabframe": (*VOCABFRAME, "grow", old, train, "--add", args.add, "--out", ours),
        "bpe-continue": (sys.executable, "-c", PEER, old, train, args.add, theirs),
    }
    print_table(side_by_side(commands, args.runs), "vocabframe")
    for how, documents in (("line by line", held.splitlines()), ("as one text", [held])):
        before, a, b = (tokens(f, documents) for f in (old, ours / "tokenizer.json", theirs))
        print(f"\nTokens left, {how}: {a / before:.2%}, by bpe-continue {b / before:.2%}")


def pieces(args: argparse.Namespace, texts: Path, scratch: Path) -> None:
    from huggingface_hub import hf_hub_download

    train, ours, usual = texts / "ces.train.txt", scratch / "ours", scratch / "usual.json"
    held = [(texts / f"{name}.held.txt").read_text("utf-8").splitlines() for name in ("ces", "eng")]
    print("| tokens left | Czech, usual | Czech, `grow` | English, usual | English, `grow` |")
    for name in ("google-bert/bert-base-cased", "FacebookAI/xlm-roberta-base"):
        old = hf_hub_download(name, "tokenizer.json")
        cost = measure((*VOCABFRAME, "grow", old, train, "--add", args.add, "--out", ours))
        usual.write_text(appended(old, train, args.add), "utf-8")
        new = (usual, ours / "tokenizer.json")
        left = [f"{tokens(f, lines) / tokens(old, lines):.1%}" for lines in held for f in new]
        print(f"| {name} | {' | '.join(left)} |   {cost}", flush=True)


def appended(path: str, train: Path, add: int) -> str:
    """A tokenizer.json with the first new entries of a second vocabulary, and their scores."""
    from tokenizers import Tokenizer, models, trainers

    second = Tokenizer.from_file(path)
    known, old = second.get_vocab(), json.loads(second.to_str())
    vocab, options = old["model"]["vocab"], {"vocab_size": 4 * add, "show_progress": False}
    if isinstance(vocab, dict):
        second.model = models.WordPiece()
        second.train([str(train)], trainers.WordPieceTrainer(**options))
        learned = json.loads(second.to_str())["model"]["vocab"]
        new = [text for text in sorted(learned, key=learned.get) if text not in known]
        vocab |= {text: id for id, text in enumerate(new[:add], len(vocab))}
    else:
        second.model = models.Unigram()
        second.train([str(train)], trainers.UnigramTrainer(**options))
        learned = json.loads(second.to_str())["model"]["vocab"]
        vocab += [piece for piece in learned if piece[0] not in known][:add]
    return json.dumps(old)


def tune(args: argparse.Namespace, texts: Path, scratch: Path) -> None:
    train, grown, tuned = texts / "ces.train.txt", scratch / "grown", scratch / "tuned"
    held = texts / "ces.held.txt", texts / "eng.held.txt", *args.on
    measure((*VOCABFRAME, "grow", args.model, train, "--add", args.add, "--out", grown))
    cost = measure((*VOCABFRAME, "tune", grown, train, "--tokens", args.tokens, "--out", tuned))
    print("tune:", cost, flush=True)
    score = ("score", args.model, grown, tuned, "--sample", args.sample, "--on", *held)
    subprocess.run([*VOCABFRAME, *score], check=True)


def tokens(path: object, documents: list[str]) -> int:
    from tokenizers import Tokenizer

    return sum(
        map(
            len,
            Tokenizer.from_file(str(path)).encode_batch_fast(documents, add_special_tokens=False),
        )
    )


if __name__ == "__main__":
    main()

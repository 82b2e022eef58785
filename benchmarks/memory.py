"""The peak of each command under --memory-limit, on text that is hard to hold to it."""

import json
import random
import tempfile
from pathlib import Path

import corpora
from harness import VOCABFRAME, measure
from scale import made, make_many_types

LIMIT = 750  # MB
GPT2 = "openai-community/gpt2"


def make_unspaced(folder: Path) -> None:
    draw = random.Random(0)
    chinese = (corpora.prose() / "fortunes-zh.txt").read_text("utf-8")
    han = [character for character in chinese if "一" <= character <= "鿿"]
    lines = ("".join(draw.choices(han, k=40)) + "。\n" for _ in range(40_000))
    rows = [{"id": n, "tags": [f"t{draw.randrange(9999)}"]} for n in range(170_000)]
    (folder / "lines.txt").write_text("".join(lines), "utf-8")
    (folder / "minified.txt").write_text(json.dumps(rows, separators=(",", ":")))
    (folder / "unbroken.txt").write_text("".join(draw.choices(han, k=16_000_000)), "utf-8")
    (folder / "spaces.txt").write_text(" " * 50_000_000)


def main() -> None:
    hard, types = made(make_unspaced), made(make_many_types)
    with tempfile.TemporaryDirectory() as scratch:
        trim = ("trim", GPT2, "--no-model", "--out", f"{scratch}/trim")
        build = ("build", "--out", f"{scratch}/build")
        jobs = {
            "audit, 5 MB of Chinese lines": ("audit", GPT2, hard / "lines.txt"),
            "audit, 5 MB of minified JSON": ("audit", GPT2, hard / "minified.txt"),
            "trim, the Chinese lines": (*trim, hard / "lines.txt"),
            "trim, the minified JSON": (*trim, hard / "minified.txt"),
            "build, 48 MB of unbroken Chinese": (*build, hard / "unbroken.txt"),
            "build, 50 MB of spaces": (*build, hard / "spaces.txt"),
            "build --max-size 3000000 of 30 million": (*build, types, "--max-size", 3_000_000),
            "verify of that": ("verify", f"{scratch}/build"),
        }
        print(f"| under {LIMIT}MB | seconds | peak MB | peak / limit |\n|---|--:|--:|--:|")
        for name, words in jobs.items():
            found = measure((*VOCABFRAME, *words, "--memory-limit", f"{LIMIT}MB"))
            cells = f"{found.seconds:.1f} | {found.peak_mb:.0f} | {found.peak_mb / LIMIT:.2f}"
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

"""`encode --out` on the prose as JSON Lines, beside the fastest encoder of each tokenizer.

python benchmarks/encode.py [RUNS] [gpt2] [bpe] [bert] [xlm-r] [memory]

The IDs must be equal. tokenizers 1.0 is installed into an environment of its own.
"""

import filecmp
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import corpora
from harness import VOCABFRAME, measure, print_table, side_by_side

HUB = {
    "gpt2": "openai-community/gpt2",
    "bert": "google-bert/bert-base-cased",
    "xlm-r": "FacebookAI/xlm-roberta-base",
}


def documents() -> Path:
    """The prose, 60 lines to a document."""
    prose = corpora.prose()

    def make(folder: Path) -> None:
        with (folder / "prose.jsonl").open("w", encoding="utf-8") as out:
            for path in sorted(prose.iterdir()):
                with path.open(encoding="utf-8", newline="") as file:
                    while text := "".join(itertools.islice(file, 60)):
                        print(json.dumps({"text": text}, ensure_ascii=False), file=out)

    return corpora.cached("documents", make) / "prose.jsonl"


def tokenizer_file(name: str) -> Path:
    def make(folder: Path) -> None:
        if name in HUB:
            from huggingface_hub import hf_hub_download

            hf_hub_download(HUB[name], "tokenizer.json", local_dir=folder)
        else:
            subprocess.run([*VOCABFRAME, "bpe", corpora.prose(), "-q", "--out", folder], check=True)

    return corpora.cached(f"tokenizer-{name}", make) / "tokenizer.json"


def newer_python() -> Path:
    def make(folder: Path) -> None:
        pins = Path(__file__).parent.parent / "requirements/tokenizers-1.txt"
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin/python", "-m", "pip", "install", "-q"]
        subprocess.run([*pip, "numpy", "-r", pins], check=True)

    return corpora.cached("tokenizers-1", make) / "bin/python"


def peer(library: str, tokenizer: str, source: str, out: str, dtype: str) -> None:
    import numpy as np

    if library == "gigatoken":
        import awkward
        import gigatoken

        fast = gigatoken.Tokenizer(tokenizer)
    else:
        import tokenizers

        compiled = tokenizers.Tokenizer.from_file(tokenizer).compile()
    with open(source, encoding="utf-8") as lines, open(out, "wb") as file:
        while texts := [json.loads(line)["text"] for line in itertools.islice(lines, 4000)]:
            if library == "gigatoken":
                ids = awkward.flatten(fast.encode_batch(texts)).to_numpy()
            else:
                rows = compiled.encode_batch(texts, add_special_tokens=False, truncation=None)
                ids = np.concatenate([np.asarray(row.ids, dtype) for row in rows])
            file.write(ids.astype(dtype, copy=False).data)


def ours(name: str, out: Path, *sources: Path) -> list[object]:
    # A peer reads a special token's spelling as that token, and the prose has XLM-R's <s>.
    flags = "--no-bos", "--quiet", *["--allow-special"] * (name == "xlm-r")
    return [*VOCABFRAME, "encode", tokenizer_file(name).parent, *sources, "--out", out, *flags]


def race(name: str, runs: int, scratch: Path) -> None:
    library = "gigatoken" if name == "gpt2" else "tokenizers"
    python = sys.executable if name == "gpt2" else newer_python()
    a, b, dtype = scratch / "ours.bin", scratch / "peer.bin", "<u4" if name == "xlm-r" else "<u2"
    theirs = [python, __file__, "peer", library, tokenizer_file(name), documents(), b, dtype]
    results = side_by_side({"vocabframe": ours(name, a, documents()), library: theirs}, runs)
    print(f"\n{name}: the IDs are {'equal' if filecmp.cmp(a, b, False) else 'NOT EQUAL'}\n")
    print_table(results, "vocabframe")


def memory(scratch: Path) -> None:
    import random

    small, dna = scratch / "small.txt", scratch / "dna.txt"
    small.write_text("a")
    with dna.open("w") as file:
        file.writelines("".join(random.Random(n).choices("ACGT", k=10**5)) for n in range(100))
    cases = {"one letter": [small], "ten copies": [documents()] * 10, "10 MB of DNA": [dna]}
    out = scratch / "ours.bin"
    print("\nGPT-2\n")
    print_table({case: measure(ours("gpt2", out, *cases[case])) for case in cases}, "one letter")


def main(words: list[str]) -> None:
    runs = int(words.pop(0)) if words and words[0].isdigit() else 3
    with tempfile.TemporaryDirectory() as scratch:
        for name in words or ["gpt2", "bpe", "bert", "xlm-r", "memory"]:
            memory(Path(scratch)) if name == "memory" else race(name, runs, Path(scratch))


if __name__ == "__main__":
    peer(*sys.argv[2:]) if sys.argv[1:2] == ["peer"] else main(sys.argv[1:])

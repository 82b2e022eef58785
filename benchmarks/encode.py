"""`encode --out` on the prose as JSON Lines, beside the fastest encoder of each tokenizer.

python benchmarks/encode.py [RUNS] [CASE...]

The cases are those of `RACES`, and `columns`, `splits`, `memory` and `limits`. A peer's IDs must
equal ours. tokenizers 1.0 is installed into an environment of its own.
"""

import filecmp
import itertools
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import corpora
from harness import VOCABFRAME, measure, print_table, release, side_by_side

HUB = {
    "gpt2": "openai-community/gpt2",
    "bert": "google-bert/bert-base-cased",
    "xlm-r": "FacebookAI/xlm-roberta-base",
}
# A tokenizer and its peer.
RACES = {
    "gpt2": ("gpt2", "gigatoken"),
    "bpe": ("bpe", "gigatoken"),
    "qwen": ("qwen", "gigatoken"),
    "chinese": ("qwen", "gigatoken"),
    "deepseek": ("deepseek", "gigatoken"),
    "bert": ("bert", "nanotoken"),
    "xlm-r": ("xlm-r", "tokenizers"),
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


def chinese() -> Path:
    """60 MB of Chinese alone, in which clauses seldom repeat.

    The prose has only 1 MB, so runs of 2 to 6 characters are drawn from that and joined.
    """

    def make(folder: Path) -> None:
        import random

        text = (corpora.prose() / "fortunes-zh.txt").read_text("utf-8")
        text, draw = "".join(re.findall("[一-鿿，。、；：？！]", text)), random.Random(0)
        with (folder / "chinese.jsonl").open("w", encoding="utf-8") as out:
            for _ in range(20_000):
                starts = draw.choices(range(len(text)), k=250)
                runs = [text[start : start + 2 + at % 5] for at, start in enumerate(starts)]
                print(json.dumps({"text": "".join(runs)}, ensure_ascii=False), file=out)

    return corpora.cached("chinese", make) / "chinese.jsonl"


def many_words() -> Path:
    """1.9 million distinct words of the prose, each once."""

    def make(folder: Path) -> None:
        texts = (path.read_text("utf-8") for path in sorted(corpora.prose().iterdir()))
        words = list(dict.fromkeys(word for text in texts for word in text.split()))[:1_900_000]
        lines = (" ".join(words[at : at + 12]) + "\n" for at in range(0, len(words), 12))
        (folder / "words.txt").write_text("".join(lines), "utf-8")

    return corpora.cached("many-words", make) / "words.txt"


def like_qwen(folder: Path) -> None:
    """151,000 entries learned from the prose, with Qwen3's NFC, split and kinds of added tokens."""
    from tokenizers import AddedToken, Regex, Tokenizer, normalizers, pre_tokenizers

    import vocabframe as vf

    vf.bpe(corpora.prose(), max_size=151_000, split="gpt4", digits=1, out=folder / "learned")
    tokenizer = Tokenizer.from_file(str(folder / "learned/tokenizer.json"))
    split = json.loads(tokenizer.to_str())["pre_tokenizer"]["pretokenizers"][0]
    pattern = Regex(split["pattern"]["Regex"].replace("{1,1}", ""))
    tokenizer.pre_tokenizer[0] = pre_tokenizers.Split(pattern, "isolated")
    tokenizer.normalizer = normalizers.NFC()
    names = "<think>", "</think>", "<tool_call>", "</tool_call>"
    tokenizer.add_tokens([AddedToken(name, normalized=False) for name in names])
    tokenizer.save(str(folder / "tokenizer.json"))


def like_deepseek(folder: Path) -> None:
    """The same entries, with DeepSeek V3's three patterns."""
    from vocabframe.tokenizer import pretokens, steps

    document = json.loads(tokenizer_file("qwen").read_text("utf-8")) | {"normalizer": None}
    rules = r"\p{N}{1,3}", pretokens.HAN_AND_KANA, pretokens.DEEPSEEK.replace(r"\r\n", "\r\n")
    document["pre_tokenizer"]["pretokenizers"][:1] = map(steps.split, rules)
    (folder / "tokenizer.json").write_text(json.dumps(document, ensure_ascii=False), "utf-8")


def tokenizer_file(name: str) -> Path:
    def make(folder: Path) -> None:
        if name in HUB:
            from huggingface_hub import hf_hub_download

            hf_hub_download(HUB[name], "tokenizer.json", local_dir=folder)
        elif name == "bpe":
            learn = "bpe", corpora.prose(), "-q", "--private", "none"
            subprocess.run([*VOCABFRAME, *learn, "--out", folder], check=True)
        else:
            (like_qwen if name == "qwen" else like_deepseek)(folder)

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
    elif library == "nanotoken":
        import nanotoken

        fast = nanotoken.Tokenizer(tokenizer)
    else:
        import tokenizers

        compiled = tokenizers.Tokenizer.from_file(tokenizer).compile()
    with open(source, encoding="utf-8") as lines, open(out, "wb") as file:
        while texts := [json.loads(line)["text"] for line in itertools.islice(lines, 4000)]:
            if library == "gigatoken":
                ids = awkward.flatten(fast.encode_batch(texts)).to_numpy()
            elif library == "nanotoken":
                ids = np.asarray(fast.encode_batch(texts, add_special_tokens=False).ids)
            else:
                rows = compiled.encode_batch(texts, add_special_tokens=False, truncation=None)
                ids = np.concatenate([np.asarray(row.ids, dtype) for row in rows])
            file.write(ids.astype(dtype, copy=False).data)


def by_expression(tokenizer: str, source: str, out: str) -> None:
    import polars as pl

    import vocabframe as vf

    ids = vf.Tokenizer(tokenizer).encode_column(pl.col("text"), allow_special=True)
    pl.scan_parquet(source).select(input_ids=ids).sink_parquet(out)


def ours(name: str, out: Path, *sources: Path) -> list[object]:
    # A peer adds no marks, and reads a special token's spelling as that token.
    flags = "--no-bos", "--no-eos", "--allow-special", "--quiet"
    return [*VOCABFRAME, "encode", tokenizer_file(name).parent, *sources, "--out", out, *flags]


def race(case: str, runs: int, scratch: Path) -> None:
    (name, library), source = RACES[case], chinese() if case == "chinese" else documents()
    python = newer_python() if library == "tokenizers" else sys.executable
    a, b = scratch / "ours.bin", scratch / "peer.bin"
    dtype = "<u2" if name in ("gpt2", "bpe", "bert") else "<u4"
    theirs = [python, __file__, "peer", library, tokenizer_file(name), source, b, dtype]
    results = side_by_side({"vocabframe": ours(name, a, source), library: theirs}, runs)
    print(f"\n{case}: the IDs are {'equal' if filecmp.cmp(a, b, False) else 'NOT EQUAL'}\n")
    print_table(results, "vocabframe")


def columns(runs: int, scratch: Path) -> None:
    def make(folder: Path) -> None:
        import polars as pl

        pl.scan_ndjson(documents()).sink_parquet(folder / "prose.parquet", row_group_size=10_000)

    table = corpora.cached("documents-table", make) / "prose.parquet"
    query = [sys.executable, __file__, "expression", tokenizer_file("gpt2"), table]
    commands = {
        "encode --out t.parquet": ours("gpt2", scratch / "command.parquet", table),
        "encode --out t.bin": ours("gpt2", scratch / "command.bin", table),
        "encode_column in a streaming query": [*query, scratch / "query.parquet"],
    }
    print("\nGPT-2, on the prose as Parquet\n")
    print_table(side_by_side(commands, runs), "encode --out t.parquet")


def splits(runs: int, scratch: Path) -> None:
    """The last release counted with gigatoken here."""
    trim = "trim", tokenizer_file("deepseek"), documents(), "--verify-size", "100kB", "--quiet"
    commands = {
        "vocabframe": [*VOCABFRAME, *trim, "--out", scratch / "new"],
        "the last release": [*release(), *trim, "--out", scratch / "old"],
    }
    print("\ntrim, with DeepSeek's split\n")
    print_table(side_by_side(commands, runs), "the last release")


def limits(scratch: Path) -> None:
    """Each job from a limit of 400 MB, and where that is refused with the limit that it names."""
    print(
        "\n| on 1.9 million distinct words | limit MB | peak MB | peak / limit |\n|---|--:|--:|--:|"
    )
    for verb, name in itertools.product(("encode", "audit", "trim"), ("qwen", "xlm-r")):
        out = ["--out", scratch / f"{verb}-{name}"] if verb != "audit" else []
        out += ["--allow-special"] * (verb == "encode")
        command = [*VOCABFRAME, verb, tokenizer_file(name), many_words(), *out, "--memory-limit"]
        tried = subprocess.run([*map(str, command), "400MB"], capture_output=True, text=True)
        named = re.search(r"--memory-limit (\d+)MB or more", tried.stderr)
        limit = int(named[1]) if named else 400
        peak = measure([*command, f"{limit}MB"]).peak_mb
        print(f"| {verb}, {name} | {limit} | {peak:.0f} | {peak / limit:.2f} |", flush=True)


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
    for case in words or [*RACES, "columns", "splits", "memory", "limits"]:
        with tempfile.TemporaryDirectory() as scratch:
            if case in RACES:
                race(case, runs, Path(scratch))
            elif case in ("columns", "splits"):
                (columns if case == "columns" else splits)(runs, Path(scratch))
            else:
                {"memory": memory, "limits": limits}[case](Path(scratch))


if __name__ == "__main__":
    child = {"peer": peer, "expression": by_expression}.get("".join(sys.argv[1:2]))
    child(*sys.argv[2:]) if child else main(sys.argv[1:])

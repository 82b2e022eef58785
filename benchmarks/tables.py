"""Parquet token files of the prose, beside `datasets.map`; many shards and parts; Ray's driver.

python benchmarks/tables.py [RUNS] [datasets] [memory] [many] [driver]
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import corpora
from encode import documents, tokenizer_file
from harness import VOCABFRAME, measure, print_table, side_by_side


def table() -> Path:
    """The prose, 60 lines to a row."""

    def make(folder: Path) -> None:
        import polars as pl

        pl.scan_ndjson(documents()).sink_parquet(folder / "prose.parquet", row_group_size=4096)

    return corpora.cached("documents-parquet", make) / "prose.parquet"


def copies(scratch: Path, number: int) -> Path:
    (folder := scratch / f"copies{number}").mkdir(exist_ok=True)
    for at in range(number):
        if not (copy := folder / f"{at}.parquet").exists():
            shutil.copy(table(), copy)
    return folder


def small_files(scratch: Path, number: int) -> Path:
    (folder := scratch / f"files{number}").mkdir()
    for at in range(number):
        (folder / f"{at}.jsonl").write_text(json.dumps({"text": f"row {at}", "at": at}))
    return folder


def peer(tokenizer: str, source: str, out: str) -> None:
    import datasets
    import tokenizers

    datasets.disable_progress_bars()
    encode = tokenizers.Tokenizer.from_file(tokenizer).encode_batch_fast
    with tempfile.TemporaryDirectory() as cache:
        datasets.Dataset.from_parquet(source, cache_dir=cache).map(
            lambda batch: {"input_ids": [each.ids for each in encode(batch["text"])]},
            batched=True,
            remove_columns="text",
        ).to_parquet(out)


def ours(source: Path, out: object, *flags: object) -> list[object]:
    return [*VOCABFRAME, "encode", tokenizer_file("gpt2"), source, "-q", "--out", out, *flags]


def race(runs: int, scratch: Path) -> None:
    a, b = scratch / "ours.parquet", scratch / "peer.parquet"
    commands = {
        "Parquet": ours(table(), a),
        "flat": ours(table(), scratch / "t.bin"),
        "datasets.map": [sys.executable, __file__, "peer", tokenizer_file("gpt2"), table(), b],
    }
    print_table(side_by_side(commands, runs), "Parquet")
    subprocess.run([sys.executable, __file__, "equal", a, b], check=True)


def equal(*files: str) -> None:
    import polars as pl

    a, b = (pl.read_parquet(file)["input_ids"].cast(pl.List(pl.UInt32)) for file in files)
    print(f"\nThe IDs are {'equal' if a.equals(b) else 'NOT EQUAL'}.\n")


def memory(_: int, scratch: Path) -> None:
    commands = {
        "one copy": ours(table(), scratch / "t.parquet"),
        "ten, to one file": ours(copies(scratch, 10), scratch / "t.parquet"),
        "ten, to parts": ours(copies(scratch, 10), f"{scratch}/parts/"),
    }
    commands["the same again"] = commands["ten, to parts"]
    print_table(side_by_side(commands, 1), "one copy")


def many(_: int, scratch: Path) -> None:
    results = {}
    for number in (1000, 10_000):
        folder = small_files(scratch, number)
        shards = ours(folder, scratch / f"shards{number}/t.bin", "--shard-tokens", 1)
        for name, command in {"shards": shards, "parts": ours(folder, f"{folder}-parts/")}.items():
            results[f"{number:,} {name}"] = measure(command)
            results[f"{number:,} {name}, again"] = measure(command)
    print_table(results, "1,000 shards")


def driver(_: int, scratch: Path) -> None:
    subprocess.run([sys.executable, __file__, "on_ray", scratch], check=True)


def on_ray(scratch: str) -> None:
    """The CPU time of this process alone, which is Ray's driver."""
    import vocabframe as vf
    from vocabframe.engine.cluster import connected

    sources = {f"{n} x the prose": copies(Path(scratch), n) for n in (1, 4)}
    sources |= {f"{n} small files": small_files(Path(scratch), n) for n in (50, 250)}
    print("| source | out | seconds | the driver's CPU seconds |\n|---|---|--:|--:|")
    with connected("local"):
        vf.encode(tokenizer_file("gpt2"), __file__, out=f"{scratch}/warm/", ray="local")
        for name, source in sources.items():
            for out in ("parts/", "t.bin"):
                start, used = time.perf_counter(), time.process_time()
                vf.encode(tokenizer_file("gpt2"), source, out=f"{source}-{out}", ray="local")
                seconds, used = time.perf_counter() - start, time.process_time() - used
                print(f"| {name} | {out} | {seconds:.1f} | {used:.2f} |", flush=True)


def main(words: list[str]) -> None:
    runs = int(words.pop(0)) if words and words[0].isdigit() else 1
    cases = {"datasets": race, "memory": memory, "many": many, "driver": driver}
    for name in words or cases:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name](runs, Path(scratch))


if __name__ == "__main__":
    helper = {"peer": peer, "equal": equal, "on_ray": on_ray}.get("".join(sys.argv[1:2]))
    helper(*sys.argv[2:]) if helper else main(sys.argv[1:])

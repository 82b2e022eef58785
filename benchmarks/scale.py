"""How `vocabframe build` grows with formats, files, bytes and types."""

import argparse
import filecmp
import gzip
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import corpora
from harness import RELEASE, VOCABFRAME, print_table, release, side_by_side

MANY_TYPES = 30_000_000
BESIDE = ("release", "wordlevel", "one-core")


def documents(path: Path) -> Iterator[str]:
    """A file as documents of about 2 kB, cut at line ends."""
    with path.open(encoding="utf-8", newline="") as file:
        while lines := file.readlines(2000):
            yield "".join(lines)


def make_jsonl(folder: Path) -> None:
    for path in corpora.prose().iterdir():
        with (folder / f"{path.stem}.jsonl").open("w", encoding="utf-8") as out:
            for number, text in enumerate(documents(path)):
                print(json.dumps({"id": number, "text": text}, ensure_ascii=False), file=out)


def make_gzipped(folder: Path) -> None:
    for path in made(make_jsonl).iterdir():
        (folder / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 6))


def make_parquet(folder: Path) -> None:
    import polars as pl

    for path in corpora.prose().iterdir():
        frame = pl.DataFrame({"text": list(documents(path))}).with_row_index("id")
        frame.write_parquet(folder / f"{path.stem}.parquet")


def make_copies(folder: Path) -> None:
    for copy in range(10):
        (folder / str(copy)).symlink_to(corpora.prose())


def make_one_line(folder: Path) -> None:
    with (folder / "line.txt").open("wb") as out:
        for path in sorted(corpora.prose().iterdir()) * 5:
            out.write(path.read_bytes().translate(bytes.maketrans(b"\r\n", b"  ")))


def make_many_types(folder: Path) -> None:
    """Distinct words of ten letters in no order, every seventh of them twice."""
    import numpy as np

    with (folder / "types.txt").open("wb") as out:
        for start in range(0, MANY_TYPES, 10**6):
            numbers = np.arange(start, start + 10**6)
            scrambled = np.append(numbers, numbers[::7]) * 100_000_000_003 % 26**10
            letters = (scrambled[:, None] // 26 ** np.arange(11) % 26 + ord("a")).astype(np.uint8)
            letters[:, -1] = ord(" ")
            out.write(letters.tobytes())


def make_kernel_list(folder: Path) -> None:
    """The kernel's files that are UTF-8, since the peer stops at any other."""
    with (folder / "files.txt").open("w") as out:
        for path in sorted(path for path in corpora.linux().rglob("*") if path.is_file()):
            with suppress(UnicodeDecodeError):
                path.read_bytes().decode()
                print(path, file=out)


def made(make: Callable[[Path], None]) -> Path:
    return corpora.cached(make.__name__.removeprefix("make_"), make)


def main() -> None:
    parts: dict[str, Callable[[], tuple[object, ...]]] = {
        "jsonl": lambda: (made(make_jsonl),),
        "gzipped": lambda: (made(make_gzipped),),
        "parquet": lambda: (made(make_parquet),),
        "recut": lambda: ("--counts", f"{scratch}/prose/counts.parquet"),
        "merge": lambda: ("--counts", *(f"{scratch}/prose/counts.parquet",) * 2),
        "documents": lambda: (made(make_jsonl), "--documents"),
        "ray": lambda: (corpora.prose(), "--ray", "local"),
        "kernel": lambda: (corpora.linux(), "--format", "text", "--on-error", "skip"),
        "ten-copies": lambda: (made(make_copies),),
        "one-line": lambda: (made(make_one_line),),
        "many-types": lambda: (made(make_many_types), "--memory-limit", "1GB"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--parts", nargs="*", default=list(parts), choices=list(parts))
    parser.add_argument("--beside", nargs="*", default=BESIDE, choices=BESIDE)
    args = parser.parse_args()
    peers = (sys.executable, Path(__file__).with_name("peers.py"))
    with tempfile.TemporaryDirectory() as scratch:
        commands: dict[str, tuple[object, ...]] = {}
        chosen = {"prose": (corpora.prose(),)} | {name: parts[name]() for name in args.parts}
        for name, words in chosen.items():
            commands[name] = (*VOCABFRAME, "build", *words, "--out", f"{scratch}/{name}")
            if "release" in args.beside and name in ("kernel", "ten-copies", "many-types"):
                out = f"{scratch}/{name}-{RELEASE}"
                commands[f"{name}, {RELEASE}"] = (*release(), "build", *words, "--out", out)
            if "one-core" in args.beside and name in ("prose", "ten-copies"):
                commands[f"{name}, one core"] = ("taskset", "-c", 0, *commands[name])
        if "wordlevel" in args.beside and "ten-copies" in chosen:
            files = sorted(corpora.prose().iterdir()) * 10
            commands["ten-copies, WordLevelTrainer"] = (*peers, "wordlevel", "-", *files)
        if "wordlevel" in args.beside and "kernel" in chosen:
            listed = f"@{made(make_kernel_list) / 'files.txt'}"
            commands["kernel, WordLevelTrainer"] = (*peers, "wordlevel", "-", listed)
        if "gzipped" in chosen:
            commands["gzip -t"] = ("gzip", "-t", *made(make_gzipped).iterdir())
        print_table(side_by_side(commands, args.runs), "prose")
        for earlier in Path(scratch).glob(f"*-{RELEASE}"):
            ours = Path(str(earlier).removesuffix(f"-{RELEASE}"))
            others = filecmp.cmpfiles(earlier, ours, os.listdir(earlier), shallow=False)[1:]
            print(f"{ours.name}: files that differ from {RELEASE}'s: {others[0] + others[1]}")


if __name__ == "__main__":
    main()

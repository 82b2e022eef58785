"""Real text for the benchmarks, from Debian 12's packages. Needs `apt-get update` to have run."""

import gzip
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

DATA = Path(os.environ.get("VOCABFRAME_DATA", Path.home() / ".cache" / "vocabframe"))

_DICTIONARY = "usr/share/dictd/*.dict.dz"
_FORTUNES = "usr/share/games/fortunes/**/*"
_PROSE = (
    ("gcide", "dict-gcide", _DICTIONARY, "latin-1"),
    ("wordnet", "dict-wn", _DICTIONARY, "utf-8"),
    ("deu-eng", "dict-freedict-deu-eng", _DICTIONARY, "utf-8"),
    ("edict", "edict", "usr/share/edict/edict", "euc-jp"),
    ("fortunes-de", "fortunes-de", _FORTUNES, "utf-8"),
    ("fortunes-ru", "fortunes-ru", _FORTUNES, "utf-8"),
    ("fortunes-zh", "fortunes-zh", _FORTUNES, "utf-8"),
    ("python-doc", "python3.11-doc", "usr/share/doc/python3.11/html/_sources/**/*.txt", "utf-8"),
)


@contextmanager
def package(name: str) -> Iterator[Path]:
    """The unpacked files of a Debian package, for the length of the block."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["apt-get", "-qq", "download", name], cwd=scratch, check=True)
        (archive,) = Path(scratch).iterdir()
        subprocess.run(["dpkg-deb", "--extract", archive, "files"], cwd=scratch, check=True)
        yield Path(scratch, "files")


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """A folder under DATA that `make` fills once."""
    folder = DATA / name
    if not folder.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=DATA))
        # In another process, since what this one takes would show in every measured peak.
        maker = multiprocessing.get_context("fork").Process(target=make, args=(unfinished,))
        maker.start()
        maker.join()
        if maker.exitcode:
            sys.exit(f"failed to make {folder}")
        unfinished.rename(folder)
    return folder


def prose() -> Path:
    """212 MB of English, German, Japanese, Russian and Chinese in eight files."""

    def make(folder: Path) -> None:
        for name, source, pattern, encoding in _PROSE:
            with package(source) as root, (folder / f"{name}.txt").open("wb") as out:
                files = [p for p in root.glob(pattern) if p.is_file() and not p.is_symlink()]
                for path in sorted(p for p in files if p.suffix != ".dat"):
                    with (gzip.open if path.suffix == ".dz" else open)(path, "rb") as file:
                        out.write(file.read().decode(encoding, "replace").encode())

    return cached("prose", make)


def linux() -> Path:
    """The kernel's source: 1.3 GB in some 80,000 files."""

    def make(folder: Path) -> None:
        with package("linux-source-6.1") as root:
            (archive,) = root.glob("usr/src/*.tar.xz")
            subprocess.run(["tar", "xf", archive, "--strip-components=1"], cwd=folder, check=True)

    return cached("linux", make)

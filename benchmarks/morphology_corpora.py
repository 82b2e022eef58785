"""English, Czech and Hungarian text from Debian 12's packages, one paragraph a line."""

import gzip
import hashlib
import html
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from corpora import cached, package

LANGUAGES = {"eng": "English", "ces": "Czech", "hun": "Hungarian"}
_SHORTEST = 20  # bytes in a paragraph
_HELD_OUT = 13  # of 256
_SIZES = {"train": 30_000_000, "held": 2_000_000}
_BLANK_LINE = r"\n\s*\n"

# The dictionary marks syllables and derivations, which would give the answers away. In order:
_DICTIONARY_MARKUP = (
    (r"\\[^\\]{0,200}\\", ""),  # headwords in syllables
    *[(r"\[[^\[\]]*\]", "\0")] * 3,  # etymologies and accent codes, nested three deep
    (r"\S*\w[*\"`\0]+\w\S*", ""),  # words with a mark left in them
    (r"\([^()]*[\0*\"`?][^()]*\)", ""),  # pronunciations
    (r"[{}\0]", ""),
    (r"\s+(?=[,.;])", ""),
)


def texts() -> Path:
    """A folder with LANGUAGE.train.txt and LANGUAGE.held.txt."""

    def make(folder: Path) -> None:
        english = _gcide(), _wordnet(), _python_manual(), _fortunes("fortunes", ".")
        _write(folder, "eng", itertools.chain(*english))
        _write(folder, "ces", itertools.chain(_fortunes("fortunes-cs", "cs"), _office_help("cs")))
        _write(folder, "hun", _office_help("hu"))

    return cached("morphology", make)


def japanese_and_code() -> Path:
    """A folder like that of `texts`, for jpn and code. The code is Python's tests, line by line."""

    def make(folder: Path) -> None:
        _write(folder, "jpn", _office_help("ja"))
        with package("libpython3.11-testsuite") as root:
            files = (path for path in root.rglob("*.py") if path.is_file())
            _write(folder, "code", (line for path in files for line in _read(path).splitlines()))

    return cached("japanese-and-code", make)


def _write(folder: Path, language: str, paragraphs: Iterable[str]) -> None:
    """Distinct paragraphs, shuffled and divided by their SHA-256."""
    lines = (" ".join(paragraph.split()).encode() for paragraph in paragraphs)
    by_hash = {hashlib.sha256(line).digest(): line for line in lines if len(line) >= _SHORTEST}
    parts = {name: bytearray() for name in _SIZES}
    for digest in sorted(by_hash):
        parts["held" if digest[0] < _HELD_OUT else "train"] += by_hash[digest] + b"\n"
    for name, data in parts.items():
        whole_lines = data[: data.rfind(b"\n", 0, _SIZES[name]) + 1]
        (folder / f"{language}.{name}.txt").write_bytes(whole_lines)


def _read(path: Path) -> str:
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".dz" else data).decode(errors="ignore")


def _gcide() -> Iterator[str]:
    with package("dict-gcide") as root:
        for paragraph in re.split(_BLANK_LINE, _read(root / "usr/share/dictd/gcide.dict.dz")):
            for pattern, replacement in _DICTIONARY_MARKUP:
                paragraph = re.sub(pattern, replacement, paragraph)
            yield paragraph


def _wordnet() -> Iterator[str]:
    """The senses, without their headwords and lists of synonyms."""
    with package("dict-wn") as root:
        for entry in re.split(r"\n(?=\S)", _read(root / "usr/share/dictd/wn.dict.dz")):
            senses = re.sub(r"\[(?:syn|ant):[^\]]*\]", "", entry.partition("\n")[2])
            yield from re.split(r"(?m)^\s+(?:(?:n|v|adj|adv) )?\d+: ", senses)


def _python_manual() -> Iterator[str]:
    with package("python3.11-doc") as root:
        for path in root.rglob("*.rst.txt"):
            paragraphs = re.split(_BLANK_LINE, _read(path))
            prose = (text for text in paragraphs if re.match(r" {0,3}[A-Z][a-z]* ", text))
            yield from (re.sub(r":[a-z:]+:(?=`)|[`*]", "", text) for text in prose)


def _fortunes(name: str, subfolder: str) -> Iterator[str]:
    with package(name) as root:
        for index in (root / "usr/share/games/fortunes" / subfolder).glob("*.dat"):
            if index.stem not in ("ascii-art", "klasik-sk"):  # pictures, and Slovak
                without_overstrikes = re.sub(".\b", "", _read(index.with_suffix("")))
                yield from without_overstrikes.split("\n%\n")


def _office_help(language: str) -> Iterator[str]:
    with package(f"libreoffice-help-{language}") as root:
        for path in root.rglob("*.html"):
            for markup in re.findall(r"(?s)<p [^>]*>(.*?)</p>", _read(path)):
                yield html.unescape(re.sub(r"<[^>]*>", "", markup))


if __name__ == "__main__":
    print(texts())

"""Tries the tokenizer of a GGUF file in llama.cpp before the file is written."""

import os
import re
import shutil
import subprocess
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from vocabframe.errors import ArtifactError, Place, notify
from vocabframe.formats import pieces, sample
from vocabframe.formats.base import Configured
from vocabframe.formats.gguf import reading
from vocabframe.formats.gguf.file import Header, Values
from vocabframe.formats.gguf.reading import LLAMA, PREFIX
from vocabframe.formats.sample import Consumer, Difference
from vocabframe.tokenizer.entries import Json

_TOKEN = re.compile(rb"(?:\A|'\n) {0,5}(\d+) -> '")  # llama-tokenize prints: 262 -> ' the'


def check(source: Configured, own: Values, final: Values) -> Json:
    """Gives the facts of the export. `own` has our keys, and `final` the file's."""
    spec = source.spec
    samples = pieces.sample(spec, spec.added) if PREFIX + "scores" in own else sample.sample(spec)
    # Each run loads the tokenizer, so the samples go as one text, and one tries blanks at the ends.
    texts = ["\n".join(samples).strip(), "  two blanks first and last  "]
    known = list(_known_differences(source, own, final))
    if (program := shutil.which("llama-tokenize")) is None:
        if PREFIX + "scores" in own:  # its pipeline was found by trying, so read it back
            encode = reading.tokenizer_in(Header(final), Path()).spec.encode
            sample.compare(spec, Consumer(LLAMA, encode), sample.without(known, texts))
        for difference in known:
            sample.warn_of_difference(LLAMA, difference.texts)
        notify("unchecked", "the export was not checked, since llama-tokenize is not on the PATH")
    else:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "tokenizer.gguf").write_bytes(reading.alone(final))
            sample.check(spec, _running(program, Path(folder)), texts, known)
    facts = {name: final[PREFIX + name].data for name in ("model", "pre")}
    return {"checked_by": program and LLAMA, **facts}


def _known_differences(source: Configured, own: Values, final: Values) -> Iterator[Difference]:
    spec, theirs = source.spec, reading.matched_whole(Header(final))
    # What we mean llama.cpp to match whole, and in which spelling.
    texts, kinds = own[PREFIX + "tokens"].data, own[PREFIX + "token_type"].data
    meant = {id: (texts[id], False, False) for id, kind in enumerate(kinds) if kind in pieces.WHOLE}
    meant |= {t.id: (texts[t.id], t.lstrip, t.rstrip) for t in spec.added if t.id in meant}
    found = {id: (t.content, t.lstrip, t.rstrip) for id, t in theirs.items() if id < len(texts)}
    ids = {id for id, _ in meant.items() ^ found.items()}
    ids |= {token.id for token in spec.added if token.single_word}
    yield from sample.matched_otherwise(source, LLAMA, ids)
    if spec.byte_level:
        yield from sample.unnormalized(spec)
    elif spec.model_type == "WordPiece":
        yield Difference(reading.MARKED_TEXT, lambda text: "".join(filter(_is_unmarked, text)))
        most = min(spec.model.max_word_length or 0, len(sample.LONG_WORD))
        if most < len(sample.LONG_WORD):
            words = f"words of more than {most} characters, which it does not take for unknown"
            yield Difference(words, lambda text: re.sub(rf"\w{{{most // 2 + 1}}}", r"\g<0> ", text))
    else:
        yield from pieces.blank_ends(spec)
        if spec.pipeline.marks_only_first and spec.added:
            after = "text that follows an added token, before which it puts a space"
            yield Difference(after, sample.removing(token.content for token in spec.added))


def _is_unmarked(character: str) -> bool:
    return unicodedata.category(character)[0] != "M" and not "가" <= character <= "힣"


def _running(program: str, folder: Path) -> Consumer:
    printed: dict[int, str] = {}

    def encode(text: str) -> list[int]:
        (folder / "text").write_bytes(text.encode())
        files = ["-m", str(folder / "tokenizer.gguf"), "-f", str(folder / "text")]
        words = [program, *files, "--no-bos", "--no-escape"]
        done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL)
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines() or ["it says nothing"]
            said = next((line for line in lines if "error" in line.lower()), lines[-1])
            raise ArtifactError(
                f"{Place(program)} fails on this tokenizer: {said.strip()}. Upgrade llama.cpp, "
                "or take it off the PATH to export without the check."
            )
        output = done.stdout.replace(os.linesep.encode(), b"\n").removesuffix(b"'\n")
        parts = _TOKEN.split(output)
        ids = list(map(int, parts[1::2]))
        printed.update(
            zip(ids, (part.decode(errors="replace") for part in parts[2::2]), strict=True)
        )
        return ids

    return Consumer(LLAMA, encode, printed.__getitem__)

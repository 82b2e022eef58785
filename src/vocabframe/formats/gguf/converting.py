"""A whole model from its folder: llama.cpp's converter writes the tensors, and we the tokenizer."""

import subprocess
import sys
from pathlib import Path

from vocabframe.errors import ArtifactError, ConfigError, Flag, Place
from vocabframe.formats.base import Configured, UnfitError, Written
from vocabframe.formats.gguf import launcher
from vocabframe.formats.gguf.checking import check
from vocabframe.formats.gguf.file import read_header, typed
from vocabframe.formats.gguf.model import Base, copy_of, token_difference
from vocabframe.formats.gguf.reading import PREFIX
from vocabframe.formats.gguf.writing import facts_of, tokenizer_values
from vocabframe.formats.pieces import Kind
from vocabframe.show.progress import stage
from vocabframe.tokenizer.entries import Json

_SCRIPT = "convert_hf_to_gguf.py"
_UNNAMED = "unnamed"


def convert(source: Configured, folder: Path, converter: Path, scratch: Path) -> Written:
    script = converter / _SCRIPT if converter.is_dir() else converter
    if script.suffix != ".py" or not script.is_file():
        raise ConfigError(
            f"{Place(script)} is no Python file. Give {Flag('converter')} the {_SCRIPT} in a "
            "clone of llama.cpp."
        )
    own = tokenizer_values(source, _UNNAMED)  # what is unfit is refused before the long conversion
    path = scratch / "converted.gguf"
    _run(script, own[PREFIX + "pre"].data, folder, path)
    header = read_header(path)
    if difference := token_difference(header, source.spec):
        raise UnfitError(f"The converter's file has another tokenizer than {folder}: {difference}.")
    if own[PREFIX + "pre"].data == _UNNAMED:
        pre = header.get(PREFIX + "pre")
        own = tokenizer_values(source, None if pre == _UNNAMED else pre)
    # The converter loses the order of merges where there is no tokenizer.model, and guesses roles.
    values, rows = {**header.values, **own}, len(header.get(PREFIX + "tokens"))
    spare = range(len(source.spec.id_to_token), rows)
    fillers: Json = {"tokens": [f"[PAD{id}]" for id in spare]}
    fillers |= {"token_type": [Kind.UNUSED] * len(spare), "scores": [-1e9] * len(spare)}
    for name, filler in fillers.items():
        if value := own.get(PREFIX + name):
            values[PREFIX + name] = typed(value.data[:rows] + filler)
    if source.spec.byte_level and PREFIX + "eos_token_id" not in values:
        raise UnfitError(
            "This tokenizer has no EOS, so llama.cpp would stop at ID 11. Name an eos_token in "
            "tokenizer_config.json."
        )
    checked_by = check(source, own, values)
    content = copy_of(Base(path, header, rows), values, (), {})
    return Written(content, checked_by, facts=facts_of(values) | {"tensors": len(header.tensors)})


def _run(script: Path, pre: str, folder: Path, out: Path) -> None:
    stage("converting")
    # With -B nothing is written into the user's clone.
    words = [sys.executable, "-B", launcher.__file__, script.resolve(), pre, folder]
    words += ["--outfile", out]
    done = subprocess.run(list(map(str, words)), capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode or not out.is_file():
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["nothing"]
        raise ArtifactError(
            f"{Place(script)} failed on {folder}, and said: {lines[-1].strip()}\nIt needs a model "
            "of a type that it knows, with a row for each token, and PyTorch, transformers and "
            "sentencepiece installed beside vocabframe. Nothing was written."
        )

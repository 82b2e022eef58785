"""A whole model from its folder: llama.cpp's converter writes a base, and we the tokenizer."""

import subprocess
import sys
from pathlib import Path

from vocabframe.errors import ArtifactError, ConfigError, Flag, Place
from vocabframe.formats.base import Configured, UnfitError, Written
from vocabframe.formats.gguf import launcher
from vocabframe.formats.gguf.model import Base, write_model
from vocabframe.formats.gguf.reading import PREFIX
from vocabframe.formats.gguf.writing import tokenizer_values
from vocabframe.show.progress import stage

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
    if source.spec.byte_level and PREFIX + "eos_token_id" not in own:
        raise UnfitError("llama.cpp needs an EOS. Name an eos_token in tokenizer_config.json.")
    stage("converting")
    # With -B nothing is written into the user's clone.
    words = [sys.executable, "-B", launcher.__file__, script.resolve(), own[PREFIX + "pre"].data]
    words += [folder, "--outfile", out := scratch / "converted.gguf"]
    done = subprocess.run(list(map(str, words)), capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode or not out.is_file():
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["nothing"]
        raise ArtifactError(
            f"{Place(script)} failed on {folder}, and said: {lines[-1].strip()}\nIt needs a model "
            "of a type that it knows, with a row for each token, and PyTorch, transformers and "
            "sentencepiece installed beside vocabframe. Nothing was written."
        )
    base = Base.open(out, source.spec)
    if base.header.get(PREFIX + "pre") == _UNNAMED:
        tokenizer_values(source)  # which refuses it
    # The converter loses the order of merges where there is no tokenizer.model, and guesses roles.
    return write_model(source, base, list(source.spec.id_to_token), (), {}, is_edited=True)

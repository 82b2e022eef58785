"""Runs llama.cpp's converter, with a name for the pre-tokenizer that it does not know by its hash.

    python launcher.py convert_hf_to_gguf.py NAME ARGUMENT...

It is a process of its own, since the converter brings its own `gguf` and loads PyTorch.
"""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _naming(by_hash: Callable[..., str], name: str) -> Callable[..., str]:
    def get_vocab_base_pre(*arguments: Any) -> str:
        try:
            return by_hash(*arguments)
        except NotImplementedError:
            return name

    return get_vocab_base_pre


def main(script: str, name: str, *arguments: str) -> None:
    sys.path[0], sys.argv = str(Path(script).parent), [script, *arguments]
    converter = importlib.import_module(Path(script).stem)
    root = getattr(converter, "ModelBase", None) or converter.Model  # as older ones call it
    for kind in (root, *root.__subclasses__()):
        if by_hash := vars(kind).get("get_vocab_base_pre"):
            kind.get_vocab_base_pre = _naming(by_hash, name)
    converter.main()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Runs llama.cpp's converter, with a name for the pre-tokenizer that it does not know by its hash.

    python launcher.py convert_hf_to_gguf.py NAME ARGUMENT...

It is a process of its own, since the converter brings its own `gguf` and loads PyTorch.
"""

import importlib.util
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
    found = importlib.util.spec_from_file_location("convert_hf_to_gguf", script)
    assert found and found.loader
    converter = sys.modules[found.name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(converter)
    root = getattr(converter, "ModelBase", None) or converter.Model  # as older ones call it
    for kind in (root, *root.__subclasses__()):
        if by_hash := vars(kind).get("get_vocab_base_pre"):
            kind.get_vocab_base_pre = _naming(by_hash, name)
    converter.main()


if __name__ == "__main__":
    main(*sys.argv[1:])

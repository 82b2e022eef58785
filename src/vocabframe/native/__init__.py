"""The C kernels, each beside a plain twin that gives the same results more slowly.

NAME.c is compiled on installation, where there is a C compiler, into the module `_NAME`.
"""

import os
from importlib import import_module
from pathlib import Path
from types import ModuleType

SWITCH = "VOCABFRAME_NO_KERNELS"


def kernel(name: str) -> ModuleType | None:
    """The compiled NAME.c, or None if it was not built or the environment asks for the twins."""
    if os.environ.get(SWITCH, "") not in ("", "0"):
        return None
    try:
        return import_module(f"{__name__}._{name}")
    except ModuleNotFoundError:
        return None


def missing() -> list[str]:
    """The names of the kernels whose twins serve in their place."""
    names = sorted(source.stem for source in Path(__file__).parent.glob("*.c"))
    return [name for name in names if kernel(name) is None]

"""`vf.TokenizerSpec`. Loading needs the readers, which are built on the typed model."""

from typing import Self

from vocabframe.formats.formats import load_tokenizer
from vocabframe.settings import StrPath
from vocabframe.tokenizer import spec


class TokenizerSpec(spec.TokenizerSpec):
    """A tokenizer. Make one with `TokenizerSpec.load` or `TokenizerSpec.from_json`."""

    @classmethod
    def load(cls, source: StrPath, revision: str | None = None, pat_str: str | None = None) -> Self:
        """Load a tokenizer of any format from a name on the hub, a folder or a file."""
        loaded = cls.__new__(cls)
        vars(loaded).update(vars(load_tokenizer(source, revision, pat_str)))
        return loaded

"""What the encoder needs of our own code for a pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from vocabframe.native.count import Codes, Mask
from vocabframe.native.encode import Rows


@dataclass(frozen=True)
class Kernel:
    encode: Callable[[pa.Array], Rows]  # for texts without an added token or anything unsure
    encode_words: Callable[[Rows], Rows] | None  # the model alone, on the code points of any words
    unsure: Mask | Codes  # characters, as `Finder` takes them
    unsure_strings: Sequence[str] = ()

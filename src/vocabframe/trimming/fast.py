"""Count byte-level BPE with gigatoken, for as long as it agrees with `tokenizers`."""

import importlib
import threading
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from vocabframe.errors import notify
from vocabframe.hashing import buffers
from vocabframe.trimming.spec import TokenizerSpec

# Of the first batch, 64 kB are checked; of every later one (2 MB), 4 kB.
_WINDOW, _FIRST_WINDOWS, _LATER_WINDOWS = 512, 128, 8


class FastEncoder:
    """gigatoken, if it is installed and takes the tokenizer. Safe to share among threads."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self._spec = spec
        self._usable = spec.model_type == "BPE" and spec.byte_level
        self._encoder: Any = None
        self._has_passed = False
        # One encoder, since its speed comes from its cache of words. It has threads of its own.
        self._lock = threading.RLock()

    def encode(self, texts: pa.Array) -> npt.NDArray[np.uint32] | None:
        """The IDs of all the texts, or None if `tokenizers` has to do the work."""
        data, offsets = buffers(texts)
        if not len(data) or not self._loaded():
            return None
        sample = _windows(texts, _LATER_WINDOWS if self._has_passed else _FIRST_WINDOWS)
        if not self._agrees(sample):
            return None
        self._has_passed = True
        awkward = importlib.import_module("awkward")
        characters = awkward.contents.NumpyArray(data, parameters={"__array__": "char"})
        strings = awkward.contents.ListOffsetArray(
            awkward.index.Index64(offsets), characters, parameters={"__array__": "string"}
        )
        with self._lock:
            rows = self._encoder.encode_batch(awkward.Array(strings))
        ids: npt.NDArray[np.uint32] = awkward.flatten(rows).to_numpy()
        return ids

    def _loaded(self) -> bool:
        spec = self._spec
        with self._lock:
            if self._usable and self._encoder is None:
                try:
                    importlib.import_module("awkward")
                    gigatoken = importlib.import_module("gigatoken")
                    self._encoder = gigatoken.Tokenizer.from_json(spec.text)
                except (ImportError, RuntimeError, ValueError):  # absent, or not its kind
                    self._usable = False
                    return False
                # A sample would miss the rare text that holds an added token.
                added = (spec.id_to_token[token_id] for token_id in sorted(spec.added_ids))
                self._agrees([f"a{token}b  {token}  c" for token in added] or ["a"])
            return self._usable

    def _agrees(self, sample: list[str]) -> bool:
        expected = self._spec.encode_all(sample)
        with self._lock:
            if self._usable and self._encoder.encode_batch_list(sample) != expected:
                self._usable = False
                notify("gigatoken disagrees with tokenizers on a sample, so tokenizers takes over")
            return self._usable


def _windows(texts: pa.Array, number: int) -> list[str]:
    """Evenly spaced stretches of the texts, or all of the texts if they are short."""
    data, _ = buffers(texts)
    if len(data) <= number * _WINDOW:
        return list(texts.to_pylist())
    starts = np.linspace(0, len(data) - _WINDOW, number, dtype=np.int64)
    return [data[start : start + _WINDOW].tobytes().decode(errors="ignore") for start in starts]

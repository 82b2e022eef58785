"""`Tokenizer`: text to IDs and back, in memory."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe.artifacts import Vocabulary
from vocabframe.coding import batching
from vocabframe.coding.batching import Text
from vocabframe.coding.framing import Framing, how_to_name
from vocabframe.coding.opening import AnyTokenizer, open_foreign, open_tokenizer
from vocabframe.coding.text import checked_ids
from vocabframe.errors import ArtifactError, ConfigError
from vocabframe.subword.spec import TokenizerSpec

_PICKLE_VERSION = 2


class Tokenizer:
    """Text to IDs and back, with a vocabulary of ours or a Hugging Face tokenizer.

    With a Harris or BPE vocabulary, `decode_bytes(encode(data)) == data` for any bytes.
    """

    def __init__(self, vocabulary: AnyTokenizer, *, revision: str | None = None) -> None:
        self._opened = open_tokenizer(vocabulary, revision)

    @property
    def vocabulary(self) -> Vocabulary | None:
        """None for a tokenizer that is no result of ours."""
        return self._opened.vocabulary

    @property
    def bos_id(self) -> int | None:
        return next(iter(self._opened.codec.opening), None)

    @property
    def eos_id(self) -> int | None:
        return self._opened.codec.eos_id

    @property
    def pad_id(self) -> int | None:
        return self._opened.codec.pad_id

    def encode(
        self, text: Text, *, bos: bool = True, eos: bool = False, allow_special: bool = False
    ) -> list[int]:
        """BOS, then the IDs of the text. A reserved spelling is text unless `allow_special`."""
        return self.encode_batch([text], bos=bos, eos=eos, allow_special=allow_special)[0]

    def encode_batch(
        self,
        texts: Iterable[Text],
        *,
        bos: bool = True,
        eos: bool = False,
        allow_special: bool = False,
    ) -> list[list[int]]:
        """`encode` for each text, on all cores."""
        framing = Framing.of(self._opened, bos, eos, allow_special)
        return [
            [*framing.opening, *ids[start:end].tolist(), *framing.closing]
            for ids, offsets in batching.encode_all(framing.codec, texts)
            for start, end in itertools.pairwise(offsets.tolist())
        ]

    def encode_padded(
        self,
        texts: Iterable[Text],
        *,
        max_length: int | None = None,
        pad_id: int | None = None,
        bos: bool = True,
        eos: bool = False,
        allow_special: bool = False,
    ) -> dict[str, NDArray[np.int64]]:
        """`input_ids` and `attention_mask`: a row for each text, padded to the longest.

        A row of more than `max_length` loses the end of its text, and keeps its marks.
        """
        pad_id = self.pad_id if pad_id is None else pad_id
        if pad_id is None:
            raise ConfigError(
                f"This tokenizer has no pad token. {how_to_name('pad')} Or pass pad_id: "
                "under the mask any entry will do."
            )
        if type(pad_id) is not int or not 0 <= pad_id < len(self):
            raise ConfigError(f"pad_id is {pad_id!r}. Give an ID from 0 to {len(self) - 1}.")
        framing = Framing.of(self._opened, bos, eos, allow_special)
        return batching.padded(framing, texts, max_length, pad_id)

    def encode_column(
        self, texts: pl.Series, *, bos: bool = True, eos: bool = False, allow_special: bool = False
    ) -> pl.Series:
        """A column of texts to one of `List(UInt32)` with the same name. Nulls stay null."""
        return batching.column(Framing.of(self._opened, bos, eos, allow_special), texts)

    def tokenize(self, text: Text, *, allow_special: bool = False) -> list[str]:
        """The entries that `encode` gives, as the vocabulary spells them, without marks."""
        ids = self.encode(text, bos=False, allow_special=allow_special)
        return [self._opened.codec.texts[id] for id in ids]

    def document_term_matrix(self, texts: Iterable[Text | None]) -> Any:
        """A SciPy CSR matrix of counts, with a row for each text and a column for each ID.

        Marks and unknown tokens are not counted, and a null text is a row of zeros.
        """
        return batching.matrix(self._opened.codec, texts)

    def decode_bytes(self, ids: Iterable[int]) -> bytes:
        """The exact bytes of the IDs, without any BOS."""
        return b"".join(self._opened.codec.decode(checked_ids(ids, len(self))))

    def decode(self, ids: Iterable[int]) -> str:
        """`decode_bytes` as text. Bytes that are no whole character become U+FFFD."""
        return self.decode_bytes(ids).decode(errors="replace")

    def decode_batch(self, batch: Iterable[Iterable[int]]) -> list[str]:
        return [self.decode(ids) for ids in batch]

    def __getstate__(self) -> dict[str, Any]:
        """The roles go along, since the configs that named them may not."""
        codec: Any = self._opened.codec
        return {
            "format_version": _PICKLE_VERSION,
            "source": codec.spec.text if self.vocabulary is None else self.vocabulary,
            "roles": (codec.opening, codec.eos_id, codec.pad_id),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format_version" not in state:  # of release 0.1.0, where only the codec knew a BOS
            self._opened = open_tokenizer(state["_vocabulary"])
            self._opened.codec.opening = state["_codec"].opening
            return
        if state["format_version"] != _PICKLE_VERSION:
            raise ArtifactError(
                "This Tokenizer was pickled by a later release. Upgrade vocabframe."
            )
        if isinstance(source := state["source"], str):
            self._opened = open_foreign(TokenizerSpec.from_json(source), {})
        else:
            self._opened = open_tokenizer(source)
        codec = self._opened.codec
        codec.opening, codec.eos_id, codec.pad_id = state["roles"]

    def __len__(self) -> int:
        return self._opened.codec.size

    def __repr__(self) -> str:
        foreign = f"{len(self):,} entries"
        return f"<Tokenizer of {foreign if self.vocabulary is None else repr(self.vocabulary)}>"

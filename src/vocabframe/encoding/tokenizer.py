"""`Tokenizer`: text to IDs and back, in memory."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from vocabframe import stored
from vocabframe.encoding.columns import encode_all, encoded_column
from vocabframe.encoding.decoding import decoded, one_document
from vocabframe.encoding.framing import Framing, how_to_name
from vocabframe.encoding.opening import AnyTokenizer, Opened, open_tokenizer
from vocabframe.engine.codec import Encoded, matrix
from vocabframe.errors import ConfigError
from vocabframe.result import Vocabulary
from vocabframe.settings.checks import check_choice, check_switch, check_whole, plain
from vocabframe.tokenizer.encoder import joined
from vocabframe.tokenizer.spec import TokenizerSpec

Text = str | bytes | list[str]  # a list is of tokens, for a vocabulary built from records
T = TypeVar("T")


class Tokenizer:
    """Text to IDs and back, with a vocabulary of ours or a Hugging Face tokenizer.

    With a Harris or BPE vocabulary, `decode_bytes(encode(data)) == data` for any bytes.
    """

    def __init__(
        self, vocabulary: AnyTokenizer, *, revision: str | None = None, pat_str: str | None = None
    ) -> None:
        self._opened = open_tokenizer(vocabulary, revision, pat_str)
        self._codec = self._opened.codec

    @property
    def vocabulary(self) -> Vocabulary | None:
        """None for a tokenizer that is no result of ours."""
        return self._opened.vocabulary

    @property
    def bos_id(self) -> int | None:
        return next(iter(self._codec.opening), self._codec.bos_id)

    @property
    def eos_id(self) -> int | None:
        return self._codec.eos_id

    @property
    def pad_id(self) -> int | None:
        return self._codec.pad_id

    def encode(
        self, text: Text, *, bos: bool | None = None, eos: bool = False, allow_special: bool = False
    ) -> list[int]:
        """The IDs, in the tokenizer's own marks. A marker is text unless `allow_special`."""
        return self.encode_batch([text], bos=bos, eos=eos, allow_special=allow_special)[0]

    def encode_batch(
        self,
        texts: Iterable[Text],
        *,
        bos: bool | None = None,
        eos: bool = False,
        allow_special: bool = False,
    ) -> list[list[int]]:
        """`encode` for each text."""
        return _listed(_truncated(Framing.of(self._opened, bos, eos, allow_special), texts, None))

    def __call__(
        self,
        texts: str | Iterable[Text],
        *,
        max_length: int | None = None,
        padding: bool | str = False,
        truncation: bool | None = None,
        add_special_tokens: bool = True,
        pad_id: int | None = None,
        eos: bool = False,
        allow_special: bool = False,
    ) -> dict[str, Any]:
        """`input_ids` and `attention_mask`, as a tokenizer of transformers gives them.

        `max_length` cuts longer rows, unless `truncation` is False.
        """
        if isinstance(padding, bool):
            padding = "longest" if padding else "do_not_pad"
        check_choice("padding", padding, ("longest", "max_length", "do_not_pad"))
        if max_length is None and (truncation or padding == "max_length"):
            raise ConfigError("Pass max_length: this tokenizer does not know its model's.")
        bos = None if check_switch("add_special_tokens", add_special_tokens) else False
        framing = Framing.of(self._opened, bos, eos, allow_special)
        most = None if truncation is False else max_length
        rows = _listed(_truncated(framing, [texts] if isinstance(texts, str) else texts, most))
        masks = [[1] * len(row) for row in rows]
        if padding != "do_not_pad":
            pad_id = self._pad_id(pad_id)
            width = max(map(len, rows), default=0) if padding == "longest" else max_length or 0
            for row, mask in zip(rows, masks, strict=True):
                mask += [0] * (width - len(row))
                row += [pad_id] * (width - len(row))
        found = {"input_ids": rows, "attention_mask": masks}
        return {key: each[0] for key, each in found.items()} if isinstance(texts, str) else found

    def encode_padded(
        self,
        texts: Iterable[Text],
        *,
        max_length: int | None = None,
        pad_id: int | None = None,
        bos: bool | None = None,
        eos: bool = False,
        allow_special: bool = False,
    ) -> dict[str, NDArray[np.int64]]:
        """`input_ids` and `attention_mask`: a row for each text, padded to the longest.

        A row of more than `max_length` loses the end of its text, and keeps its marks.
        """
        pad_id, framing = self._pad_id(pad_id), Framing.of(self._opened, bos, eos, allow_special)
        ids, offsets = joined(_truncated(framing, texts, max_length))
        lengths = np.diff(offsets)
        mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
        rows = np.full(mask.shape, pad_id, np.int64)
        rows[mask] = ids
        return {"input_ids": rows, "attention_mask": mask.astype(np.int64)}

    def _pad_id(self, given: int | None) -> int:
        if (pad_id := self.pad_id if given is None else plain(given)) is None:
            raise ConfigError(
                "This tokenizer has no pad token. "
                f"{how_to_name('pad')} Or pass pad_id: under the mask any entry will do."
            )
        if type(pad_id) is not int or not 0 <= pad_id < len(self):
            raise ConfigError(f"pad_id is {pad_id!r}. Give an ID from 0 to {len(self) - 1}.")
        return pad_id

    def encode_column(
        self, texts: T, *, bos: bool | None = None, eos: bool = False, allow_special: bool = False
    ) -> T:
        """Lists of IDs for a Polars expression, or a column of Polars, pandas or Arrow."""
        framing = Framing.of(self._opened, bos, eos, allow_special)
        return cast(T, encoded_column(framing, texts, counts=False))

    def count_column(
        self, texts: T, *, bos: bool | None = None, eos: bool = False, allow_special: bool = False
    ) -> T:
        """The lengths of `encode_column`'s lists, without holding them. Nulls stay null in both."""
        framing = Framing.of(self._opened, bos, eos, allow_special)
        return cast(T, encoded_column(framing, texts, counts=True))

    def tokenize(self, text: Text, *, allow_special: bool = False) -> list[str]:
        """The entries that `encode` gives, as the vocabulary spells them, without marks."""
        ids = self.encode(text, bos=False, allow_special=allow_special)
        return [self._codec.texts[id] for id in ids]

    def document_term_matrix(self, texts: Iterable[Text | None]) -> Any:
        """A SciPy CSR matrix of counts, with a row for each text and a column for each ID.

        Marks and unknown tokens are not counted, and a null or NaN text is a row of zeros.
        """
        framing = Framing.of(self._opened, False, False, False)
        return matrix(framing.codec, encode_all(framing, texts, nulls=True, terms=True))

    def decode_bytes(self, ids: Iterable[int]) -> bytes:
        """The exact bytes of the IDs, without the tokenizer's own marks around them."""
        return b"".join(decoded(self._codec, [one_document(self._codec, ids)]))

    def decode(self, ids: Iterable[int]) -> str:
        """`decode_bytes` as text. Bytes that are no whole character become U+FFFD."""
        return self.decode_bytes(ids).decode(errors="replace")

    def decode_batch(self, batch: Iterable[Iterable[int]]) -> list[str]:
        return [self.decode(ids) for ids in batch]

    def __reduce__(self) -> tuple[Any, ...]:
        """The roles go along, since the configs that named them may not."""
        source = self._opened.spec.text if self.vocabulary is None else self.vocabulary
        roles = {r: getattr(self._codec, r) for r in ("opening", "bos_id", "eos_id", "pad_id")}
        return stored.pickled(type(self), source=source, roles=roles)

    def __setstate__(self, state: stored.State) -> None:
        state = stored.current("Tokenizer", state)
        if isinstance(source := state["source"], str):
            self._opened = Opened(TokenizerSpec.from_json(source).with_markers_as_text(), {})
        else:
            self._opened = open_tokenizer(source)
        self._codec = self._opened.codec
        vars(self._codec).update(state["roles"])

    def __len__(self) -> int:
        return self._codec.size

    def __repr__(self) -> str:
        foreign = f"{len(self):,} entries"
        return f"<Tokenizer of {foreign if self.vocabulary is None else repr(self.vocabulary)}>"


def _truncated(framing: Framing, texts: Iterable[Text], most: int | None) -> Iterator[Encoded]:
    """With their marks. A text of more than `most` IDs loses its end, and keeps its marks."""
    if most is not None:
        most = check_whole("max_length", most, max(len(framing.opening + framing.closing), 1))
    for ids, offsets in map(framing.marked, encode_all(framing, texts)):
        if most is not None:
            lengths, closing = np.diff(offsets), framing.closing
            places = np.arange(len(ids)) - offsets[:-1].repeat(lengths)
            ids, offsets = ids[places < most], np.append(0, lengths.clip(max=most).cumsum())
            ids[offsets[1:][lengths > most, None] + np.arange(-len(closing), 0)] = closing
        yield ids, offsets


def _listed(parts: Iterable[Encoded]) -> list[list[int]]:
    return [ids[a:b].tolist() for ids, offsets in parts for a, b in pairwise(offsets.tolist())]

"""`Tokenizer`, `encode` and `decode`."""

from collections.abc import Iterable
from typing import Any, Unpack, overload

from vocabframe.artifacts import Vocabulary
from vocabframe.coding.flat import write_tokens
from vocabframe.coding.text import as_bytes, checked_ids, encode_bytes
from vocabframe.config import CorpusOptions, StrPath, given
from vocabframe.corpus import CorpusSource
from vocabframe.errors import ConfigError
from vocabframe.forks import refuse_if_stranded
from vocabframe.methods import as_vocabulary, method_of
from vocabframe.validation import check_known, check_switch

_COUNTING_ONLY = ("memory_limit", "work_dir", "ray", "count_field")


class Tokenizer:
    """Text to IDs and back, with a vocabulary or the folder that holds one.

    With a Harris vocabulary, `decode_bytes(encode(data)) == data` for any bytes.
    """

    def __init__(self, vocabulary: Vocabulary | StrPath) -> None:
        self._vocabulary = as_vocabulary(vocabulary)
        self._codec = method_of(self._vocabulary).codec()

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def bos_id(self) -> int | None:
        """None only for a trimmed tokenizer that has no BOS."""
        return next(iter(self._codec.opening), None)

    def encode(self, text: str | bytes, *, bos: bool = True) -> list[int]:
        """BOS, then the IDs of the text. BOS's own spelling in the text is just text."""
        return self.encode_batch([text], bos=bos)[0]

    def encode_batch(self, texts: Iterable[str | bytes], *, bos: bool = True) -> list[list[int]]:
        """`encode` for each text, on all cores."""
        check_switch("bos", bos)
        if isinstance(texts, str | bytes):
            raise ConfigError("encode_batch takes a list of texts. For one text, call encode.")
        opening, closing = (self._codec.opening, self._codec.closing) if bos else ((), ())
        encoded = encode_bytes(self._codec, [as_bytes(text) for text in texts])
        return [[*opening, *ids.tolist(), *closing] for ids in encoded]

    def decode_bytes(self, ids: Iterable[int]) -> bytes:
        """The exact bytes of the IDs, without any BOS."""
        return b"".join(self._codec.decode(checked_ids(ids, len(self))))

    def decode(self, ids: Iterable[int]) -> str:
        """`decode_bytes` as text. Bytes that are no whole character become U+FFFD."""
        return self.decode_bytes(ids).decode(errors="replace")

    def decode_batch(self, batch: Iterable[Iterable[int]]) -> list[str]:
        return [self.decode(ids) for ids in batch]

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self._vocabulary,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """For a pickle of release 0.1.0, where only the codec knew a trim's BOS."""
        Tokenizer.__init__(self, state["_vocabulary"])
        self._codec.opening = state["_codec"].opening

    def __len__(self) -> int:
        return len(self._vocabulary)

    def __repr__(self) -> str:
        return f"<Tokenizer of {self._vocabulary!r}>"


@overload
def encode(
    vocabulary: Vocabulary | StrPath, source: str | bytes, *, bos: bool = True
) -> list[int]: ...
@overload
def encode(
    vocabulary: Vocabulary | StrPath,
    source: CorpusSource | None = None,
    *,
    out: StrPath,
    bos: bool = True,
    force: bool = False,
    **options: Unpack[CorpusOptions],
) -> dict[str, Any]: ...
def encode(
    vocabulary: Vocabulary | StrPath,
    source: Any = None,
    *,
    out: StrPath | None = None,
    bos: bool = True,
    force: bool = False,
    **options: Unpack[CorpusOptions],
) -> list[int] | dict[str, Any]:
    """The IDs of one text. With `out`, write those of a whole corpus to that flat file instead.

    The result is then the file's description, which is also saved beside it.
    """
    check_known(options, CorpusOptions.__annotations__)
    check_switch("bos", bos)
    check_switch("force", force)
    for name in given(options):
        if name in _COUNTING_ONLY:
            raise ConfigError(f"{name} is for counting, and encoding streams. Leave it out.")
        if out is None:
            raise ConfigError(f"{name} is for reading a corpus. Give `out` too, or leave it out.")
    if out is None:
        return Tokenizer(vocabulary).encode(source, bos=bos)
    refuse_if_stranded()
    method = method_of(vocabulary)
    return write_tokens(method.vocabulary, method.codec(), source, out, bos, force, options)


def decode(vocabulary: Vocabulary | StrPath, ids: Iterable[int]) -> str:
    """The text of the IDs, without any BOS. `Tokenizer.decode_bytes` gives the exact bytes."""
    return Tokenizer(vocabulary).decode(ids)

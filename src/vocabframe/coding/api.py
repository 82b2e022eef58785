"""`encode` and `decode`."""

from collections.abc import Iterable
from typing import Any, Unpack, overload

from vocabframe.coding.framing import Framing
from vocabframe.coding.opening import AnyTokenizer, open_tokenizer
from vocabframe.coding.token_files import write_tokens
from vocabframe.coding.tokenizer import Text, Tokenizer
from vocabframe.corpus import CorpusSource
from vocabframe.engine.forks import refuse_if_stranded
from vocabframe.errors import ConfigError, Flag, notify
from vocabframe.settings import CorpusOptions, StrPath, given
from vocabframe.settings.checks import check_known, check_share, check_switch

__all__ = ["Tokenizer", "decode", "encode"]  # pickles of release 0.1.0 look for the class here

_COUNTING_ONLY = ("memory_limit", "work_dir", "ray", "count_field")


@overload
def encode(
    vocabulary: AnyTokenizer,
    source: Text,
    *,
    bos: bool = True,
    eos: bool = False,
    allow_special: bool = False,
    revision: str | None = None,
) -> list[int]: ...
@overload
def encode(
    vocabulary: AnyTokenizer,
    source: CorpusSource | None = None,
    *,
    out: StrPath,
    bos: bool = True,
    eos: bool = False,
    allow_special: bool = False,
    revision: str | None = None,
    validation: float | None = None,
    force: bool = False,
    **options: Unpack[CorpusOptions],
) -> dict[str, Any]: ...
def encode(
    vocabulary: AnyTokenizer,
    source: Any = None,
    *,
    out: StrPath | None = None,
    bos: bool = True,
    eos: bool = False,
    allow_special: bool = False,
    revision: str | None = None,
    validation: float | None = None,
    force: bool = False,
    **options: Unpack[CorpusOptions],
) -> list[int] | dict[str, Any]:
    """The IDs of one text. With `out`, write those of a whole corpus to that flat file instead.

    The result is then the file's description, which is also saved beside it. `validation` is the
    share of the documents that go to a second such file.
    """
    check_known(options, CorpusOptions.__annotations__)
    check_switch("force", force)
    for name in given({**options, "validation": validation}):
        if name in _COUNTING_ONLY:
            raise ConfigError(f"{name} is for counting, and encoding streams. Leave it out.")
        if out is None:
            raise ConfigError(f"{name} is for reading a corpus. Give `out` too, or leave it out.")
    if out is None:
        tokenizer = Tokenizer(vocabulary, revision=revision)
        return tokenizer.encode(source, bos=bos, eos=eos, allow_special=allow_special)
    if validation is not None:
        validation = check_share("validation", validation, zero=True)
    refuse_if_stranded()
    opened = open_tokenizer(vocabulary, revision)
    framing = Framing.of(opened, bos, eos, allow_special)
    if bos and not framing.opening + framing.closing:
        notify(
            "markers", "this tokenizer has no BOS, so only the offsets tell where a document begins"
        )
    if eos and framing.opening == (framing.eos_id,):
        notify(
            "markers",
            "BOS and EOS are one token, which now stands twice between documents; see ",
            Flag("bos", False),
        )
    return write_tokens(opened, framing, source, out, validation, force, options)


def decode(vocabulary: AnyTokenizer, ids: Iterable[int], *, revision: str | None = None) -> str:
    """The text of the IDs, without any BOS. `Tokenizer.decode_bytes` gives the exact bytes."""
    return Tokenizer(vocabulary, revision=revision).decode(ids)

"""The keywords that the methods which learn a tokenizer share."""

from collections.abc import Sequence

from vocabframe.settings import CorpusOptions, StrPath


class SubwordOptions(CorpusOptions, total=False):
    """Keywords of `bpe` and `harris`. None stands for the default."""

    split: str | None
    digits: int | None
    reserved: str | Sequence[str] | None
    eos_token: str | None
    pad_token: str | None
    chat_template: StrPath | None
    weights: str | Sequence[float | str] | None
    balance: float | None

"""The entries of a tokenizer: those of its model, and the tokens that are added to it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import Tokenizer

from vocabframe.corpus.batches import as_texts
from vocabframe.native.count import as_chunks
from vocabframe.show.text import quote
from vocabframe.text.hashing import buffers

Json = dict[str, Any]
Pair = tuple[str, str]

_HEADING = "#version"  # of merges.txt, which older files copied in among their merges
_FLAGS = ("normalized", "single_word", "lstrip", "rstrip", "special")
_POWERS = np.array([float(10**n) for n in range(23)])


@dataclass(frozen=True)
class AddedToken:
    """A token that is matched in the text before the model sees it. The defaults make a marker."""

    id: int
    content: str
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    special: bool = True

    @classmethod
    def declared(cls, id: int, fields: Mapping[str, Any]) -> Self:
        """From transformers' form, which has other defaults."""
        flags = {name: fields.get(name, name == "normalized") for name in _FLAGS}
        return cls(id, fields["content"], **flags)


@dataclass(frozen=True, eq=False)
class Model:
    """What cuts a pre-token into entries. It holds arrays; `vocab` and `merges` are made on use."""

    type: str  # BPE, Unigram, WordPiece or WordLevel
    texts: pl.Series  # the entries, in the order of the file
    ids: NDArray[np.uint32]  # of `texts`
    merge_rows: NDArray[np.uint32]  # by rank, the places in `texts` of left, right and result
    spelled_scores: pl.Series  # a Unigram's, with the digits of the file
    unk_token: str | None
    prefix: str
    suffix: str
    byte_fallback: bool
    ignore_merges: bool  # a pre-token that is an entry is taken whole
    max_word_length: int | None  # WordPiece gives unk for a word of more characters

    @classmethod
    def read(cls, model: Json) -> Self:
        vocab, type = model["vocab"], type_of(model)
        unk, scores = model.get("unk_token"), []
        if type == "Unigram":
            texts, ids = [text for text, _ in vocab], np.arange(len(vocab), dtype=np.uint32)
            scores = [str(score) for _, score in vocab]
            unk = None if model.get("unk_id") is None else texts[model["unk_id"]]
        else:
            texts, ids = list(vocab), np.fromiter(vocab.values(), np.uint32)
        prefix = model.get("continuing_subword_prefix") or ""
        return cls(
            type,
            column := pl.Series("text", texts, pl.String),
            ids,
            _merge_rows(column, model["merges"] if type == "BPE" else [], prefix),
            pl.Series("score", scores, pl.String),
            unk,
            prefix,
            suffix=model.get("end_of_word_suffix") or "",
            byte_fallback=bool(model.get("byte_fallback")),
            ignore_merges=bool(model.get("ignore_merges")),
            max_word_length=model.get("max_input_chars_per_word"),
        )

    @cached_property
    def arrow(self) -> pa.Array:
        """`texts`, for what must also work after a fork, where a Polars query never ends."""
        return self.texts.to_arrow()

    @cached_property
    def vocab(self) -> Mapping[str, int]:
        """Each entry's ID. An added token is here only if the model has it too."""
        return dict(zip(self.texts.to_list(), self.ids.tolist(), strict=True))

    @cached_property
    def merges(self) -> Sequence[Pair]:
        """The two sides of each merge, by rank."""
        texts = self.texts.to_list()
        return [(texts[left], texts[right]) for left, right in self.merge_rows[:, :2].tolist()]

    @property
    def merge_ids(self) -> NDArray[np.uint32]:
        """A row for each merge, by rank: the IDs of its left side, right side and result."""
        return self.ids[self.merge_rows]

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        """A Unigram's, by ID. tokenizers may read one a bit away from this."""
        return self.spelled_scores.cast(pl.Float64).to_numpy()

    @cached_property
    def library_scores(self) -> NDArray[np.float64]:
        """As tokenizers reads them: it rounds the digits to a float, and then divides."""
        parts = self.spelled_scores.str.strip_prefix("-").str.splitn(".", 2).struct.unnest()
        whole, fraction = parts.fill_null("").get_columns()
        digits, places = (whole + fraction).cast(pl.UInt64, strict=False), fraction.str.len_bytes()
        is_usual = (digits.is_not_null() & (places < len(_POWERS))).to_numpy()
        scores = digits.fill_null(0).to_numpy() / _POWERS.take(places.to_numpy(), mode="clip")
        scores *= np.where(self.spelled_scores.str.starts_with("-"), -1, 1)
        if not is_usual.all():  # with an exponent, or very long
            pieces = ",".join(f'["a",{score}]' for score in self.spelled_scores.filter(~is_usual))
            read = Tokenizer.from_str(f'{{"model":{{"type":"Unigram","vocab":[{pieces}]}}}}').model
            scores[~is_usual] = [score for _, score in json.loads(read.__getstate__())["vocab"]]
        return np.asarray(scores)

    def find(self, texts: Iterable[str]) -> dict[str, int]:
        """The IDs of those of a few texts that are entries, without building `vocab`."""
        wanted = as_texts([text.encode(errors="surrogatepass") for text in texts])
        rows = pc.indices_nonzero(pc.is_in(self.arrow, wanted))
        ids = self.ids[rows.to_pylist()].tolist()
        return dict(zip(self.arrow.take(rows).to_pylist(), ids, strict=True))

    def numbered(self, tokens: Sequence[AddedToken]) -> tuple[AddedToken, ...]:
        """Added tokens by ID. tokenizers numbers them itself, whatever their file says."""
        latest = {token.content: token for token in tokens if token.content}
        ids = self.find(latest)
        ids |= {text: id for id, text in enumerate((t for t in latest if t not in ids), len(self))}
        return tuple(
            replace(latest[text], id=ids[text]) for text in sorted(ids, key=ids.__getitem__)
        )

    def __len__(self) -> int:
        return len(self.texts)


def type_of(model: Json) -> str:
    """Older files leave the type out, and are known by their keys."""
    if isinstance(model["vocab"], list):
        return "Unigram"
    older = "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"
    return str(model.get("type", "BPE" if "merges" in model else older))


def _merge_rows(texts: pl.Series, merges: list[Any], prefix: str) -> NDArray[np.uint32]:
    if not merges:
        return np.empty((0, 3), np.uint32)
    if isinstance(merges[0], str):  # the older form
        merges = [merge.split(" ") for merge in merges if not merge.startswith(_HEADING)]
    if set(map(len, merges)) - {2}:
        raise ValueError("a merge is no pair")
    sides = pl.Series(list(chain.from_iterable(merges)), dtype=pl.String).to_arrow()
    data, offsets = buffers(sides)
    results = as_chunks(data, offsets[::2].copy())  # the two sides lie end to end
    if prefix:
        results = as_texts([(left + right[len(prefix) :]).encode() for left, right in merges])
    rows = pc.index_in(needed := pa.concat_arrays([sides, results]), value_set=texts.to_arrow())
    if rows.null_count:
        lacking = needed.filter(rows.is_null())[0].as_py()
        raise ValueError(f"a merge needs {quote(str(lacking))}, which is no entry")
    found = np.from_dlpack(rows).astype(np.uint32)
    return np.column_stack([found[: len(sides)].reshape(-1, 2), found[len(sides) :]])


def with_vocabulary(
    stored: Json,
    old: Model,
    ids: dict[str, int],
    merges: Iterable[Pair] | None,
    scores: Mapping[str, float],
) -> Json:
    """The JSON of a model with other entries, as `TokenizerSpec.with_entries` describes it."""
    model = {"type": old.type, **stored, "vocab": ids}
    if old.type == "Unigram":
        known = dict(stored["vocab"]) | {text: float(score) for text, score in scores.items()}
        lowest = min(map(itemgetter(1), stored["vocab"]), key=float, default=0.0)
        model["vocab"] = [[text, known.get(text, lowest)] for text in ids]
        model["unk_id"] = None if old.unk_token is None else ids[old.unk_token]
    elif old.type == "BPE":
        if merges is None:
            is_kept = old.texts.is_in(list(ids)).to_numpy()[old.merge_rows].all(axis=1)
            merges = [old.merges[rank] for rank in np.flatnonzero(is_kept).tolist()]
        model["merges"] = list(map(list, merges))
        if stored["merges"] and isinstance(stored["merges"][0], str):  # older libraries need this
            lines = list(map(" ".join, model["merges"]))
            if all(line.count(" ") == 1 and not line.startswith(_HEADING) for line in lines):
                model["merges"] = lines
    return model

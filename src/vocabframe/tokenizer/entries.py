"""The entries of a tokenizer: those of its model, and the tokens that are added to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vocabframe.corpus.batches import as_texts
from vocabframe.show.text import quote

Json = dict[str, Any]
Pair = tuple[str, str]

_HEADING = "#version"  # of merges.txt, which older files copied in among their merges
_FLAGS = ("normalized", "single_word", "lstrip", "rstrip", "special")
_OPTIONS = ("type", "unk_token", "prefix", "suffix", "byte_fallback", "fuse_unk", "ignore_merges")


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
    fuse_unk: bool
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
            pl.Series("text", texts, pl.String),
            ids,
            _merge_rows(texts, model["merges"] if type == "BPE" else [], prefix),
            pl.Series("score", scores, pl.String),
            unk,
            prefix,
            suffix=model.get("end_of_word_suffix") or "",
            byte_fallback=bool(model.get("byte_fallback")),
            fuse_unk=bool(model.get("fuse_unk")),
            ignore_merges=bool(model.get("ignore_merges")),
            max_word_length=model.get("max_input_chars_per_word"),
        )

    def same_rules(self, other: "Model") -> bool:
        """Whether the options, merges and scores agree. Either may list further entries last."""
        shared = min(len(self.scores), len(other.scores))
        return (
            all(getattr(self, name) == getattr(other, name) for name in _OPTIONS)
            and np.array_equal(self.merge_ids, other.merge_ids)
            and np.array_equal(self.scores[:shared], other.scores[:shared])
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


def _merge_rows(texts: list[str], merges: list[Any], prefix: str) -> NDArray[np.uint32]:
    if merges and isinstance(merges[0], str):  # the older form
        merges = [merge.split(" ") for merge in merges if not merge.startswith(_HEADING)]
    rows = {text: row for row, text in enumerate(texts)} if merges else {}
    results = (left + right[len(prefix) :] for left, right in merges)
    columns = map(itemgetter(0), merges), map(itemgetter(1), merges), results
    try:
        return np.column_stack([np.fromiter(map(rows.__getitem__, c), np.uint32) for c in columns])
    except KeyError as error:
        raise ValueError(f"a merge needs {quote(str(error.args[0]))}, which is no entry") from None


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

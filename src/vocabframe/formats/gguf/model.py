"""A whole model: the original's GGUF with another tokenizer, and other rows for its tokens."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, zip_longest
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from vocabframe.errors import ConfigError, Place, require
from vocabframe.formats.base import Configured, Written
from vocabframe.formats.gguf.file import STRING, Header, Tensor, Value, Values, read_header, typed
from vocabframe.formats.gguf.reading import PREFIX, TEMPLATE, kinds_in
from vocabframe.formats.gguf.writing import check, tokenizer_values
from vocabframe.formats.pieces import MARK, Kind
from vocabframe.show.text import quote
from vocabframe.tokenizer.spec import TokenizerSpec

Floats = NDArray[np.floating[Any]]
Table = Callable[[Sequence[int]], Floats]  # from IDs to their rows in one tensor

_BLOCK = 1 << 22
_OF_TOKENS = re.compile(r"token_embd\.|embed_tokens|shared_head_head|^(dec\.)?output\.")
_ID_KEY = re.compile(r".*(_token_id|suppress_tokens)")
# Keys that describe the old tokens, and so must not outlive them.
_STALE = ("tokenizer.huggingface.json", PREFIX + "scores", PREFIX + "merges")
# Keys that follow from tokenizer.json alone, whatever the base has.
_RULES = ("model", "merges", "scores", "add_space_prefix", "remove_extra_whitespaces")


@dataclass(frozen=True)
class Base:
    """The original model's file."""

    path: Path
    header: Header
    rows: int

    @classmethod
    def open(cls, path: Path, original: TokenizerSpec) -> Self:
        header = read_header(path)
        texts, kinds = header.get(PREFIX + "tokens"), header.get(PREFIX + "token_type")
        has_tokens = isinstance(texts, list) and (kinds is None or np.shape(kinds) == (len(texts),))
        if not (header.tensors and has_tokens) or header.get("split.count", 1) > 1:
            raise ConfigError(
                f"{Place(path)} is no whole model. Give the original model's GGUF, and join one "
                "in several parts with llama-gguf-split first."
            )
        if difference := _token_difference(header, original):
            raise ConfigError(
                f"{Place(path)} does not have the original's tokenizer: {difference}. "
                "Give the GGUF of that very model."
            )
        small = {key: value for key, value in header.values.items() if key not in _STALE}
        return cls(path, replace(header, values=small), len(texts))

    def of_tokens(self) -> list[Tensor]:
        """The tensors with a row for each token. Names decide if another size is as large."""
        values = self.header.values.items()
        stated = (v.data for key, v in values if not re.search("^tokenizer|vocab_size$", key))
        sizes = {n for data in stated for n in (data if isinstance(data, list) else [data])}
        is_common = any(type(n) is int and n * k == self.rows for n in sizes for k in (1, 2, 3, 4))
        found = [
            t
            for t in self.header.tensors
            if (_OF_TOKENS.search(t.name) and "norm" not in t.name)
            or (self.rows in t.shape and not is_common)
        ]
        odd = [t for t in found if t.shape[-1] != self.rows or (not t.shape[1:] and t.block[0] > 1)]
        if odd or not found:
            raise ConfigError(
                f"{Place(self.path)}: {odd[0].name if odd else 'the embedding'} does not store one "
                f"row for each of its {self.rows:,} tokens, so it cannot be resized."
            )
        return found

    def stored(self, file: BinaryIO, tensor: Tensor, ids: Sequence[int]) -> bytes:
        """The bytes of some rows."""
        width, parts = tensor.size // self.rows, []
        for id in ids:
            file.seek(self.header.data_start + tensor.offset + id * width)
            parts.append(file.read(width))
        return b"".join(parts)

    def values(self, tensor: Tensor, ids: Sequence[int]) -> Floats:
        gguf = require("gguf", "gguf")
        with self.path.open("rb") as file:
            data = np.frombuffer(self.stored(file, tensor, ids), np.uint8).reshape(len(ids), -1)
        try:
            return np.asarray(gguf.dequantize(data, gguf.GGMLQuantizationType(tensor.type)))
        except NotImplementedError:
            raise ConfigError(
                f"{Place(self.path)}: the gguf library cannot read {tensor.name}. "
                "Give an F16 or Q8_0 file."
            ) from None


def _token_difference(header: Header, original: TokenizerSpec) -> str | None:
    """llama.cpp's converter respells some tokens, and fills a model's spare rows with others."""
    texts, kinds = header.get(PREFIX + "tokens"), kinds_in(header)
    # The arrays take far less memory than the model's dicts and its list of merges.
    model, added = original.model, original.added_ids
    tokens = dict(zip(model.ids.tolist(), model.texts.to_list(), strict=True))
    tokens |= {token.id: token.content for token in original.added}
    for id, text in enumerate(texts):
        ours = tokens.get(id)
        if text == ours or (_is_filler(text, kinds[id]) and (ours is None or id in added)):
            continue
        forms = [ours.replace(MARK, " ")] if ours else []
        if ours and header.get(PREFIX + "model") == "bert":
            forms += [MARK + ours, ours.removeprefix("##")]
        if text not in forms:
            return f"its ID {id} is {quote(str(text))}, and not {quote(ours) if ours else 'spare'}"
    if any(id >= len(texts) and id not in added for id in tokens):
        return f"it has only {len(texts):,} tokens"
    left, right = (model.texts.gather(model.merge_rows[:, side]) for side in (0, 1))
    pairs = zip_longest(left + " " + right, header.get(PREFIX + "merges", ()))
    if header.get(PREFIX + "model") == "gpt2" and any(a != b for a, b in pairs):
        return "its merges differ"
    return None


def _is_filler(text: object, kind: int) -> bool:
    return kind == Kind.UNUSED or bool(re.fullmatch(r"\[PAD\d+\]", str(text)))


def write_model(
    source: Configured,
    base: Base,
    old_ids: Sequence[int | None],
    tables: Sequence[Table],
    parts: Mapping[int, Sequence[int]],
    is_edited: bool,
) -> Written:
    """A token without an old ID has its row in the new weights' `tables`.

    Without those, it gets the mean of the old rows that are its `parts`. The base's roles and chat
    templates stay, unless the user has edited the result's.
    """
    own = tokenizer_values(source, base.header.get(PREFIX + "pre"))
    ids = [old if old is not None and old < base.rows else None for old in old_ids]
    while ids[-1] is None and old_ids[len(ids) - 1] is not None:
        ids.pop()  # an added token for which the model never had a row
    values = _merged(base, ids, own, is_edited)
    facts = check(source, own, values) | {"tensors": len(base.header.tensors)}
    resized = [] if ids == list(range(base.rows)) else base.of_tokens()
    fills, tensors, end, alignment = dict[Tensor, Table](), [], 0, base.header.alignment
    for old in base.header.tensors:
        new = replace(old, shape=(*old.shape[:-1], len(ids))) if old in resized else old
        if old in resized and None in ids:
            fills[old] = _matching(base, old, ids, tables) if tables else _means(base, old, parts)
            new = replace(new, type=_writable(old))
        tensors.append((old, replace(new, offset=end)))
        end += new.size + -new.size % alignment
    head = Header(values, [new for _, new in tensors]).packed()

    def content(out: Path) -> None:
        with base.path.open("rb") as file, out.open("wb") as target:
            target.write(head)
            for old, new in tensors:
                if old in resized:
                    target.writelines(_rows(base, file, old, new, ids, fills.get(old)))
                else:
                    file.seek(base.header.data_start + old.offset)
                    for done in range(0, old.size, _BLOCK):
                        target.write(file.read(min(_BLOCK, old.size - done)))
                target.write(bytes(-new.size % alignment))
            if target.tell() != len(head) + end:
                raise ConfigError(f"{Place(base.path)} changed while it was read. Export again.")

    facts["resized"] = [tensor.name for tensor in resized]
    facts["requantized"] = [new.name for old, new in tensors if new.type != old.type]
    return Written(content, facts)


def _merged(base: Base, ids: Sequence[int | None], own: Values, is_edited: bool) -> Values:
    """The new file's keys: the base's, but for what the change has touched."""
    kept = _renumbered(base, ids)
    values = kept | own if is_edited else kept | own | kept
    values |= {PREFIX + name: own[PREFIX + name] for name in _RULES if PREFIX + name in own}
    if scores := own.get(PREFIX + "scores"):
        values[PREFIX + "scores"] = scores._replace(data=scores.data[: len(ids)])
    if lists := [each[f"{TEMPLATE}s"].data for each in (kept, own) if f"{TEMPLATE}s" in each]:
        values[f"{TEMPLATE}s"] = typed(list(dict.fromkeys(chain(*lists))))
    texts, kinds = (own[PREFIX + name].data[: len(ids)] for name in ("tokens", "token_type"))
    pre = own[PREFIX + "pre"]
    if kept.get(PREFIX + "model") == own[PREFIX + "model"]:
        pre, old_texts = kept.get(PREFIX + "pre", pre), base.header.get(PREFIX + "tokens")
        old_kinds = base.header.get(PREFIX + "token_type")
        for new, old in enumerate(ids if old_kinds else ()):
            is_same = old is not None and old_texts[old] == texts[new]
            if old is not None and (is_same or not _is_filler(old_texts[old], old_kinds[old])):
                texts[new], kinds[new] = old_texts[old], old_kinds[old]
    stated = {"pre": pre, "tokens": typed(texts), "token_type": typed(kinds)}
    return values | {PREFIX + name: value for name, value in stated.items()}


def _renumbered(base: Base, ids: Sequence[int | None]) -> Values:
    """The base's keys. Those that name a token which is gone are left out."""
    new_ids, values = {old: new for new, old in enumerate(ids)}, {}
    for key, (type, data) in base.header.values.items():
        if key.endswith(".vocab_size"):
            data = len(ids)
        elif _ID_KEY.fullmatch(key) and type != STRING:
            is_list = isinstance(data, list)
            data = [new_ids[id] for id in data if id in new_ids] if is_list else new_ids.get(data)
        if data is not None:
            values[key] = Value(type, data)
    return values


def _matching(
    base: Base, tensor: Tensor, ids: Sequence[int | None], tables: Sequence[Table]
) -> Table:
    """The tensor of the new weights whose old rows are this one's, whatever either is called."""
    kept = [(new, old) for new, old in enumerate(ids) if old is not None]
    new_ids, old_ids = zip(*kept[:: len(kept) // 256 + 1], strict=True)
    theirs = base.values(tensor, old_ids)

    def distance(table: Table) -> float:
        ours = table(new_ids)
        return float(np.linalg.norm(ours - theirs)) if ours.shape == theirs.shape else math.inf

    nearest = min(tables, key=distance)
    if not distance(nearest) <= np.linalg.norm(theirs) / 2:  # two bits a value are off by a third
        raise ConfigError(
            f"{Place(base.path)}: {tensor.name} is like no tensor of the grown model, so its new "
            "rows would not fit. Give the GGUF of the model that was grown."
        )
    return nearest


def _means(base: Base, tensor: Tensor, parts: Mapping[int, Sequence[int]]) -> Table:
    """A token without parts gets the mean of rows from all over the vocabulary."""
    spread = range(0, base.rows, base.rows // 1024 + 1)
    rows = partial(base.values, tensor)
    return lambda ids: np.stack([rows(parts.get(id) or spread).mean(0) for id in ids])


def _writable(tensor: Tensor) -> int:
    """The tensor's own type if the library can quantize to it, or else the finer Q8_0."""
    gguf = require("gguf", "gguf")
    kind = gguf.GGMLQuantizationType(tensor.type)
    try:
        gguf.quantize(np.zeros((1, tensor.block[0]), np.float32), kind)
    except NotImplementedError:
        return int(gguf.GGMLQuantizationType.Q8_0)
    return tensor.type


def _rows(
    base: Base, source: BinaryIO, old: Tensor, new: Tensor, ids: Sequence[Any], table: Table | None
) -> Iterator[bytes]:
    gguf, step = require("gguf", "gguf"), max(1, _BLOCK // (4 * math.prod(old.shape[:-1])))
    for is_new, run in groupby(range(len(ids)), lambda id: ids[id] is None):
        places = list(run)
        for block in (places[at : at + step] for at in range(0, len(places), step)):
            old_ids = [ids[id] for id in block]
            if not is_new and new.type == old.type:
                yield base.stored(source, old, old_ids)
            else:
                rows = table(block) if table and is_new else base.values(old, old_ids)
                kind = gguf.GGMLQuantizationType(new.type)
                yield gguf.quantize(rows.astype(np.float32), kind).tobytes()

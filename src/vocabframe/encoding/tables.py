"""The layout `parquet`: a row of IDs for each row of the source, beside its other columns."""

import itertools
import json
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vocabframe.corpus import Corpus, Rows
from vocabframe.corpus.find.ignored import METADATA_KEY
from vocabframe.corpus.sources import TABLES, Source, together
from vocabframe.encoding.batches import Encoding, IdBatch
from vocabframe.engine.threads import Mapper, in_threads
from vocabframe.errors import ConfigError, CorpusError, Flag, Place

_IDS, _LENGTH = pa.field("input_ids", pa.list_(pa.uint32())), pa.field("length", pa.uint32())
_MASKS = pa.field("assistant_masks", pa.list_(pa.uint8()))
_UNIFORM = (*TABLES, "text", "csv", "tsv")  # formats in which all rows have the same types
_GROUP = 16 * 2**20  # bytes in a row group
_TASKS = 256  # that find the types of a corpus's columns, at most


def write_table(
    encoding: Encoding,
    columns: pa.Schema,
    batches: Iterable[Rows],
    more: Callable[[], dict[str, Any]],
    sink: IO[bytes],
) -> dict[str, Any]:
    """Gives the description, which the file also holds. `more` ends it, once all is read.

    `columns` are the source's, with the masks if it has a chat.
    """

    def encode(rows: Rows) -> tuple[Rows, IdBatch]:
        def place(at: int) -> Place:
            return rows.place(pc.indices_nonzero(rows.texts.is_valid())[at].as_py())

        return rows, encoding.encode(rows.texts.drop_null(), rows.is_chat, place)

    if _MASKS in columns and (encoding.job.bos or encoding.job.eos):
        flags = f"{Flag('bos', True)} and {Flag('eos', True)}"
        raise ConfigError(f"In a table, a chat has its template's marks. Leave out {flags}.")
    framing = replace(encoding.framing, dropped=Counter(), added=set())
    own = replace(encoding, framing=framing, lengths=Counter())  # counts this file alone
    carried = [f.with_type(_storable(f.type)) for f in columns if f != _MASKS]
    schema = pa.schema([*carried, _IDS, _LENGTH, *[_MASKS] * (_MASKS in columns)])
    amounts, group = Counter(tokens=0, documents=0, rows=0, unknown=0), list[pa.Table]()
    others, size = [field.name for field in carried], 0
    with pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        use_dictionary=others,  # for IDs it is slower, and larger
        write_statistics=[*others, _LENGTH.name],
        write_page_checksum=True,
    ) as writer:
        for rows, bare in in_threads(encode, batches, encoding.budget.threads):
            (batch,) = own.marked([bare])
            amounts.update(tokens=len(batch.ids), documents=len(batch.hashes), rows=len(rows.texts))
            if (unk_id := framing.codec.unk_id) is not None:
                amounts["unknown"] += int(np.count_nonzero(batch.ids == unk_id))
            group.append(_table(rows, batch, schema))
            if (size := size + group[-1].nbytes) >= _GROUP:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.concat_tables(group))
        description = own.describe() | amounts | more()
        description["dropped"] = dict(sorted(framing.dropped.items()))
        description["chat_lengths"] = sorted(own.lengths.items())
        writer.add_key_value_metadata({METADATA_KEY: json.dumps(description)})
    return description


def _storable(kind: pa.DataType) -> pa.DataType:
    """Parquet has no object without keys, as JSON's {} is, so it gets one that is always null."""
    if pa.types.is_struct(kind):
        return pa.struct([f.with_type(_storable(f.type)) for f in kind] or [("_", pa.null())])
    return pa.list_(_storable(kind.value_type)) if pa.types.is_list(kind) else kind


def _table(rows: Rows, batch: IdBatch, schema: pa.Schema) -> pa.Table:
    nulls = rows.texts.is_null()
    ends = batch.offsets[np.append(0, (~nulls.to_numpy(zero_copy_only=False)).cumsum())]
    offsets = pa.array(ends, pa.int32())
    found = {} if rows.columns is None else {n: rows.columns[n] for n in rows.columns.column_names}
    found[_IDS.name] = pa.ListArray.from_arrays(offsets, batch.ids, mask=nulls)
    found[_LENGTH.name] = found[_IDS.name].value_lengths()
    if batch.masks is not None:
        found[_MASKS.name] = pa.ListArray.from_arrays(offsets, batch.masks, mask=nulls)
    columns = []
    for field in schema:
        try:
            columns.append(found.get(field.name, pa.nulls(len(nulls))).cast(field.type))
        except pa.ArrowException:
            raise CorpusError(
                f"{rows.place(0)}: the column {field.name!r} is {found[field.name].type} here, and "
                f"{field.type} elsewhere. Give it one type, or name the others with {Flag('keep')}."
            ) from None
    return pa.table(columns, schema=schema)


def survey(corpus: Corpus, keep: Sequence[str] | None, mapper: Mapper) -> pa.Schema:
    """The columns of all the files, each in a type that holds all its values."""
    empty = replace(corpus, sources=[])

    def schemas(units: list[Source]) -> Iterator[pa.Schema]:
        may_vary = len(units) > 1 or units[0].format(empty.config) not in _UNIFORM
        batches = replace(empty, sources=units).rows(keep)
        return map(_schema_of, itertools.islice(batches, None if may_vary else 1))

    def of_task(groups: list[list[Source]]) -> pa.Schema:
        return _unified(schema for units in groups for schema in schemas(units))

    groups = [[corpus.sources[index] for index in run] for run in together(corpus.sources)]
    step = len(groups) // _TASKS + 1
    return _unified(mapper(of_task, [groups[at : at + step] for at in range(0, len(groups), step)]))


def spooled(batches: Iterable[Rows], file: IO[bytes]) -> tuple[pa.Schema, Iterator[Rows]]:
    """For a source that can be read only once: its columns, and its rows again from `file`."""
    schemas = []
    for rows in batches:
        schemas.append(_schema_of(rows))
        every = np.arange(len(rows.texts))  # a slice would be pickled with all of its table
        columns = None if rows.columns is None else rows.columns.take(every)
        pickle.dump(replace(rows, texts=rows.texts.take(every), columns=columns), file)
    file.seek(0)
    return _unified(schemas), (pickle.load(file) for _ in schemas)


def _schema_of(rows: Rows) -> pa.Schema:
    fields = [] if rows.columns is None else [f.with_nullable(True) for f in rows.columns.schema]
    for field in fields:
        if field.name.lower() in (_IDS.name, _LENGTH.name, _MASKS.name):
            raise CorpusError(
                f"{rows.place(0)}: the column {field.name!r} has the name of one that "
                f"is added. Rename it, or name the columns that you want with {Flag('keep')}."
            )
    return pa.schema([*fields, *[_MASKS] * rows.is_chat])


def _unified(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Whole numbers widen to floats, and objects gain keys. Other differences give text."""
    found: dict[str, pa.Field] = {}
    for field in itertools.chain.from_iterable(schemas):
        if (earlier := found.setdefault(field.name, field)) != field:
            try:
                both = [pa.schema([earlier]), pa.schema([field])]
                found[field.name] = pa.unify_schemas(both, promote_options="permissive")[0]
            except pa.ArrowException:
                found[field.name] = pa.field(field.name, pa.string())
    return pa.schema(found.values())

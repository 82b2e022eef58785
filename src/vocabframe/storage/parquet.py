"""Our Parquet files: a JSON header in the metadata, checksums on the pages, the same bytes."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vocabframe.corpus.find.ignored import METADATA_KEY
from vocabframe.errors import ArtifactError, Place
from vocabframe.settings import FORMAT_VERSION

_GROUP = 2**18  # rows in a row group, however the frames were sliced


def write_parquet(
    path: Path | pa.NativeFile,
    frames: Iterable[pl.DataFrame],
    header: Mapping[str, Any],
    more: Mapping[bytes, bytes] | None = None,
) -> None:
    tables = _groups(frames)
    first = next(tables)
    few_values = [name for name in ("kind", "count", "status") if name in first.column_names]
    with (
        # As bytes, since PyArrow takes no name that is not UTF-8.
        pa.OSFile(os.fsencode(path), "wb") if isinstance(path, Path) else nullcontext(path) as sink,
        pq.ParquetWriter(
            sink,
            first.schema,
            compression="zstd",
            use_dictionary=few_values,
            write_page_checksum=True,
            store_schema=False,
        ) as writer,
    ):
        writer.add_key_value_metadata({METADATA_KEY: json.dumps(dict(header)), **(more or {})})
        with ThreadPoolExecutor(1) as pool:  # one group is encoded while the next is made
            writing = pool.submit(writer.write_table, first)
            for table in tables:
                writing.result()
                writing = pool.submit(writer.write_table, table)
            writing.result()


def _groups(frames: Iterable[pl.DataFrame]) -> Iterator[pa.Table]:
    rest = None
    for frame in frames:
        rest = frame if rest is None else pl.concat([rest, frame])
        while len(rest) > _GROUP:
            yield rest[:_GROUP].rechunk().to_arrow()
            rest = rest[_GROUP:]
    if rest is not None:
        yield rest.rechunk().to_arrow()


class StoredTable:
    """An open file, which stays readable when a later build replaces it."""

    def __init__(
        self, path: Path, content: bytes | None = None, foreign: str = "Check the path."
    ) -> None:
        """`content` stands in for the file. `foreign` is the advice if it is none of ours."""
        self.path = path
        with self.reporting():
            file = pa.OSFile(os.fsencode(path)) if content is None else pa.BufferReader(content)
            self.metadata: dict[bytes, bytes] = {}
            if file.read(4) == b"PAR1":
                self._file = pq.ParquetFile(
                    file,
                    page_checksum_verification=True,
                    pre_buffer=False,
                    thrift_string_size_limit=2**31 - 1,
                )
                self.metadata = self._file.metadata.metadata or {}
            if METADATA_KEY not in self.metadata:
                raise ArtifactError(
                    f"{Place(path)} is damaged, or not written by vocabframe. {foreign}"
                )
            self.header: dict[str, Any] = json.loads(self.metadata[METADATA_KEY])
        check_version(path, self.header)

    @property
    def columns(self) -> list[str]:
        return list(self._file.schema.names)

    def __len__(self) -> int:
        return int(self._file.metadata.num_rows)

    def frames(self) -> Iterator[pl.DataFrame]:
        for index in range(self._file.num_row_groups):
            with self.reporting():
                table = self._file.read_row_group(index)
                table.validate(full=True)
            yield pl.DataFrame(table)

    def read(self) -> pl.DataFrame:
        return pl.concat(self.frames())

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise ArtifactError(
                f"{Place(self.path)} is missing. Restore it, or build again."
            ) from error
        except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
            raise damaged(self.path, str(error).strip()) from error


def check_version(path: Path, header: object) -> None:
    version = header.get("format_version") if isinstance(header, dict) else None
    if type(version) is not int or version < 1:
        raise damaged(path, "it has no format_version")
    if version > FORMAT_VERSION:
        raise ArtifactError(
            f"{Place(path)} has format_version {version}, newer than the {FORMAT_VERSION} that "
            "this release reads. Upgrade vocabframe."
        )


def damaged(path: Path, problem: str) -> ArtifactError:
    return ArtifactError(
        f"{Place(path)} is damaged: {problem.rstrip('.')}. Restore it, or build again."
    )

"""Frames set aside on disk, in a file that has no name and so cannot be left behind."""

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import polars as pl

from vocabframe.engine.threads import in_threads
from vocabframe.errors import ArtifactError, why

Place = tuple[int, int]  # offset and length
_THREADS = 2  # each holds a frame


class SpillFile:
    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        with self._guard():
            if folder:
                os.makedirs(folder, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def write_all(self, frames: Iterable[pl.DataFrame]) -> list[Place]:
        return list(in_threads(self.write, frames, _THREADS))

    def read_all(self, places: Iterable[Place]) -> Iterator[pl.DataFrame]:
        """Unpacked a few ahead of the caller."""
        return in_threads(self.read, places, _THREADS)

    def write(self, frame: pl.DataFrame) -> Place:
        sink = io.BytesIO()
        frame.write_ipc_stream(sink, compression="lz4")
        data = sink.getbuffer()
        with self._guard():
            place = self._file.seek(0, io.SEEK_END), len(data)
            while data:
                data = data[self._file.write(data) :]
        return place

    def read(self, place: Place) -> pl.DataFrame:
        with self._guard():
            self._file.seek(place[0])
            data = self._file.read(place[1])
        return pl.read_ipc_stream(data)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise ArtifactError(
                f"Counts cannot spill to {self._folder or tempfile.gettempdir()}: "
                f"{why(error)}. Free some space, raise --memory-limit, or pass a --work-dir "
                "on a larger disk."
            ) from error

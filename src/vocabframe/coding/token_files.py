"""The files of one flat encoding: their names, whose they are, and replacing them together."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import filelock

from vocabframe.artifacts.outputs import Output, refuse_foreign
from vocabframe.artifacts.staging import write_file
from vocabframe.config import FORMAT_VERSION
from vocabframe.corpus.sources import Source
from vocabframe.errors import ArtifactError, ConfigError, why

UNFINISHED = "unfinished"  # as a dtype, it stops any program that reads the description


@dataclass(frozen=True)
class TokenFile:
    ids: Path

    @property
    def about(self) -> Path:
        """tokens.bin.json: with the suffix replaced, corpus.bin would overwrite corpus.json."""
        return Path(f"{self.ids}.json")

    @property
    def offsets(self) -> Path:
        return Path(f"{self.ids}.offsets")

    @property
    def validation(self) -> Self:
        return type(self)(self.ids.with_name(f"{self.ids.stem}.validation{self.ids.suffix}"))

    def further(self, validation: bool) -> list[Path]:
        """The files beside the IDs and their description."""
        held = self.validation
        return [self.offsets, *([held.offsets, held.ids, held.about] if validation else [])]

    def description(self) -> dict[str, Any] | None:
        with suppress(OSError, ValueError, RecursionError):
            found = json.loads(self.about.read_bytes()) if self.about.is_file() else None
            if isinstance(found, dict) and {"dtype", "vocabulary_id"} <= found.keys():
                return found
        return None

    def owned(self) -> list[Path]:
        """What an earlier run left here. A description that was copied or renamed owns no more."""
        if (description := self.description()) is None:
            return []
        listed = description.get("files")
        names = listed if isinstance(listed, list) else []
        return [self.ids, self.about, *(path for path in self.further(True) if path.name in names)]

    def check(self, validation: bool, inputs: Sequence[Source], force: bool) -> None:
        """The output guard, for all that would be replaced or removed."""
        beside, owned = [self.about, *self.further(validation)], self.owned()
        for path in (self.ids, *beside, *owned):
            if os.path.exists(path) and not os.path.isfile(path):
                raise ConfigError(f"{path} is not a file. Give --out a name such as tokens.bin.")
            Output.file(path).check(inputs)
        refuse_foreign([path for path in beside if path not in owned], force)
        stem = re.sub(r"(\.validation(\.[^.]*?)??)?(\.json|\.offsets)?$", r"\2", self.ids.name)
        if stem != self.ids.name and self.ids in TokenFile(self.ids.parent / stem).owned():
            raise ArtifactError(
                f"{self.ids} is a part of {stem}, which would be damaged. Choose another --out."
            )

    @contextmanager
    def staging(self) -> Iterator[Self]:
        """The same names in a hidden folder, which the next run clears if this one is killed."""
        real = self.ids.resolve()
        folder = real.with_name(f".vocabframe-{real.name}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(folder / ".lock", blocking=False):
                try:
                    yield type(self)(folder / self.ids.name)
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
        except filelock.Timeout:
            raise ArtifactError(f"Another run is writing {self.ids}. Wait for its end.") from None
        except OSError as error:
            raise ArtifactError(
                f"{self.ids} cannot be written: {why(error)}. Mend that, or choose another --out."
            ) from error

    def replace_with(self, staged: Self, description: Mapping[str, Any]) -> None:
        """Every old file goes before a new one comes, and meanwhile the description says so."""
        new = [path for path in self.further(True) if path.name in description["files"]]
        further = [path for path in self.further(True) if path in new or path in self.owned()]
        claim = {
            "format_version": FORMAT_VERSION,
            "dtype": UNFINISHED,
            "vocabulary_id": description["vocabulary_id"],
            "files": [path.name for path in further],
        }
        write_file(self.about, as_json(claim))
        real = self.ids.resolve()  # a link may lead to a larger disk
        for path in (real, *reversed(further)):
            path.unlink(missing_ok=True)
        for path in new:
            shutil.move(staged.ids.with_name(path.name), path)
        os.replace(staged.ids, real)
        write_file(self.about, as_json(description))


def as_json(description: Mapping[str, Any]) -> bytes:
    return (json.dumps(description, indent=2) + "\n").encode()

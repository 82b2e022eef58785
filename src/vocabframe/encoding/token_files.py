"""Token files by their names: what a run owns, and what it may replace."""

import glob
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from vocabframe.corpus import Corpus, urls
from vocabframe.corpus.find.ignored import head_of
from vocabframe.corpus.sources import Source
from vocabframe.encoding.layouts import LAYOUTS
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place
from vocabframe.result.extra_files import json_in
from vocabframe.settings.coding import EncodeJob
from vocabframe.storage.outputs import Output, refuse_foreign, spare_inputs


@dataclass(frozen=True)
class TokenFile:
    ids: Path  # with shards there is no such file, but its description lists them

    @classmethod
    def of(cls, job: EncodeJob) -> Self:
        out, suffix = os.fspath(job.out or ""), LAYOUTS[str(job.layout)].suffix
        is_file = os.path.basename(out) and not urls.is_url(out) and not os.path.isdir(out)
        if not is_file or (suffix and Path(out).suffix != suffix):
            raise ConfigError(
                f"{Flag('layout', job.layout)} needs a file on disk with a name such as "
                f"tokens{suffix or '.bin'}. Give that to {Flag('out')}."
            )
        return cls(Path(out))

    @property
    def about(self) -> Path:
        """tokens.bin.json: with the suffix replaced, corpus.bin would overwrite corpus.json."""
        return Path(f"{self.ids}.json")

    def part(self, is_aside: bool, shard: int | None = None) -> Self:
        """nanotron and datatrove train on every *.ds below a folder, so that side is no *.ds."""
        side, number = ".validation" * is_aside, "" if shard is None else f".{shard:05}"
        ending = (
            f"{number}.ds{side}" if self.ids.suffix == ".ds" else side + number + self.ids.suffix
        )
        return type(self)(self.ids.with_name(self.ids.stem + ending))

    @property
    def tokenizer(self) -> Path:
        """The folder for a copy of the tokenizer, where datatrove's metadata needs one to name."""
        return Path(f"{self.ids}.tokenizer")

    def description(self) -> dict[str, Any] | None:
        may_be_ours = b'"vocabulary_id"' in head_of(self.about)  # and not a corpus in JSON
        found = json_in(self.about) if may_be_ours else {}
        return found if {"dtype", "vocabulary_id"} <= found.keys() else None

    def owned(self) -> list[Path]:
        """What an earlier run left here. A description that was copied or renamed owns no more."""
        if (description := self.description()) is None:
            return []
        listed = description.get("files")
        names = [*(listed if isinstance(listed, list) else []), self.about.name]
        names += [] if "shards" in description else [self.ids.name]
        return [self.ids.parent / each[0] for each in self._relatives(names)]

    def owned_in_order(self) -> list[str]:
        """Their names, with the descriptions last."""
        owned = sorted(self.owned(), key=lambda path: (path == self.about, path.suffix == ".json"))
        return [path.relative_to(self.ids.parent).as_posix() for path in owned]

    def _relatives(self, names: Iterable[object]) -> list[re.Match[str]]:
        """Those names that a run with this `out` might write."""
        stem, suffix = re.escape(self.ids.stem), re.escape(self.ids.suffix)
        ending = rf"{suffix}(\.validation)?(\.(json|offsets|index|metadata))?"
        ending += rf"|{suffix}\.tokenizer/tokenizer(_config)?\.json"
        ending += r"|\.idx" * (self.ids.suffix == ".bin")
        form = re.compile(rf"{stem}(\.validation)?(\.(?P<shard>[0-9]{{5,18}}))?({ending})")
        return [found for name in names if (found := form.fullmatch(str(name)))]

    def without_own(self, corpus: Corpus) -> Corpus:
        """The files of an earlier run may lie in the corpus's folder."""
        if not (ours := set(map(os.path.realpath, self.owned()))):
            return corpus
        kept = [s for s in corpus.sources if s.named or os.path.realpath(s.location) not in ours]
        return replace(corpus, sources=kept)

    def in_the_way(self, job: EncodeJob) -> set[Path]:
        """The files that are there, and that the job would replace if it had enough shards."""
        shards: set[int | None] = {None}
        if job.shard_tokens:
            found = self._relatives(os.listdir(self.ids.parent) if self.ids.parent.is_dir() else [])
            shards = {int(each["shard"]) for each in found if each["shard"]}
        paths = [*self.tokenizer.glob("*.json")] if job.layout == "datatrove" else []
        for is_aside in [False] if job.validation is None else [False, True]:
            paths.append(self.part(is_aside).about)
            for file in (self.part(is_aside, shard) for shard in shards):
                paths += [file.ids, file.about, *LAYOUTS[str(job.layout)].beside(file.ids)]
        return set(filter(os.path.lexists, paths))

    def check(self, job: EncodeJob, inputs: Sequence[Source]) -> None:
        """The output guard, for all that would be replaced or removed."""
        there, owned = self.in_the_way(job), set(self.owned())
        spare_inputs(sorted(there | owned), inputs)
        for path in sorted(there - owned):
            Output.file(path).check()
        for path in sorted(there):
            if path.is_symlink() or not path.is_file():
                raise ConfigError(f"{Place(path)} is a link or no file. Give {Flag('out')} a file.")
        refuse_foreign(there - owned - {self.ids}, job.force)
        alike = self.ids.parent.glob(f"{glob.escape(self.ids.name.split('.')[0])}*.json")
        for about in sorted(alike) if self.ids.exists() else ():
            if (other := TokenFile(about.with_suffix(""))) != self and self.ids in other.owned():
                raise ArtifactError(
                    f"{Place(self.ids)} is a part of {other.ids.name}, which would be damaged. "
                    f"Choose another {Flag('out')}."
                )

    def describe(self, description: Mapping[str, Any]) -> None:
        self.about.write_bytes((json.dumps(description, indent=2) + "\n").encode())

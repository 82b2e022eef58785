"""Settings for reading a corpus, and for the run that counts it."""

from dataclasses import dataclass
from functools import partial

from vocabframe.errors import ConfigError
from vocabframe.settings import checks as valid
from vocabframe.settings.base import Settings, StrPath

FORMATS = ("text", "jsonl", "json", "parquet", "arrow", "csv", "tsv")
QUOTING = ("csv", "none")
ON_ERROR = ("fail", "skip", "replace")
LEAST_MEMORY = 400 * 10**6  # a lower limit only makes the counts spill sooner


@dataclass(frozen=True)
class ReadConfig(Settings):
    """How sources become documents."""

    text_field: tuple[str, ...] = ()
    format: str | None = None
    encoding: str | None = None
    on_error: str = "fail"
    per_line: bool = False
    max_record_size: int = 256 * 2**20
    max_json_depth: int = 200
    delimiter: str | None = None
    header: int | str | None = None  # its line, or "none"
    quoting: str | None = None
    count_field: str | None = None
    exclude: tuple[str, ...] = ()
    max_skipped: float | None = None
    by: str | None = None  # the field that names each document's group

    def __post_init__(self) -> None:
        names = valid.check_texts("text_field", self.text_field)
        self._set("text_field", tuple(dict.fromkeys(names)))
        self._set("max_record_size", valid.check_size("max_record_size", self.max_record_size))
        valid.check_whole("max_json_depth", self.max_json_depth, 1)
        valid.check_choice("on_error", self.on_error, ON_ERROR)
        valid.check_switch("per_line", self.per_line)
        self._set("exclude", valid.check_texts("exclude", self.exclude))
        for name, check in (
            ("format", partial(valid.check_choice, choices=FORMATS)),
            ("quoting", partial(valid.check_choice, choices=QUOTING)),
            ("encoding", valid.check_encoding),
            ("delimiter", valid.check_delimiter),
            ("header", valid.check_header),
            ("count_field", valid.check_text),
            ("by", valid.check_text),
            ("max_skipped", partial(valid.check_share, zero=True)),
        ):
            if getattr(self, name) is not None:
                self._set(name, check(name, getattr(self, name)))
        if self.count_field in self.text_field:
            raise ConfigError(f"{self.count_field!r} cannot hold both the text and its count.")


@dataclass(frozen=True)
class RunConfig(Settings):
    """Where and with what means counting runs. None of it can change a result."""

    memory_limit: int | None = None
    work_dir: StrPath | None = None
    ray: str | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        if self.memory_limit is not None:
            self._set("memory_limit", valid.check_size("memory_limit", self.memory_limit))

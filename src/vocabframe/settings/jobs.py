"""Settings in a TOML file."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vocabframe.errors import ConfigError, Flag, Place, system_reason
from vocabframe.settings import checks as valid
from vocabframe.settings.base import FORMAT_VERSION, StrPath
from vocabframe.settings.reading import ReadConfig
from vocabframe.settings.scanning import ScanConfig, VocabularyConfig

SETTINGS = (
    *(*VocabularyConfig.names(), *ScanConfig.names(), *ReadConfig.names()),
    *("documents", "by_source"),
)


@dataclass(frozen=True)
class ConfigFile:
    """The path of a file that was read already, with the settings among its keys."""

    path: str
    settings: Mapping[str, Any]

    def __fspath__(self) -> str:
        return self.path


def read_toml(path: StrPath) -> dict[str, Any]:
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(
            Place(path), f": {system_reason(error)}. Check the path after ", Flag("config"), "."
        ) from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(Place(path), f" is not TOML in UTF-8: {error}. Mend the file.") from error
    version = table.pop("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise ConfigError(
            Place(path),
            f" has format_version {version!r}, and this release reads {FORMAT_VERSION}. Upgrade "
            "vocabframe.",
        )
    return table


def read_config(path: StrPath) -> dict[str, Any]:
    """The settings in a TOML file, their names checked."""
    settings = dict(path.settings) if isinstance(path, ConfigFile) else read_toml(path)
    valid.check_known(settings, SETTINGS, f"{path}: ")
    if isinstance(settings.get("stop_words"), str):
        settings["stop_words"] = Path(path).parent / settings["stop_words"]
    return settings

"""Settings in a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

from vocabframe import validation as valid
from vocabframe.config.base import FORMAT_VERSION, StrPath
from vocabframe.config.choosing import VocabularyConfig
from vocabframe.config.reading import ReadConfig
from vocabframe.config.scanning import ScanConfig
from vocabframe.errors import ConfigError, why


def read_config(path: StrPath) -> dict[str, Any]:
    """The settings in a TOML file, their names checked."""
    try:
        settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {why(error)}. Check the path after --config.") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not TOML in UTF-8: {error}. Mend the file.") from error
    version = settings.pop("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise ConfigError(
            f"{path} has format_version {version!r}, and this release reads {FORMAT_VERSION}. "
            "Upgrade vocabframe."
        )
    known = [*VocabularyConfig.names(), *ScanConfig.names(), *ReadConfig.names(), "documents"]
    valid.check_known(settings, [*known, "by_source"], f"{path}: ")
    if isinstance(settings.get("stop_words"), str):
        settings["stop_words"] = Path(path).parent / settings["stop_words"]
    return settings

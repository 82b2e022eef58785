"""Every option, declared once; job files; identities. Nothing here loads a heavy library."""

from vocabframe.settings.base import FORMAT_VERSION, StrPath, given, identity
from vocabframe.settings.reading import FORMATS, LEAST_MEMORY, ReadConfig, RunConfig
from vocabframe.settings.scanning import (
    REQUIRED_RESERVED,
    SCANNER_RULES,
    GroupConfig,
    ScanConfig,
    VocabularyConfig,
)

__all__ = [
    "FORMATS",
    "FORMAT_VERSION",
    "LEAST_MEMORY",
    "REQUIRED_RESERVED",
    "SCANNER_RULES",
    "GroupConfig",
    "ReadConfig",
    "RunConfig",
    "ScanConfig",
    "StrPath",
    "VocabularyConfig",
    "given",
    "identity",
]

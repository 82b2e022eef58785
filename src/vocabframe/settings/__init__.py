"""Every option, declared once; job files; identities. Nothing here loads a heavy library."""

from vocabframe.settings.base import FORMAT_VERSION, StrPath, given, identity
from vocabframe.settings.reading import LEAST_MEMORY, ReadConfig, RunConfig
from vocabframe.settings.scanning import GroupConfig, ScanConfig, VocabularyConfig

__all__ = [
    "FORMAT_VERSION",
    "LEAST_MEMORY",
    "GroupConfig",
    "ReadConfig",
    "RunConfig",
    "ScanConfig",
    "StrPath",
    "VocabularyConfig",
    "given",
    "identity",
]

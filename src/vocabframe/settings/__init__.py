"""Frozen, validated settings and their identity."""

from vocabframe.settings.base import EXPORT_FORMATS, FORMAT_VERSION, StrPath, given, identity
from vocabframe.settings.commands import BuildOptions, CorpusOptions, CountOptions, ScanOptions
from vocabframe.settings.jobs import read_config
from vocabframe.settings.reading import (
    FORMATS,
    LEAST_MEMORY,
    ON_ERROR,
    QUOTING,
    ReadConfig,
    RunConfig,
)
from vocabframe.settings.scanning import (
    KINDS,
    NORMAL_FORMS,
    REQUIRED_RESERVED,
    SCANNER_RULES,
    SCANNERS,
    GroupConfig,
    ScanConfig,
    VocabularyConfig,
)

__all__ = [
    "EXPORT_FORMATS",
    "FORMATS",
    "FORMAT_VERSION",
    "KINDS",
    "LEAST_MEMORY",
    "NORMAL_FORMS",
    "ON_ERROR",
    "QUOTING",
    "REQUIRED_RESERVED",
    "SCANNERS",
    "SCANNER_RULES",
    "BuildOptions",
    "CorpusOptions",
    "CountOptions",
    "GroupConfig",
    "ReadConfig",
    "RunConfig",
    "ScanConfig",
    "ScanOptions",
    "StrPath",
    "VocabularyConfig",
    "given",
    "identity",
    "read_config",
]

"""Frozen, validated settings and their identity."""

from vocabframe.config.base import EXPORT_FORMATS, FORMAT_VERSION, StrPath, given, identity
from vocabframe.config.choosing import REQUIRED_RESERVED, VocabularyConfig
from vocabframe.config.files import read_config
from vocabframe.config.options import BuildOptions, CorpusOptions, CountOptions, ScanOptions
from vocabframe.config.reading import (
    FORMATS,
    LEAST_MEMORY,
    ON_ERROR,
    QUOTING,
    ReadConfig,
    RunConfig,
)
from vocabframe.config.scanning import (
    KINDS,
    NORMAL_FORMS,
    SCANNER_RULES,
    SCANNERS,
    GroupConfig,
    ScanConfig,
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

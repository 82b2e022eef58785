"""The former name of `Configured`."""

from vocabframe.formats.base import Configured

Portable = Configured

"""Snowball's stemmers and stop lists, which come with the extra `words`."""

import runpy
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from vocabframe.errors import ConfigError, require
from vocabframe.settings import ScanConfig

# The English list has "s", "ll" and their like alone, but the default scanner keeps "we'll" whole.
_CONTRACTIONS = """
    i'm i've i'd i'll he's he'd he'll she'd she'll it'd it'll we're we've we'd we'll they're they've
    they'd they'll that's there's here's what's who's let's can't cannot
"""


def stems(words: Sequence[str], config: ScanConfig) -> list[str]:
    """A word of which nothing would be left stays as it is."""
    snowball = require("Stemmer", "words")
    if config.stemmer != snowball.version():
        raise ConfigError(
            f"These settings name PyStemmer {config.stemmer}, and {snowball.version()} here may "
            f"give other stems. Install PyStemmer {config.stemmer}, or build again."
        )
    # A stemmer serves one thread, and knows one apostrophe.
    found = snowball.Stemmer(config.stem, 0).stemWords([word.replace("’", "'") for word in words])
    return [stem or word for stem, word in zip(found, words, strict=True)]


def stop_list(language: str) -> list[str]:
    """Only the file of lists is run: bm25s itself imports SciPy, tqdm and JAX if they are there."""
    package = find_spec("bm25s") or require("bm25s", "words").__spec__
    lists = runpy.run_path(str(Path(str(package.origin)).with_name("stopwords.py")))
    if language == "english":
        return [*lists["STOPWORDS_EN_PLUS"], *_CONTRACTIONS.split()]
    return list(lists[f"STOPWORDS_{language.upper()}"])

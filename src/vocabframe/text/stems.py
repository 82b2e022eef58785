"""Snowball's stemmers and stop lists, which come with the extra `words`."""

from collections.abc import Sequence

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
    lists = require("bm25s.stopwords", "words")
    if language == "english":
        return [*lists.STOPWORDS_EN_PLUS, *_CONTRACTIONS.split()]
    return list(getattr(lists, f"STOPWORDS_{language.upper()}"))

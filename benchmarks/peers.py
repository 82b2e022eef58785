"""What one would run instead of `vocabframe build`:  peers.py NAME OUT FILE...|@LIST"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator

SIZE = 50_000
# A little simpler than the default scanner, in the peers' favour.
LETTERS = r"[\p{L}&&[^\p{Han}]][\p{M}\p{L}&&[^\p{Han}]]*"
PATTERN = rf"{LETTERS}(?:['’]{LETTERS})*|\p{{N}}+|\s|\S\p{{M}}*"
RE2_PATTERN = r"\p{Han}|\pL[\pL\pM]*(?:['’]\pL[\pL\pM]*)*|\pN+|\s|\S\pM*"


def wordlevel(_: str, files: list[str]) -> None:
    import tokenizers

    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(unk_token="<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    trainer = tokenizers.trainers.WordLevelTrainer(vocab_size=SIZE, show_progress=False)
    tokenizer.train(files, trainer)


def polars(_: str, files: list[str]) -> None:
    import polars as pl

    tokens = pl.scan_lines(files).select(text=pl.col("line").str.extract_all(PATTERN))
    counts = tokens.explode("text").group_by("text").len()
    counts.sort("len", "text", descending=[True, False]).collect()


def duckdb(_: str, files: list[str]) -> None:
    import duckdb

    query = """
        select text, count(*) as n from (
            select unnest(regexp_extract_all(line, $pattern)) as text
            from read_csv($files, columns = {'line': 'varchar'}, delim = e'\\x01', quote = '',
                          escape = '', header = false, auto_detect = false, strict_mode = false)
        ) group by text order by n desc, text limit $size
    """
    duckdb.execute(query, {"pattern": RE2_PATTERN, "files": files, "size": SIZE}).fetchall()


def gensim(_: str, files: list[str]) -> None:
    from gensim.corpora import Dictionary

    Dictionary(_tokenized(files), prune_at=None).filter_extremes(1, 1.0, SIZE)


def counter(_: str, files: list[str]) -> None:
    counts = Counter[str]()
    for tokens in _tokenized(files):
        counts.update(tokens)
    counts.most_common(SIZE)


def _tokenized(files: list[str]) -> Iterator[list[str]]:
    import re

    for name in files:
        with open(name, encoding="utf-8") as file:
            while lines := file.readlines(2**16):
                yield re.findall(r"\w+|[^\w\s]+", "".join(lines))


def reference(out: str, files: list[str]) -> None:
    """The tests' plain scanner, for checking and not for timing."""
    sys.path.insert(0, f"{sys.path[0]}/../tests")
    from reference import tokens

    counts = Counter[str]()
    for name in files:
        with open(name, encoding="utf-8-sig", newline="") as file:
            while lines := file.readlines(2**20):
                counts.update(tokens("".join(lines)))
    with open(out, "w") as file:
        json.dump(counts, file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(fromfile_prefix_chars="@")
    parser.add_argument("words", nargs="+")
    name, out, *files = parser.parse_args().words
    globals()[name](out, files)

"""Words and pairs in the paragraphs of two prose files, beside scikit-learn's CountVectorizer."""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

import corpora
from harness import VOCABFRAME, measure, print_table, side_by_side

FILES = ("gcide.txt", "python-doc.txt")
PATTERN = r"[\p{L}\p{N}_]{2,}"  # CountVectorizer's own, with \w as Python reads it


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    step = (sys.executable, __file__, "--step")
    with tempfile.TemporaryDirectory() as scratch:
        corpus = f"{scratch}/paragraphs.parquet"
        measure((*step, "paragraphs", corpus))
        options = ("--ngrams", "2", "--lowercase", "--normalize", "none", "--pattern", PATTERN)
        options += ("--no-adjacent", "--max-size", "50000")
        ours = (*VOCABFRAME, "build", corpus, *options, "--out")
        commands = {
            "vocabframe": (*ours, f"{scratch}/plain"),
            "--memory-limit 400MB": (*ours, f"{scratch}/limited", "--memory-limit", "400MB"),
            "--documents": (*ours, f"{scratch}/documents", "--documents"),
            "CountVectorizer": (*step, "vectorize", corpus),
        }
        print_table(side_by_side(commands, runs), "vocabframe")
        check(corpus, Path(scratch, "documents"))


def paragraphs(out: str) -> None:
    import polars as pl

    texts = ((corpora.prose() / name).read_text("utf-8") for name in FILES)
    found = [part for text in texts for part in re.split(r"\n\s*\n", text) if part.strip()]
    pl.DataFrame({"text": found}).write_parquet(out)


def vectorize(corpus: str):
    import pyarrow.parquet as pq
    from sklearn.feature_extraction.text import CountVectorizer

    vectorizer = CountVectorizer(ngram_range=(1, 2))
    matrix = vectorizer.fit_transform(pq.read_table(corpus)["text"].to_pylist())
    return vectorizer.vocabulary_, matrix


def check(corpus: str, folder: Path) -> None:
    import pyarrow.parquet as pq

    columns, matrix = vectorize(corpus)
    sums = list(zip(matrix.sum(0).A1.tolist(), matrix.getnnz(0).tolist(), strict=True))
    table = pq.read_table(folder / "counts.parquet").to_pydict()
    ours = dict(
        zip(table["text"], zip(table["count"], table["documents"], strict=True), strict=True)
    )
    differing = ours.items() ^ {(text, sums[at]) for text, at in columns.items()}
    if differing:
        sys.exit(f"{len(differing):,} rows differ: {json.dumps(sorted(differing)[:20])}")
    print(f"\nAll {len(ours):,} counts and document counts equal CountVectorizer's.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--step"]:
        {"paragraphs": paragraphs, "vectorize": vectorize}[sys.argv[2]](sys.argv[3])
    else:
        main()

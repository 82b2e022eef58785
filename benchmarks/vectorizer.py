"""`vf.Vectorizer` beside CountVectorizer, in one process: a document, folds, a large corpus."""

import argparse
import re
import statistics
import sys
import time

import corpora
import numpy as np
from phrases import FILES
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import vocabframe as vf

SHORT = 7600  # texts of 150 to 350 characters, half from each file


def pair(ngrams: int, **more: str) -> tuple:
    return vf.Vectorizer(ngram_range=(1, ngrams), **more), CountVectorizer(ngram_range=(1, ngrams))


def timed(name: str, work, both: tuple, runs: int, per: int = 1) -> None:
    """The two alternate, and the medians count."""
    rounds = []
    for vectorizer in both * runs:
        start = time.perf_counter(), time.process_time()
        work(vectorizer)
        rounds.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    (ours, cpu), (theirs, their_cpu) = (
        [1000 * statistics.median(times) / per for times in zip(*rounds[at::2], strict=True)]
        for at in (0, 1)
    )
    cells = f"{ours:,.2f} | {theirs:,.2f} | {ours / theirs:.2f} | {cpu / their_cpu:.2f}"
    print(f"| {name} | {cells} |", flush=True)


def measure(ngrams: int, parts: list[list[str]], runs: int, large: int) -> None:
    fitting = ([p for p in part if 150 <= len(p) <= 350] for part in parts)
    short = [p for part in fitting for p in part[:: len(part) * 2 // SHORT][: SHORT // 2]]
    labels = np.arange(len(short)) < SHORT // 2
    ours, theirs = both = tuple(each.fit(short[::2]) for each in pair(ngrams))
    columns = [theirs.vocabulary_[text] for text in ours.get_feature_names_out()]
    if (ours.transform(short) != theirs.transform(short)[:, columns]).nnz:
        sys.exit("The matrices differ.")
    unseen, name = short[1::2], "words" if ngrams == 1 else "words and pairs"

    def one_by_one(vectorizer):
        for text in unseen:
            vectorizer.transform([text])

    def folds(vectorizer):
        cross_val_score(make_pipeline(vectorizer, MultinomialNB()), short, labels)

    timed(f"{name}: `transform` of one document", one_by_one, both, runs, len(unseen))
    both = tuple(each.fit(short[::2]) for each in pair(ngrams, pattern=r"\b\w\w+\b"))
    timed(f"{name}: the same with a pattern that has `\\b`", one_by_one, both, runs, len(unseen))
    timed(f"{name}: 5 folds of {len(short):,} short texts", folds, pair(ngrams), runs)
    texts = [paragraph for part in parts for paragraph in part][:large]
    title = f"{name}: `fit_transform` of {sum(map(len, texts)) / 1e6:.0f} MB"
    timed(title, lambda vectorizer: vectorizer.fit_transform(texts), pair(ngrams), runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--large", type=int, default=200_000, help="paragraphs")
    arguments = parser.parse_args()
    files = ((corpora.prose() / name).read_text("utf-8") for name in FILES)
    parts = [[p for p in re.split(r"\n\s*\n", text) if p.strip()] for text in files]
    print("| | Vectorizer, ms | CountVectorizer, ms | time | CPU time |\n|---|--:|--:|--:|--:|")
    for ngrams in (1, 2):
        measure(ngrams, parts, arguments.runs, arguments.large)

"""Long runs of words in 30 MB of English, beside a Polars query that keeps those that repeat."""

import argparse
import sys
import tempfile

import corpora
from harness import VOCABFRAME, measure, print_table, side_by_side

FILES = ("python-doc.txt", "gcide.txt")
SIZE, LINES, N = 30 * 10**6, 100, 13  # characters; lines in a document; words in a run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    step = (sys.executable, __file__, "--step")
    with tempfile.TemporaryDirectory() as scratch:
        corpus, theirs, out = (f"{scratch}/{name}" for name in ("en.parquet", "peer", "out"))
        measure((*step, "documents", corpus))
        build = (*VOCABFRAME, "build", corpus, "--out", out)
        alike = (*build, "--lowercase", "--pattern", "[a-z]+", "--no-adjacent")
        options = ("--ngrams 5 --max-size 50000", f"--ngrams {N}-{N} --min-count 2")
        commands = {
            "Polars, runs of 13": (*step, "query", corpus, theirs),
            "--words --ngrams 5": (*build, "--words", "--ngrams", 5),
            **{words: (*alike, *words.split()) for words in options},
        }
        print_table(side_by_side(commands, runs), "Polars, runs of 13")
        check(theirs, f"{out}/vocabulary.parquet")


def documents(out: str) -> None:
    import polars as pl

    text = "".join((corpora.prose() / name).read_text("utf-8") for name in FILES)
    lines = text[:SIZE].split("\n")
    texts = ["\n".join(lines[at : at + LINES]) for at in range(0, len(lines), LINES)]
    pl.DataFrame({"text": texts}).write_parquet(out)


def query(corpus: str, out: str) -> None:
    import polars as pl

    word, document = pl.col("text"), pl.col("document")
    lists = pl.scan_parquet(corpus).select(word.str.to_lowercase().str.extract_all("[a-z]+"))
    tokens = lists.with_row_index("document").explode("text").drop_nulls()
    run = pl.concat_str([word.shift(-ahead) for ahead in range(N)], separator=" ")
    counts = tokens.with_columns(run).filter(document == document.shift(1 - N)).group_by("text")
    repeated = counts.len("count").filter(pl.col("count") > 1)
    repeated.sort("count", "text", descending=[True, False]).sink_parquet(out)


def check(theirs: str, ours: str) -> None:
    import polars as pl

    rows = pl.read_parquet(ours).filter(reserved=False).select("text", "count").rows()
    if rows != pl.read_parquet(theirs).rows():
        sys.exit("The runs that repeat differ.")
    print(f"\nAll {len(rows):,} runs that repeat equal the query's, with their counts and order.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--step"]:
        {"documents": documents, "query": query}[sys.argv[2]](*sys.argv[3:])
    else:
        main()

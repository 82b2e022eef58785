"""Tables as programs and people leave them: each is read right, or stops the run."""

import csv
import io
import os
import random

import pytest
from support import opened

import vocabframe as vf

WORDS = [
    "red fox",
    "owl",
    "text",
    "Text",
    "a, b",
    "a; b",
    "a|b",
    '5" nail',
    '"Go" I said',
    '"Stop"',
]
WORDS += ["two\nlines", "one\n\ntext", "x\ty", "2,b", "C:\\dir", "NA", "é 山", "content"]
COLUMNS = {
    "id": lambda rng, n: str(n + 1),
    "score": lambda rng, n: rng.choice(["1.5", "3", "", "NA"]),
    "day": lambda rng, n: f"2026-01-{n % 28 + 1:02}",
    "kind": lambda rng, n: rng.choice(["text", "image", "content", ""]),
    "user name": lambda rng, n: rng.choice(WORDS),
}
TITLES = [["Our reviews"], ["Text"], ["Sales, north; south"], ["Made", "2026-01-01"], []]
STYLES = ["minimal", "all", "raw", "spark", "r"]


def spelled(rows, delimiter, style):
    if style in ("minimal", "all"):
        sink, quoting = io.StringIO(), csv.QUOTE_ALL if style == "all" else csv.QUOTE_MINIMAL
        csv.writer(sink, delimiter=delimiter, quoting=quoting).writerows(rows)
        return sink.getvalue()

    def cell(text):
        if style == "raw" or (style == "spark" and not {delimiter, '"', "\n"} & set(text)):
            return text
        text = text.replace("\\", "\\\\") if style == "spark" else text
        return '"{}"'.format(text.replace('"', '\\"'))

    return "".join(delimiter.join(map(cell, row)) + "\n" for row in rows)


def table(rng):
    """Its suffix and content, its texts, and whether a CSV writer left it with a named text."""
    style = rng.choice(STYLES)
    delimiter = "\t" if style == "raw" else rng.choice(",;\t|")
    words = [w for w in WORDS if style != "raw" or not {"\t", "\n"} & set(w)]
    others = rng.sample(sorted(COLUMNS), rng.randint(0, 3))
    name, at = rng.choice(["text", "text", "Content", "review", None]), rng.randint(0, len(others))
    texts = [rng.choice(words) for _ in range(rng.randint(1, 12))]
    rows = [[COLUMNS[each](rng, n) for each in others] for n in range(len(texts))]
    rows = [[*row[:at], text, *row[at:]] for row, text in zip(rows, texts, strict=True)]
    rows = [[c if c in words or c not in WORDS else "owl" for c in row] for row in rows]
    # Left out here and below: files that are, to the byte, a plain table or one under a title.
    if name is None:
        top = [n for n, row in enumerate(rows) if not any(each[-1] for each in rows[:n])]
        for n in top:
            rows[n] = ["owl" if c.lower() in ("text", "content") else c for c in rows[n]]
        texts = [row[at] for row in rows]
    if style == "r":
        rows = [[str(n + 1), *row] for n, row in enumerate(rows)]
    header = [[*others[:at], name, *others[at:]]] if name else []
    title = (
        [rng.choice(TITLES) for _ in range(rng.randint(1, 2))]
        if name and rng.random() < 0.3
        else []
    )
    title = [row for row in title if row != ["Text"] or (others and name != "review")]
    if title and rng.random() < 0.5:  # as a spreadsheet fills them out
        title = [row + [""] * (len(header[0]) - len(row)) for row in title]
    is_plain = style in ("minimal", "all") and name in ("text", "Content") and not title
    suffix = "tsv" if delimiter == "\t" else "csv"
    return suffix, spelled(title + header + rows, delimiter, style), texts, is_plain


@pytest.mark.parametrize("seed", range(int(os.environ.get("TABLE_SEEDS", 2))))
def test_no_table_is_misread(tmp_path, seed):
    rng, wrong, read = random.Random(seed), [], 0
    for _ in range(250):
        suffix, content, texts, is_plain = table(rng)
        (path := tmp_path / f"a.{suffix}").write_bytes(content.encode())
        try:
            found = [text for batch in opened(path).batches(None) for text in batch.texts.tolist()]
        except vf.CorpusError as error:
            found = texts if error.options and not is_plain else error
        else:
            read += 1
        wrong += [] if found == texts else [(content, found)]
    assert wrong == [] and read > 75

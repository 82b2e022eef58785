r"""Show a token or a phrase with the text around it

TOKEN may be typed as vocabulary.txt shows it. Reading stops once there are enough.

examples:
  vocabframe contexts output harbour corpus/
  vocabframe contexts output 'new york' news.jsonl --limit 100 --width 60
"""

import argparse
import re
from typing import TYPE_CHECKING

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import show
from vocabframe.show.text import printable, quote, unescape, width

if TYPE_CHECKING:
    import polars as pl


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="what build wrote")
    add("token", metavar="TOKEN", help="one token, or several in a row")
    options.add_sources(parser)
    add("--limit", type=int, default=20, metavar="N", help="occurrences (default: 20)")
    add("--width", type=int, default=40, metavar="N", help="characters on each side (default: 40)")
    options.add_json(parser)
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    sources, vocabulary = options.sources(args), vf.load(args.folder)
    token = args.token if args.token in vocabulary else unescape(args.token)
    settings = options.corpus_options(args)
    rows = vf.contexts(vocabulary, token, sources, limit=args.limit, width=args.width, **settings)
    lines = _lines(rows) if len(rows) else [f"{quote(token)} does not occur."]
    show(args, {"rows": rows.to_dicts()}, "\n".join(lines))
    return 0


def _lines(rows: "pl.DataFrame") -> list[str]:
    """Where each stands, and then the texts with the occurrences one below the other."""
    cells, with_rows = [], {*rows.filter(rows["row"] > 0)["source"]}
    for hit in rows.iter_rows(named=True):
        row = f", row {hit['row']}" if hit["source"] in with_rows else ""
        place = f"{hit['source']}{row}, line {hit['line']}"
        parts = (place, hit["before"], f"[{hit['text']}]{hit['after']}")
        cells.append([printable(re.sub(r"\s", " ", part)) for part in parts])
    room = max(width(place + before) for place, before, _ in cells) + 2
    return [p + " " * (room - width(p + before)) + before + rest for p, before, rest in cells]

"""Turn text into IDs

Without --out, the bytes of one FILE or of standard input are one document, taken as they are.
With --out, the sources are read as a corpus, and the IDs go to a flat file for training.

examples:
  echo 'Unbelievably simple' | vocabframe encode output
  vocabframe encode output notes.txt --no-bos
  vocabframe encode output corpus/ --out tokens.bin     and tokens.bin.json, which describes it
"""

import argparse
import itertools
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import BinaryIO

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import add_force, show
from vocabframe.display import plural


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="what build, harris or trim wrote")
    add(
        "sources",
        nargs="*",
        metavar="FILE",
        help="default: standard input; with --out, any sources",
    )
    add("--no-bos", dest="bos", action="store_false", help="put no BOS before a document")
    add("--out", metavar="FILE", help="write little-endian uint16 here, or uint32 where needed")
    add_force(parser)
    options.add_json(parser)
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.out is None:
        if len(args.sources) > 1 or set(options.corpus_options(args)) - {"progress"}:
            args.usage_error("several sources and the options for reading them need --out")
        _print_ids(args)
        return 0
    args.sources = args.sources or ([] if args.manifest else ["-"])
    sources, reading = options.sources(args), options.corpus_options(args)
    facts = vf.encode(args.folder, sources, out=args.out, bos=args.bos, force=args.force, **reading)
    text = (
        f"Wrote {plural(facts['tokens'], 'token')} of {plural(facts['documents'], 'document')} "
        f"to {args.out} as {facts['dtype']}, and their description to {args.out}.json."
    )
    show(args, facts | {"out": args.out}, text)
    return 0


def open_input(name: str) -> AbstractContextManager[BinaryIO]:
    if name == "-" and sys.stdin is None:
        raise vf.CorpusError("Standard input is closed. Name a FILE.")
    return nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb")


def _print_ids(args: argparse.Namespace) -> None:
    from vocabframe.coding.text import encode_stream
    from vocabframe.corpus.batches import BLOCK
    from vocabframe.methods import method_of

    codec = method_of(args.folder).codec()
    lead, gap, end = ('{"ids": [', ", ", "]}") if args.json else ("", " ", "")
    with open_input(args.sources[0] if args.sources else "-") as file:
        head = file.read(BLOCK)
        if not codec.is_lossless:
            head = head.removeprefix(b"\xef\xbb\xbf")
        blocks = itertools.chain([head], iter(lambda: file.read(BLOCK), b""))
        between = ""
        for ids in encode_stream(codec, blocks, bos=args.bos):
            sys.stdout.write(lead + between * bool(len(ids)) + gap.join(map(str, ids.tolist())))
            lead, between = "", gap if len(ids) else between
    print(end)

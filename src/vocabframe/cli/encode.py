"""Turn text into IDs

Without --out, the bytes of one FILE or of standard input are one document, taken as they are.
With --out, the sources are read as a corpus, and the IDs go to a flat file for training.

examples:
  echo 'Unbelievably simple' | vocabframe encode output
  vocabframe encode output notes.txt --no-bos
  vocabframe encode output corpus/ --out tokens.bin     tokens.bin.json describes the files
  vocabframe encode openai-community/gpt2 corpus/ --out tokens.bin --no-bos --eos --validation 0.01
"""

import argparse
import itertools
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import add_force, show
from vocabframe.show.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_tokenizer(parser)
    add(
        "sources",
        nargs="*",
        metavar="FILE",
        help="default: standard input; with --out, any sources",
    )
    add("--no-bos", dest="bos", action="store_false", help="put no BOS before a document")
    add("--eos", action="store_true", help="end each document with EOS")
    add("--allow-special", action="store_true", help="read reserved spellings as those tokens")
    add("--validation", type=float, metavar="F", help="set this share of the documents aside")
    add("--out", metavar="FILE", help="write little-endian uint16 here, or uint32 where needed")
    add_force(parser)
    options.add_json(parser)
    options.add_corpus_options(parser)


def add_tokenizer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR|TOKENIZER",
        help="a result of vocabframe's; or a tokenizer.json, its folder or its hub name",
    )
    parser.add_argument("--revision", metavar="REF", help="of a tokenizer on the hub")


def run(args: argparse.Namespace) -> int:
    if args.out is None:
        if len(args.sources) > 1 or set(options.corpus_options(args)) - {"progress"}:
            args.usage_error("several sources and the options for reading them need --out")
        if args.validation is not None:
            args.usage_error("--validation needs --out")
        _print_ids(args)
        return 0
    args.sources = args.sources or ([] if args.manifest else ["-"])
    sources, reading = options.sources(args), options.corpus_options(args)
    names = ("out", "bos", "eos", "allow_special", "revision", "validation", "force")
    facts = vf.encode(args.folder, sources, **{n: getattr(args, n) for n in names}, **reading)
    text = (
        f"Wrote {_amount(facts)} to {args.out} as {facts['dtype']}, their offsets to "
        f"{args.out}.offsets, and their description to {args.out}.json."
    )
    if held := facts.get("validation"):
        text += f"\nSet {_amount(held)} aside in {Path(args.out).with_name(held['file'])}."
    show(args, facts | {"out": args.out}, text)
    return 0


def _amount(facts: dict[str, Any]) -> str:
    return f"{plural(facts['tokens'], 'token')} of {plural(facts['documents'], 'document')}"


def open_input(name: str) -> AbstractContextManager[BinaryIO]:
    if name == "-" and sys.stdin is None:
        raise vf.CorpusError("Standard input is closed. Name a FILE.")
    return nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb")


def _print_ids(args: argparse.Namespace) -> None:
    from vocabframe.coding.framing import Framing, encode_stream
    from vocabframe.coding.opening import open_tokenizer
    from vocabframe.corpus.batches import BLOCK
    from vocabframe.corpus.open.encodings import SNIFF, detect, to_utf8

    opened = open_tokenizer(args.folder, args.revision)
    framing = Framing.of(opened, args.bos, args.eos, args.allow_special)
    lead, gap, end = ('{"ids": [', ", ", "]}") if args.json else ("", " ", "")
    with open_input(args.sources[0] if args.sources else "-") as file:
        head = file.read(BLOCK)
        blocks: Iterable[bytes] = itertools.chain([head], iter(lambda: file.read(BLOCK), b""))
        if not opened.codec.is_lossless:
            blocks = to_utf8(blocks, *detect(head[:SNIFF], None))
        between = ""
        for ids in encode_stream(framing, blocks):
            sys.stdout.write(lead + between * bool(len(ids)) + gap.join(map(str, ids.tolist())))
            lead, between = "", gap if len(ids) else between
    print(end)

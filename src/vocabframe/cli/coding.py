"""Runs the commands that put a vocabulary to use."""

import itertools
import json
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import vocabframe as vf
from vocabframe.cli.console import Console
from vocabframe.corpus import batches
from vocabframe.corpus.open.encodings import by_mark, to_utf8
from vocabframe.encoding.api import encode_corpus
from vocabframe.encoding.decoding import decoded, one_document, parse_ids, read_tokens
from vocabframe.encoding.framing import Framing, encode_stream
from vocabframe.encoding.opening import open_tokenizer
from vocabframe.errors import UsageError
from vocabframe.settings.coding import DecodeJob, EncodeJob, ExportJob
from vocabframe.settings.jobs import call
from vocabframe.show.text import plural


def encode(job: EncodeJob, console: Console) -> None:
    if job.out is None:
        return _print_ids(job, console)
    work: dict[str, int] = {}
    facts = encode_corpus(job if job.source or job.manifest else job.replace(source="-"), work)
    lines = [f"Wrote {_amount(facts)} to {job.out}."]
    if shards := facts.get("shards"):
        lines.append(f"They lie in {plural(len(shards), 'shard')}, from {shards[0]['file']} on.")
    lines += [f"  {e['source']} x {e['weight']:g}: {_amount(e)}" for e in facts.get("sources", ())]
    if held := facts.get("validation"):
        lines.append(f"Set {_amount(held)} aside in {held['file']}.")
    if parts := facts.get("parts"):
        kept, gone = facts["reused_shards"], facts["removed_shards"]
        lines.append(f"Parts: {len(parts) - kept:,} encoded, {kept:,} unchanged, {gone:,} removed.")
    if lengths := facts.get("lengths"):
        told = "A chat has {median:,} tokens at the median, {p95:,} at the 95th percentile and "
        lines.append((told + "{longest:,} at most.").format_map(lengths))
    if reused := work.get("reused_shards"):
        lines.append(f"The work folder had {reused:,} of {plural(work['shards'], 'part')} ready.")
    done = {"reused_shards": reused, "encoded_bytes": work["counted_bytes"]} if work else {}
    console.show(facts | done | {"out": job.out}, "\n".join(lines))


def _amount(facts: dict[str, Any]) -> str:
    return f"{plural(facts['tokens'], 'token')} of {plural(facts['documents'], 'document')}"


def _print_ids(job: EncodeJob, console: Console) -> None:
    name, *others = job.source or ["-"]
    if others:
        raise UsageError("several sources need --out")
    job.check_for_one_text()
    opened = open_tokenizer(job.vocabulary, job.revision, job.pat_str)
    framing = Framing.of(opened, job.bos, job.eos, job.allow_special)
    lead, gap = ('{"ids": [', ", ") if console.flags.json else ("", " ")
    with _open_input(name) as file:
        head, rest = file.read(batches.BLOCK), iter(lambda: file.read(batches.BLOCK), b"")
        blocks: Iterable[bytes] = itertools.chain([head], rest)
        if not opened.codec.is_lossless:
            blocks = to_utf8(blocks, *by_mark(head, "standard input" if name == "-" else name))
        between = ""
        for ids in encode_stream(framing, blocks):
            sys.stdout.write(lead + between * bool(len(ids)) + gap.join(map(str, ids.tolist())))
            lead, between = "", gap if len(ids) else between
    print(f'], "notices": {json.dumps(console.notices)}}}' if console.flags.json else "")


def decode(job: DecodeJob, console: Console) -> None:
    opened = open_tokenizer(job.vocabulary, job.revision, job.pat_str)
    if job.ids == "-" or (documents := read_tokens(Path(job.ids), opened)) is None:
        with _open_input(job.ids) as file:
            ids = parse_ids(file.read(), "standard input" if job.ids == "-" else job.ids)
        documents = [one_document(opened.codec, ids)]
    parts = decoded(opened.codec, documents)
    if console.flags.json:
        console.show({"text": b"".join(parts).decode(errors="replace")}, "")
    else:
        sys.stdout.buffer.writelines(parts)


def export(job: ExportJob, console: Console) -> None:
    facts = call(vf.export, job)
    lines = [f"Wrote {plural(facts['size'], 'entry', 'entries')} to {job.out}."]
    if "pre" in facts:
        held = "a whole model" if "tensors" in facts else "the tokenizer alone"
        lines.append(f"It holds {held}, and its tokenizer.ggml.pre is {facts['pre']}.")
    if finer := facts.get("requantized"):
        lines.append(f"The new rows made {' and '.join(finer)} Q8_0, which is finer than before.")
    if consumer := facts.get("checked_by"):
        lines.append(f"{consumer} gives the same IDs and text for a sample.")
    console.show(facts, "\n".join(lines))


def _open_input(name: str) -> AbstractContextManager[BinaryIO]:
    if name == "-" and sys.stdin is None:
        raise vf.CorpusError("Standard input is closed. Name a FILE.")
    return nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb")

"""A user's program, written against release 0.1.0 and its manual. It is never edited.

Run it in an empty folder, with the path of `fixtures/formats/v1` as its argument.
"""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import vocabframe as vf

warnings.simplefilter("ignore", vf.VocabframeWarning)
STORED = Path(sys.argv[1])
Path("corpus").mkdir()
Path("corpus/a.txt").write_text("b a b\n")
Path("corpus/b.jsonl").write_text('{"text": "C b"}\n{"text": null}\n')


def command(*words):
    line = [sys.executable, "-m", "vocabframe", *map(str, words), "--json"]
    return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)


vocab = vf.build("corpus", max_size=7, lowercase=True, documents=True, memory_limit="1GB")
assert list(vocab.token_to_id) == ["<pad>", "<unk>", "<bos>", "<eos>", " ", "b", "\n"]
assert vocab.frame.row(5) == (5, "b", 3, "word", False, 2)
assert (vocab.header["excluded_types"], vocab.header["total_tokens"]) == (2, 9)
for _ in range(2):
    vocab.save("vocab")
assert vf.load("vocab") == vf.load("vocab/vocabulary.parquet") == vocab
assert vf.verify("vocab", "corpus").recounted and vf.verify("vocab").problems == ()
assert vf.explain(vocab, "c").facts["cut_by"] == "max_size"
assert vf.explain("vocab", " ", "b").facts["rule"] == "text"

parts = [vf.count(Path(name), lowercase=True) for name in ("corpus/a.txt", "corpus/b.jsonl")]
both = parts[0] + parts[1]
both.save("counts.parquet")
assert (both.total_types, both.total_tokens, both.total_documents) == (5, 9, 2)
assert both.settings["lowercase"] and both.manifest["null_rows"].to_list() == [0, 1]
assert vf.load_counts("counts.parquet").frame.equals(pl.concat(both.batches()))
assert vf.build(counts="counts.parquet", min_count=2).id_to_token[5] == "b"
assert vf.build(iter(["z"]), extend="vocab", max_size=9).token_to_id["z"] == 7
assert len(vf.build(records=vf.token_records("corpus"), drop_kind="space")) == 8

assert vf.encode(vocab, "B c") == [2, 5, 4, 1] and vf.decode(vocab, [2, 5, 4, 1]) == "b <unk>"
for _ in range(2):
    vf.export(vocab, format="huggingface", out="tokenizer.json")
    about = vf.encode(vocab, "corpus", out="tokens.bin")
assert np.fromfile("tokens.bin", about["dtype"]).tolist() == [2, 5, 4, 1, 4, 5, 6, 2, 1, 4, 5]
audit = vf.audit(vocab, "corpus", dim=2, max_unknown=0.1)
assert (audit.tokens, audit.unknown_tokens, len(audit.failures)) == (9, 2, 1)
assert vf.audit("tokenizer.json", "corpus").facts["unknown_tokens"] == 2
assert vf.sizes("vocab", at=6)["coverage"].to_list() == [0.6]
changes = vf.diff(vocab, vf.build(both))
changes.save_id_map("ids.parquet")
assert changes.added["text"].to_list() == ["a", "c"]
assert vf.plot(vocab, "coverage").title == "Coverage by rank"

morphemes = vf.harris(iter(["ab"] * 3 + ["cd"] * 5), segments=2, method="classic")
tokenizer = vf.Tokenizer(morphemes)
assert tokenizer.encode_batch(["abcd", b"\xff"]) == [[258, 257, 256], [258, 255]]
assert (tokenizer.bos_id, tokenizer.decode_bytes([257, 255])) == (258, b"ab\xff")
assert len(vf.harris(morphemes.counts, segments=1, morphology=0)) == 258

trimmed = vf.trim(STORED / "trim", iter(["the"]), keep_text="cat", verify_size="1MB")
trimmed.save("trimmed")
assert (trimmed.verification.changed_documents, trimmed.savings) == (0, None)
assert trimmed.selection.counts_by_reason()["corpus"] == 1
assert vf.explain("trimmed", " cat").facts["reasons"] == ["text"]
assert vf.load("trimmed") == trimmed and vf.verify("trimmed", iter(["the"]))

built = command("build", "corpus", "--lowercase", "--out", "vocab", "--work-dir", "work")
assert (built["size"], built["sources"], built["null_rows"], built["shards"]) == (9, 2, 1, 2)
assert command("build", "corpus", "--extend", "vocab", "--out", "vocab")["parent"]["size"] == 9
assert command("build", "--counts", "vocab/counts.parquet", "--out", "vocab")["size"] == 9
assert command("count", "corpus", "--out", "counts.parquet")["total_types"] == 5
verified = command("verify", "vocab", "corpus")
assert (verified["ok"], verified["recounted"], verified["problems"]) == (True, True, [])
assert command("harris", "corpus", "--segments", 0, "--out", "vocab")["bytes_per_token"] == 1
assert command("trim", "trimmed", "--keep-text", "the", "--dry-run")["out"] is None
assert command("report", "trimmed")["out"] == "report.html"

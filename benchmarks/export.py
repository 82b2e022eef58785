"""The peak memory of `export --base`, for a large vocabulary in a file of over 2 GB."""

import json
import sys
import tempfile
from pathlib import Path

import corpora
from harness import VOCABFRAME, measure

TOKENS, WIDTH = 150_000, 3584


def write_base(folder: Path) -> None:
    """An embedding and a head of zeros, which take no room on the disk."""
    import gguf
    import numpy as np

    tokenizer = json.loads((folder / "bpe/tokenizer.json").read_bytes())
    texts = [*tokenizer["model"]["vocab"], *(t["content"] for t in tokenizer["added_tokens"])]
    merges = (m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"])
    writer, size = gguf.GGUFWriter(folder / "base.gguf", "llama"), len(texts) * WIDTH * 2
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen35")
    writer.add_token_list(texts)
    writer.add_token_merges(list(merges))
    for name in ("token_embd.weight", "output.weight"):
        writer.add_tensor_info(name, (len(texts), WIDTH), np.dtype("float16"), size)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    with (folder / "base.gguf").open("rb+") as file:
        file.truncate(file.seek(0, 2) + 32 + 2 * size)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bpe, trimmed, base, out = (Path(scratch, n) for n in ("bpe", "trim", "base.gguf", "out"))
        learn = ("--max-size", TOKENS, "--split", "qwen35", "--out", bpe, "-q")
        measure((*VOCABFRAME, "bpe", corpora.prose(), *learn))
        measure((sys.executable, __file__, scratch))
        print("| trim --max-size | base, MB | peak MB |\n|--:|--:|--:|")
        for kept in (30_000, 140_000):
            keep = ("--max-size", kept, "--out", trimmed, "-q")
            measure((*VOCABFRAME, "trim", bpe / "tokenizer.json", corpora.prose(), *keep))
            words = ("export", trimmed, "--format", "gguf", "--base", base, "--out", out)
            peak = measure((*VOCABFRAME, *words)).peak_mb
            print(f"| {kept:,} | {base.stat().st_size / 1e6:,.0f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    write_base(Path(sys.argv[1])) if sys.argv[1:] else main()

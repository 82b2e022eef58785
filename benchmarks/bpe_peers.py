"""What one would run instead of `vocabframe bpe`:  bpe_peers.py NAME SIZE FOLDER FILE...

SIZE counts the 256 bytes and the merges.
"""

import sys


def gigabpe(size: int, folder: str, files: list[str]) -> None:
    import gigabpe

    output = f"{folder}/gigabpe.json"
    gigabpe.train_tokenizer(files, vocab_size=size, output=output, pretokenizer="bytelevel")


def gigatoken(size: int, _: str, files: list[str]) -> None:
    import gigatoken

    gigatoken.train_bpe(gigatoken.TextFileSource(files), size, [])


def bpetrainer(size: int, folder: str, files: list[str]) -> None:
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train(files, trainer)
    tokenizer.save(f"{folder}/bpetrainer.json")


def sentencepiece(size: int, folder: str, files: list[str]) -> None:
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        input=files,
        model_prefix=f"{folder}/sentencepiece",
        model_type="bpe",
        vocab_size=size,
        byte_fallback=True,
        minloglevel=2,
    )


def lines(_: int, folder: str, files: list[str]) -> None:
    """For checking and not for timing: the documents that `BpeTrainer.train` makes of files."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetWriter(f"{folder}/lines.parquet", pa.schema({"text": pa.string()})) as writer:
        for name in files:
            with open(name, encoding="utf-8", newline="\n") as file:
                while some := file.readlines(2**22):
                    writer.write_table(pa.table({"text": some}))


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]), sys.argv[3], sys.argv[4:])

"""Trains a peer at Harris's default size: morphology_peers.py bpe|sentencepiece TEXT MODEL"""

import sys

ENTRIES = 8449
LEAST_COMPRESSION = 0.98  # of BPE's bytes per token, which Harris must reach


def bpe(text: str, out: str) -> None:
    from tokenizers import Tokenizer, models, trainers
    from tokenizers.pre_tokenizers import ByteLevel

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=ENTRIES,
        initial_alphabet=ByteLevel.alphabet(),
        special_tokens=["<bos>"],
        show_progress=False,
    )
    tokenizer.train([text], trainer)
    tokenizer.save(out)


def sentencepiece(text: str, out: str) -> None:
    """Unigram, set to lose nothing: no normalising, and bytes for unknown characters."""
    from sentencepiece import SentencePieceTrainer

    with open(out, "wb") as file:
        SentencePieceTrainer.train(
            input=text,
            model_writer=file,
            vocab_size=ENTRIES,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            add_dummy_prefix=False,
            eos_id=-1,
            minloglevel=2,
        )


if __name__ == "__main__":
    {"bpe": bpe, "sentencepiece": sentencepiece}[sys.argv[1]](*sys.argv[2:])

"""`encode` and `decode`."""

from typing import Any

from vocabframe.encoding.framing import Framing
from vocabframe.encoding.opening import open_tokenizer
from vocabframe.encoding.tokenizer import Tokenizer
from vocabframe.encoding.writing import write_tokens
from vocabframe.engine.forks import refuse_if_forked
from vocabframe.errors import ConfigError, Flag, notify
from vocabframe.settings.coding import DecodeJob, EncodeJob
from vocabframe.settings.jobs import takes

__all__ = ["Tokenizer", "decode", "encode"]  # pickles of release 0.1.0 look for the class here


@takes(EncodeJob)
def encode(job: EncodeJob) -> Any:
    """The IDs of one text. With `out`, write those of a whole corpus to token files instead.

    The result is then their description, which is also saved beside them.
    """
    if job.out is not None:
        return encode_corpus(job, {})
    for name in job.for_files:
        raise ConfigError(f"{name} is for reading a corpus. Give `out` too, or leave it out.")
    tokenizer = Tokenizer(job.vocabulary, revision=job.revision, pat_str=job.pat_str)
    return tokenizer.encode(job.source, bos=job.bos, eos=job.eos, allow_special=job.allow_special)


def encode_corpus(job: EncodeJob, work: dict[str, int]) -> dict[str, Any]:
    """`work` is told of any shards of the work, which the description must not depend on."""
    if job.count_field is not None:
        raise ConfigError(f"{Flag('count_field')} is for counting. Leave it out.")
    refuse_if_forked()
    opened = open_tokenizer(job.vocabulary, job.revision, job.pat_str)
    framing = Framing.of(opened, job.bos, job.eos, job.allow_special)
    if job.bos and not framing.opening + framing.closing:
        notify(
            "markers", "this tokenizer has no BOS, so only the offsets tell where a document begins"
        )
    if job.eos and framing.opening == (framing.eos_id,):
        notify(
            "markers",
            "BOS and EOS are one token, which now stands twice between documents; see "
            f"{Flag('bos', False)}",
        )
    return write_tokens(opened, framing, job, work)


@takes(DecodeJob)
def decode(job: DecodeJob) -> str:
    """The text of the IDs, without any BOS. `Tokenizer.decode_bytes` gives the exact bytes."""
    return Tokenizer(job.vocabulary, revision=job.revision, pat_str=job.pat_str).decode(job.ids)

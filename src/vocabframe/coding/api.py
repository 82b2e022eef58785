"""`encode` and `decode`."""

from dataclasses import replace
from typing import Any

from vocabframe.coding.framing import Framing
from vocabframe.coding.opening import open_tokenizer
from vocabframe.coding.token_files import write_tokens
from vocabframe.coding.tokenizer import Tokenizer
from vocabframe.engine.forks import refuse_if_stranded
from vocabframe.errors import ConfigError, Flag, notify
from vocabframe.settings.coding import DecodeJob, EncodeJob
from vocabframe.settings.jobs import ReadingJob, takes
from vocabframe.storage.outputs import files_named

__all__ = ["Tokenizer", "decode", "encode"]  # pickles of release 0.1.0 look for the class here

_COUNTING_ONLY = ("memory_limit", "work_dir", "ray", "count_field")


@takes(EncodeJob)
def encode(job: EncodeJob) -> Any:
    """The IDs of one text. With `out`, write those of a whole corpus to that flat file instead.

    The result is then the file's description, which is also saved beside it. `validation` is the
    share of the documents that go to a second such file.
    """
    for name in sorted(job.given.keys() & {*ReadingJob.options, "validation"} - {"progress"}):
        if name in _COUNTING_ONLY:
            raise ConfigError(f"{name} is for counting, and encoding streams. Leave it out.")
        if job.out is None:
            raise ConfigError(f"{name} is for reading a corpus. Give `out` too, or leave it out.")
    if job.out is None:
        tokenizer = Tokenizer(job.vocabulary, revision=job.revision)
        return tokenizer.encode(
            job.source, bos=job.bos, eos=job.eos, allow_special=job.allow_special
        )
    refuse_if_stranded()
    opened = open_tokenizer(job.vocabulary, job.revision)
    opened = replace(opened, inputs=opened.inputs + files_named(*job.files))
    framing = Framing.of(opened, job.bos, job.eos, job.allow_special)
    if job.bos and not framing.opening + framing.closing:
        notify(
            "markers", "this tokenizer has no BOS, so only the offsets tell where a document begins"
        )
    if job.eos and framing.opening == (framing.eos_id,):
        notify(
            "markers",
            "BOS and EOS are one token, which now stands twice between documents; see ",
            Flag("bos", False),
        )
    return write_tokens(opened, framing, job.source, job.out, job.validation, job.force, job.given)


@takes(DecodeJob)
def decode(job: DecodeJob) -> str:
    """The text of the IDs, without any BOS. `Tokenizer.decode_bytes` gives the exact bytes."""
    return Tokenizer(job.vocabulary, revision=job.revision).decode(job.ids)

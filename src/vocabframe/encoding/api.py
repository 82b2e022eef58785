"""`encode` and `decode`."""

import os
from typing import Any

from vocabframe.encoding.batches import Encoding
from vocabframe.encoding.framing import Framing, warn_of_missing
from vocabframe.encoding.opening import open_tokenizer
from vocabframe.encoding.tokenizer import Tokenizer
from vocabframe.encoding.writing import write_tokens
from vocabframe.engine.codec import Codec
from vocabframe.engine.forks import refuse_if_forked
from vocabframe.errors import ConfigError, Flag
from vocabframe.settings.coding import DecodeJob, EncodeJob
from vocabframe.settings.jobs import takes


@takes(EncodeJob)
def encode(job: EncodeJob) -> Any:
    """The IDs of one text. With `out`, write those of a whole corpus to token files instead.

    The result is then their description, which is also saved beside them.
    """
    if job.out is not None:
        return encode_corpus(job, {})
    for name in job.for_files:
        raise ConfigError(f"{name} is for reading a corpus. Give `out` too, or leave it out.")
    return Tokenizer(job.vocabulary, revision=job.revision, pat_str=job.pat_str).encode(
        job.source, bos=job.bos, eos=bool(job.eos), allow_special=bool(job.allow_special)
    )


def encode_corpus(job: EncodeJob, work: dict[str, int]) -> dict[str, Any]:
    """`work` gets the numbers of shards, which the description must not depend on."""
    if job.count_field is not None:
        raise ConfigError(f"{Flag('count_field')} is for counting. Leave it out.")
    out = os.fspath(job.out or "")
    if job.layout is None:
        is_table = out.lower().endswith((".parquet", "/")) or os.path.isdir(out)
        job = job.replace(layout="parquet" if is_table else "flat")
    if job.keep and job.layout != "parquet":
        raise ConfigError(f"{Flag('keep')} is for {Flag('layout', 'parquet')}. Leave it out.")
    refuse_if_forked()
    opened = open_tokenizer(job.vocabulary, job.revision, job.pat_str)
    framing = Framing.of(opened, job.bos, _ends_in_eos(job, opened.codec), job.allow_special)
    encoding = Encoding.of(opened, framing, job)
    if job.layout == "parquet":
        from vocabframe.encoding.parts import write_parquet

        description = write_parquet(encoding, job)
    else:
        description = write_tokens(encoding, job, work)
    framing.warn_of_dropped()
    return description


def _ends_in_eos(job: EncodeJob, codec: Codec) -> bool:
    """By default where a layout's readers expect it, or where no mark would part the documents."""
    if job.eos is not None:
        return job.eos
    is_unmarked = job.bos is None and not codec.opening + codec.closing
    is_wanted = job.layout in ("megatron", "datatrove") or (job.layout == "flat" and is_unmarked)
    if is_wanted and codec.eos_id is None and not codec.closing:
        warn_of_missing("EOS")
    return is_wanted and codec.eos_id is not None


@takes(DecodeJob)
def decode(job: DecodeJob) -> str:
    """The text of the IDs, without the marks that `encode` puts around a document."""
    return Tokenizer(job.vocabulary, revision=job.revision, pat_str=job.pat_str).decode(job.ids)

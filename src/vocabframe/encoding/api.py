"""`encode` and `decode`."""

import os
from typing import Any

from vocabframe.encoding.batches import Encoding
from vocabframe.encoding.framing import Framing
from vocabframe.encoding.opening import open_tokenizer
from vocabframe.encoding.tokenizer import Tokenizer
from vocabframe.encoding.writing import write_tokens
from vocabframe.engine.forks import refuse_if_forked
from vocabframe.errors import ConfigError, Flag, notify
from vocabframe.settings.coding import DecodeJob, EncodeJob
from vocabframe.settings.jobs import takes


@takes(EncodeJob)
def encode(job: EncodeJob) -> Any:
    """The IDs of one text. With `out`, write those of a whole corpus to token files instead.

    The result is then their description, which is also saved beside them.
    """
    if job.out is not None:
        return encode_corpus(job, {})
    job.check_for_one_text()
    return Tokenizer(job.vocabulary, revision=job.revision, pat_str=job.pat_str).encode(
        job.source, bos=job.bos, eos=bool(job.eos), allow_special=bool(job.allow_special)
    )


def encode_corpus(job: EncodeJob, work: dict[str, int]) -> dict[str, Any]:
    """`work` gets the numbers of shards, which the description must not depend on."""
    if job.count_field is not None:
        raise ConfigError(f"{Flag('count_field')} is for counting. Leave it out.")
    out = os.fspath(job.out or "")
    is_table = out.lower().endswith((".parquet", "/")) or os.path.isdir(out)
    layout = job.layout or ("parquet" if is_table else "flat")
    if job.keep and layout != "parquet":
        raise ConfigError(f"{Flag('keep')} is for {Flag('layout', 'parquet')}. Leave it out.")
    refuse_if_forked()
    opened, eos = open_tokenizer(job.vocabulary, job.revision, job.pat_str), job.eos
    if eos is None:  # where a layout's readers expect it, or where no mark would part the documents
        codec = opened.codec
        is_unmarked = job.bos is None and not codec.opening + codec.closing
        is_wanted = layout in ("megatron", "datatrove") or (layout == "flat" and is_unmarked)
        eos = is_wanted and codec.eos_id is not None
        if is_wanted and not eos and not codec.closing:
            notify("markers", "the documents get no EOS, since this tokenizer names none")
    framing = Framing.of(opened, job.bos, eos, job.allow_special)
    encoding = Encoding(opened, framing, job.replace(vocabulary=None, source=None, layout=layout))
    if layout == "parquet":
        from vocabframe.encoding.parts import write_parquet  # which token files do without

        description = write_parquet(encoding, job)
    else:
        description = write_tokens(encoding, job.replace(layout=layout), work)
    framing.warn_of_dropped()
    return description


@takes(DecodeJob)
def decode(job: DecodeJob) -> str:
    """The text of the IDs, without the marks that `encode` puts around a document."""
    return Tokenizer(job.vocabulary, revision=job.revision, pat_str=job.pat_str).decode(job.ids)

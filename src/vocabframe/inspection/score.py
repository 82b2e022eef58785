"""`score`: figures for models that hold across tokenizers."""

from typing import Any

import polars as pl

from vocabframe.corpus.passages import Passages, byte_count, sample_passages
from vocabframe.errors import ConfigError, CorpusError, Place, notify
from vocabframe.inspection.compare import by_name, named_corpora
from vocabframe.model.running import PASSAGE, SENTENCE, Causal, Embedder, Runnable, device_named
from vocabframe.settings.jobs import takes
from vocabframe.settings.resizing import ScoreJob
from vocabframe.show.progress import progress
from vocabframe.tokenizer.spec import TokenizerSpec


@takes(ScoreJob)
def score(job: ScoreJob) -> pl.DataFrame:
    """A row for each model and source. A mapping gives either its names in the table.

    Each has `model`, `source`, the `bytes` that were scored of `source_bytes`, and `tokens`. Then
    comes `bits_per_byte`, or for embedding models `cosine` and `lowest_cosine` with the first.
    """
    corpora = named_corpora(job)
    device = device_named(job.device)
    models = {name: Runnable(given) for name, given in by_name(job.models, "model").items()}
    embedding = [name for name, model in models.items() if model.modules]
    if not models or (embedding and len(embedding) < max(len(models), 2)):
        raise ConfigError("Name causal models alone, or else two or more embedding models.")

    samples: dict[str, Passages] = {}
    for source, corpus in corpora.items():
        with progress(corpus.size, shown=job.progress) as advance:
            longest = SENTENCE if embedding else PASSAGE
            samples[source] = sample_passages(corpus, job.sample, longest, advance=advance)
        corpus.manifest()  # tells of anything left out
        if not samples[source].texts:
            raise CorpusError(f"{Place(source)} has no text. Leave it out.")

    rows: list[dict[str, Any]] = []
    firsts: dict[str, Any] = {}  # by source, the first model's vectors
    for name, model in models.items():
        loaded = Embedder(model, device) if embedding else Causal(model, device)
        for source, sample in samples.items():
            ids, size = model.spec.encode_all(sample.texts), byte_count(sample.texts)
            row = {"model": name, "source": source, "bytes": size}
            row |= {"source_bytes": sample.corpus_bytes, "tokens": sum(map(len, ids))}
            with progress(sum(map(len, ids)), shown=job.progress, unit="token") as advance:
                if isinstance(loaded, Causal):
                    _warn_of_losses(f"{name} on {source}", model.spec, sample.texts, ids)
                    figures = {"bits_per_byte": loaded.bits(ids, advance) / size}
                else:
                    vectors = loaded.vectors(sample.texts, ids, advance)
                    if (first := firsts.setdefault(source, vectors)).shape != vectors.shape:
                        model.refuse("its vectors have another length than the first model's")
                    cosines = (first * vectors).sum(1).clamp(-1, 1).numpy()
                    figures = {"cosine": cosines.mean(), "lowest_cosine": cosines.min()}
            if not pl.Series(list(figures.values())).is_finite().all():
                model.refuse(f"its output for {source} is no number")
            rows.append(row | figures)
        del loaded  # before the next one takes as much
    return pl.DataFrame(rows)


def _warn_of_losses(what: str, spec: TokenizerSpec, texts: list[str], ids: list[list[int]]) -> None:
    """A model pays nothing for what its tokenizer drops, and little for an unk."""
    decoded = spec.tokenizer.decode_batch(ids, skip_special_tokens=False)
    if lossy := sum(a.strip(" ") != b.strip(" ") for a, b in zip(texts, decoded, strict=True)):
        share = f"{lossy:,} of {len(texts):,} passages"
        notify("assumed", f"{what}: the tokens lose text in {share}, so the figure may be too low")

"""`tune`: train the new rows of a grown causal model, and nothing else."""

import math
import random
from collections import deque
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from vocabframe.corpus import open_corpus
from vocabframe.corpus.find.ignored import OUTPUT_FILES
from vocabframe.corpus.manifest import corpus_id
from vocabframe.corpus.passages import byte_count, sample_passages
from vocabframe.errors import (
    ArtifactError,
    ConfigError,
    CorpusError,
    Flag,
    GateError,
    Place,
    notify,
)
from vocabframe.formats.formats import load_tokenizer
from vocabframe.methods import load, method_of
from vocabframe.methods.grow.method import Grow
from vocabframe.model.original import original_tokenizer
from vocabframe.model.running import PASSAGE, Advance, Causal, Runnable, device_named
from vocabframe.model.tensors import Tensor
from vocabframe.model.weights import HEAD, Model, open_model
from vocabframe.result import Vocabulary
from vocabframe.result.extra_files import is_as_written, not_as_written
from vocabframe.result.result import saved
from vocabframe.settings.jobs import takes
from vocabframe.settings.resizing import TuneJob
from vocabframe.show.progress import progress
from vocabframe.show.text import plural
from vocabframe.storage.outputs import Output, files_named

ROWS, LENGTH = 4, 128  # of a batch
# Adam's steps, as shares of the old rows' root mean square: for each row, and for their offset.
STEP, SHARED_STEP = 0.015, 0.007
# Adam would move a row that no batch has, and whose gradient is faint, as far as any other. So its
# epsilon is this share of the usual gradient.
DAMPING = 0.5
_SET_ASIDE = 16_000  # bytes, or a tenth of a small corpus
_POOL = 8  # bytes that are sampled for each token to train on
_MOST_POOL = 200 * 10**6
_DTYPES = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}


@takes(TuneJob)
def tune(job: TuneJob) -> Vocabulary:
    """Train the new rows of a causal model that `grow` wrote. `save` writes the result.

    The last record in its header's `tuning` has the bits per byte on text that was set aside. A
    model that did not get better raises `GateError`.
    """
    grown, stored = _grown(job.folder)
    files, first = dict(grown.internal.files), grown.header["original_size"]
    inputs = files_named(*job.files, *(Path(job.folder, n) for n in (*files, *OUTPUT_FILES)))
    corpus = open_corpus(job.source, job, job.manifest)
    inputs += tuple(corpus.sources)
    usual = OUTPUT_FILES[0 if grown.counts else 2 :]
    output = Output.folder(job.out, job.force, files, inputs, usual, job.private)
    output.check()
    device, model = device_named(job.device), Runnable(job.folder)
    if model.modules:
        model.refuse("`tune` takes a causal language model, and this is an embedding model")

    size = min(job.tokens * _POOL, _MOST_POOL) + 10 * _SET_ASIDE
    with progress(corpus.size, shown=job.progress) as advance:
        texts = sample_passages(corpus, size, PASSAGE, job.seed, advance).texts
    manifest = corpus.manifest()
    aside, texts = _set_aside(texts)
    causal, new = Causal(model, device), range(first, len(grown))
    rows = _rows(model.spec.encode_all(texts), causal, job)
    seen = len({id for row in rows for id in row if id in new})
    if not seen:
        raise CorpusError("The text to train on has none of the new tokens. Give other text.")

    old = original_tokenizer(grown).with_markers_as_text().without_marker_pieces()
    was, now = old.encode_all(aside), model.spec.encode_all(aside)
    trained = sum(map(len, rows)) - len(rows)
    total = trained + sum(map(len, was + now + now))
    with progress(total, shown=job.progress, unit="token") as advance:
        original, before = causal.bits(was, advance, first), causal.bits(now, advance)
        with model.running():
            _train(causal, rows, new, advance)
        values = _as_stored(causal, stored, new)
        after = causal.bits(now, advance)
    figures = {"original": original, "before": before, "after": after}
    figures = {name: round(bits / byte_count(aside), 4) for name, bits in figures.items()}
    if not after < before:
        raise GateError(
            f"The model did not get better on the text that was set aside: {figures['before']} "
            f"bits per byte before, and {figures['after']} after. Nothing was written. "
            f"Give more text, or another number of {Flag('tokens')}."
        )

    record = {
        "corpus_id": corpus_id(manifest),
        "tokens": trained,
        "new_tokens_seen": seen,
        "seed": job.seed,
        "device": device,
        "torch": str(causal.torch.__version__),
        "batch": [ROWS, LENGTH],
        "steps": [STEP, SHARED_STEP],
        "damping": DAMPING,
        "set_aside_bytes": byte_count(aside),
        "bits_per_byte": figures,
    }
    digests = dict(grown.internal.digests)
    for name, shard in stored.shards.items():
        if own := {tensor: values[tensor] for tensor in shard if tensor in values}:
            files[name] = partial(_write, files[name], new, own)
            digests.pop(name, None)
    header = {**grown.header, "tuning": [*grown.header.get("tuning", []), record]}
    tuned = replace(grown, _header=header, _files=files, _digests=digests, _inputs=inputs)
    return saved(tuned, output)


def _grown(folder: Any) -> tuple[Vocabulary, Model]:
    spec, grown = load_tokenizer(folder), load(folder)
    is_grown = isinstance(method_of(grown), Grow) and grown.header["added"]
    stored = open_model(spec) if is_grown else None
    if stored is None or not stored.shards.keys() <= grown.internal.files.keys():
        raise ConfigError(
            f"{Place(folder)} has no new rows. Give the folder that `grow` wrote for a whole "
            "model, and trim it only afterwards."
        )
    for name, sha256 in grown.internal.digests.items():  # or the result would vouch for them
        path = Path(folder, name)
        if not path.is_file() or not is_as_written(name, path, sha256):
            raise ArtifactError(f"{Place(folder)}: {not_as_written(name)} Restore it.")
    return grown, stored


def _set_aside(texts: list[str]) -> tuple[list[str], list[str]]:
    """The first few, and the rest without any copies of those."""
    room = min(_SET_ASIDE, byte_count(texts) // 10 + 1)
    count = sum(size < room for size in accumulate((len(t.encode()) for t in texts), initial=0))
    aside = set(texts[:count])
    if not (rest := [text for text in texts if text not in aside]):
        raise CorpusError("There is too little text to set some aside. Give several kilobytes.")
    return texts[:count], rest


def _rows(texts: list[list[int]], causal: Causal, job: TuneJob) -> list[list[int]]:
    """Rows of one length, each after the token that starts a text, in the order of training."""
    ids = [id for text in texts for id in (*text, causal.start)]
    length = min(LENGTH, causal.context, len(ids), job.tokens)
    rows = [[causal.start, *ids[at - length : at]] for at in range(length, len(ids) + 1, length)]
    wanted, shuffler = job.tokens // length, random.Random(job.seed)
    if len(rows) < wanted:
        times = f"{wanted / len(rows):.1f} times"
        notify("small_corpus", f"the {plural(len(ids), 'token')} to train on are read {times}")
    rounds = range(math.ceil(wanted / len(rows)))
    return [row for _ in rounds for row in shuffler.sample(rows, len(rows))][:wanted]


def _train(causal: Causal, rows: list[list[int]], new: range, advance: Advance) -> None:
    """What is learned is added to the outputs of the two layers, so no weight needs a gradient."""
    torch, network = causal.torch, causal.network
    embedding, head = network.get_input_embeddings(), network.get_output_embeddings()
    tables = [t for t in (embedding.weight, head.weight, head.bias) if t is not None]
    changes, groups = {}, []  # by table, of which a tied pair is one
    for table in dict.fromkeys(tables):
        own = torch.zeros_like(table[new.start : new.stop], requires_grad=True)
        shared = torch.zeros_like(table[0], requires_grad=True)
        size = table[: new.start].norm().item() / math.sqrt(table[: new.start].numel())
        groups += [
            {"params": [own], "lr": STEP * size},
            {"params": [shared], "lr": SHARED_STEP * size},
        ]
        changes[table] = partial(torch.add, own, shared)

    def read(_: Any, inputs: Any, vectors: Any) -> Any:
        places = inputs[0] - new.start
        is_new = ((places >= 0) & (places < len(new)))[..., None]
        change = changes[embedding.weight]()[places.clamp(0, len(new) - 1)]
        return vectors + is_new * change * getattr(embedding, "embed_scale", 1)

    def predict(_: Any, inputs: Any, logits: Any) -> None:
        bias = None if head.bias is None else changes[head.bias]()
        change = torch.nn.functional.linear(inputs[0], changes[head.weight](), bias)
        logits[..., new.start : new.stop] += change

    optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99))
    batches = [rows[at : at + ROWS] for at in range(0, len(rows), ROWS)]
    schedule = torch.optim.lr_scheduler.LambdaLR(  # it falls away over the last three tenths
        optimizer, lambda step: min(1.0, (len(batches) - step) / (0.3 * len(batches)))
    )
    with embedding.register_forward_hook(read), head.register_forward_hook(predict):
        for batch in batches:
            nats = causal.nats(batch)
            is_text = torch.tensor(batch, device=nats.device)[:, 1:] != causal.start
            (nats * is_text).mean().backward()
            for group in optimizer.param_groups[::2]:
                squares = group.setdefault("squares", deque(maxlen=50))
                if (gradient := group["params"][0].grad) is not None:
                    squares.append(gradient.square().mean().item())
                    group["eps"] = DAMPING * math.sqrt(sum(squares) / len(squares)) + 1e-12
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            advance(nats.numel())
    for table, change in changes.items():
        table[new.start : new.stop] += change().detach()


def _as_stored(causal: Causal, stored: Model, new: range) -> dict[Tensor, Any]:
    """The bytes of each tensor's new rows. The loaded rows are rounded alike, to be scored."""
    network, found = causal.network, {}
    for tensor in stored.tensors:
        is_head = HEAD.fullmatch(tensor.name)
        layer = network.get_output_embeddings() if is_head else network.get_input_embeddings()
        table = layer.weight if len(tensor.shape) == 2 else getattr(layer, "bias", None)
        if tensor.name in stored.axes and table is not None and table.shape == tensor.shape:
            rows = table[new].cpu().to(getattr(causal.torch, _DTYPES[tensor.dtype]))
            table[new] = rows.to(table)
            found[tensor] = rows.view(causal.torch.uint8).numpy().reshape(len(new), -1)
    return found


def _write(copy: Any, new: range, values: dict[Tensor, Any], out: Path) -> None:
    copy(out)
    for tensor, rows in values.items():
        tensor.table(out, mode="r+")[new] = rows

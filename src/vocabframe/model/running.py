"""Runs a model on its library's own code. PyTorch is imported only once one is opened."""

import glob
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NoReturn

from vocabframe.errors import ConfigError, Flag, Place, VocabframeError, require
from vocabframe.formats.formats import load_tokenizer
from vocabframe.model.configs import sections, with_lowercase, with_named_tokens
from vocabframe.model.weights import WEIGHTS, sentence_modules
from vocabframe.settings import StrPath
from vocabframe.show.text import some
from vocabframe.tokenizer.checkpoint import NO_FILES
from vocabframe.tokenizer.roles import ROLE_FILES, Roles

PASSAGE = 2048  # bytes that a causal model reads in one go
SENTENCE = 250  # and an embedding model, of which few have to cut so many short
_BATCH = 1024  # tokens, and so the longest window. Each takes a float for every entry.
Advance = Callable[[int], None]


def device_named(name: str | None) -> str:
    """By default a GPU, if there is one."""
    torch = require("torch", "torch")
    try:
        device = torch.device(name or torch.accelerator.current_accelerator(True) or "cpu")
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise ConfigError(
            f"PyTorch cannot use the device {name or 'that it found'}: {_first_line(error)}. Pass "
            f"{Flag('device', 'cpu')}."
        ) from None
    return str(device)


class Runnable:
    """A model of a kind that can be scored. Its weights are not yet loaded."""

    def __init__(self, source: StrPath) -> None:
        names = require("transformers.models.auto.modeling_auto", "torch")
        spec = with_lowercase(with_named_tokens(load_tokenizer(source)))
        self.spec = spec.with_markers_as_text().without_marker_pieces()
        self.checkpoint = spec.checkpoint or NO_FILES
        self.modules = sentence_modules(self.checkpoint)  # only an embedding model has any
        kinds = self.checkpoint.json("config.json").get("architectures") or ["tokenizer alone"]
        if not self.modules and kinds[0] not in names.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values():
            self.refuse(
                f"by its config.json it is a {kinds[0]}. Name the folder of a causal language "
                "model, or of an embedding model with the modules.json of sentence-transformers"
            )

    def refuse(self, why: str) -> NoReturn:
        raise ConfigError(f"{Place(self.checkpoint.name)}: this model cannot be run: {why}.")

    def load(self, device: str) -> Any:
        torch, transformers = require("torch", "torch"), require("transformers", "torch")
        if not self.checkpoint.present(WEIGHTS):
            self.checkpoint.find("model*.safetensors", "model.safetensors.index.json")
        kind = transformers.AutoModel if self.modules else transformers.AutoModelForCausalLM
        with self.running():
            network, report = kind.from_pretrained(
                self.checkpoint.folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            network.to(device).eval().requires_grad_(False)
        # transformers fills these with random numbers. No pooling reads BERT's pooler.
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            self.refuse(f"its weights lack {some(missing)}")
        return network

    @contextmanager
    def running(self) -> Iterator[None]:
        """Silences transformers, and makes an error of ours of whatever the libraries raise."""
        logging = require("transformers", "torch").logging
        level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        except (VocabframeError, BrokenPipeError):
            raise
        except Exception as error:
            self.refuse(_first_line(error))
        finally:
            logging.set_verbosity(level)
            if has_bars:
                logging.enable_progress_bar()


class Causal:
    """A loaded model that predicts the next token."""

    def __init__(self, model: Runnable, device: str) -> None:
        configs = {name: model.checkpoint.json(name) for name in ROLE_FILES}
        roles = Roles.of(model.spec, configs)
        start = roles.eos_id if roles.bos_id is None else roles.bos_id
        if start is None:
            model.refuse("it names no bos_token or eos_token, with which a text could start")
        self.model, self.start, self.network = model, start, model.load(device)
        self.torch = require("torch", "torch")
        keys = ("max_position_embeddings", "n_positions", "max_seq_len")
        stated = (part.get(key) for _, part in sections(configs["config.json"]) for key in keys)
        self.context = min([_BATCH, *(n for n in stated if type(n) is int and n > 3)])  # tokens
        with model.running():  # BERT's and XLNet's heads are listed as causal, too
            a, b = self.logits([[start, 0], [start, 1]])[:, 0]
        if not self.torch.allclose(a, b, atol=1e-4, rtol=1e-4, equal_nan=True):
            model.refuse(f"this {type(self.network).__name__} sees the tokens that it predicts")

    def logits(self, rows: Sequence[Sequence[int]]) -> Any:
        ids = self.torch.tensor(rows, device=self.network.device)
        mask = self.torch.ones_like(ids)
        return self.network(input_ids=ids, attention_mask=mask, use_cache=False).logits

    def nats(self, rows: Sequence[Sequence[int]], entries: int | None = None) -> Any:
        """For each token after a row's first, among the first so many `entries`."""
        logits = self.logits([row[:-1] for row in rows])
        logits = logits[..., :entries] if entries else logits
        wanted = self.torch.tensor([row[1:] for row in rows], device=logits.device)
        return -logits.log_softmax(-1).gather(-1, wanted[..., None])[..., 0]

    def bits(self, texts: list[list[int]], advance: Advance, entries: int | None = None) -> float:
        """Of all the texts, each after the token that starts a text."""
        total, windows = 0.0, [window for ids in texts for window in self._windows(ids)]
        windows.sort(key=lambda window: len(window[0]))
        for length, same in groupby(windows, lambda window: len(window[0])):
            alike, most = list(same), max(_BATCH // length, 1)
            for at in range(0, len(alike), most):
                rows, scored = zip(*alike[at : at + most], strict=True)
                with self.model.running():
                    found = zip(self.nats(rows, entries).cpu().double(), scored, strict=True)
                total += sum(row[-last:].sum().item() for row, last in found)
                advance(sum(scored))
        return total / math.log(2)

    def _windows(self, ids: list[int]) -> Iterator[tuple[list[int], int]]:
        """Rows, each with how many of its last tokens count. A later one has half as its past."""
        done = 0
        while done < len(ids):
            first = max(done - self.context // 2, 0)
            end = min(first + self.context, len(ids))
            yield [self.start, *ids[first:end]], end - done
            done = end


class Embedder:
    """A loaded model that sentence-transformers runs."""

    def __init__(self, model: Runnable, device: str) -> None:
        library, checkpoint = require("sentence_transformers", "torch"), model.checkpoint
        self.model, self.torch = model, require("torch", "torch")
        for kind, folder in model.modules:
            if not kind.startswith("sentence_transformers."):
                model.refuse(f"its module {kind} is code of its own, which is never run")
            if checkpoint.path(folder) != checkpoint.folder:
                names = checkpoint.find(f"{glob.escape(folder)}/*")
                if f"{folder}/pytorch_model.bin" in names and f"{folder}/{WEIGHTS}" not in names:
                    model.refuse(f"the weights in {folder} are a pickle, and not {WEIGHTS}")
            elif kind.endswith(".Transformer"):
                model.load("cpu")  # for its checks: the library fills in weights that are missing
            else:
                checkpoint.find(WEIGHTS)
        options = {"use_safetensors": True, "dtype": self.torch.float32}
        with model.running():
            self.network = library.SentenceTransformer(
                str(checkpoint.folder), device=device, local_files_only=True, model_kwargs=options
            )

    def vectors(self, texts: list[str], ids: list[list[int]], advance: Advance) -> Any:
        """One of length 1 for each text."""
        found, step = [], 32
        with self.model.running():
            for at in range(0, len(texts), step):
                found.append(self.network.encode(texts[at : at + step], convert_to_tensor=True))
                advance(sum(map(len, ids[at : at + step])))
        return self.torch.nn.functional.normalize(self.torch.cat(found).cpu().double())


def _first_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")

"""Has sentence-transformers run an embedding model."""

import glob
from typing import Any

from vocabframe.errors import require
from vocabframe.model.running import Advance, Runnable

SENTENCE = 250  # bytes in a passage, which few models have to cut short
_BATCH, _WEIGHTS = 32, "model.safetensors"


class Embedder:
    def __init__(self, model: Runnable, device: Any) -> None:
        library, checkpoint = require("sentence_transformers", "torch"), model.checkpoint
        self.model, self.torch = model, require("torch", "torch")
        for kind, folder in model.modules:
            if not kind.startswith("sentence_transformers."):
                model.refuse(f"its module {kind} is code of its own, which is never run")
            if checkpoint.path(folder) != checkpoint.folder:
                names = checkpoint.find(f"{glob.escape(folder)}/*")
                if f"{folder}/pytorch_model.bin" in names and f"{folder}/{_WEIGHTS}" not in names:
                    model.refuse(f"the weights in {folder} are a pickle, and not {_WEIGHTS}")
            elif kind.endswith(".Transformer"):
                model.load("cpu")  # for its checks: the library fills in weights that are missing
            else:
                checkpoint.find(_WEIGHTS)
        with model.running():
            self.network = library.SentenceTransformer(
                str(checkpoint.folder),
                device=str(device),
                local_files_only=True,
                model_kwargs={"use_safetensors": True, "dtype": self.torch.float32},
            )

    def vectors(self, texts: list[str], ids: list[list[int]], advance: Advance) -> Any:
        """One of length 1 for each text."""
        found = []
        for at in range(0, len(texts), _BATCH):
            with self.model.running():
                batch = texts[at : at + _BATCH]
                found.append(self.network.encode(batch, convert_to_tensor=True).cpu().double())
            advance(sum(map(len, ids[at : at + _BATCH])))
        return self.torch.nn.functional.normalize(self.torch.cat(found))

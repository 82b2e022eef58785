"""Runs an embedding model: its transformer, and the modules of sentence-transformers after it."""

from typing import Any

from vocabframe.errors import notify, require
from vocabframe.model.running import Advance, Runnable
from vocabframe.tokenizer.roles import Roles

SENTENCE = 250  # bytes in a passage, which few models have to cut short
# By the name of a pooling mode, and the older switch for it.
_POOLINGS: dict[tuple[str, str], Any] = {
    ("cls", "cls_token"): lambda states: states[0],
    ("max", "max_tokens"): lambda states: states.amax(0),
    ("mean", "mean_tokens"): lambda states: states.mean(0),
    ("lasttoken", "lasttoken"): lambda states: states[-1],
}


class Embedder:
    def __init__(self, model: Runnable, device: Any) -> None:
        self.model, self.torch = model, require("torch", "torch")
        if [kind for kind, _ in model.modules[:2]] != ["Transformer", "Pooling"]:
            model.refuse(f"its modules are {', '.join(kind for kind, _ in model.modules)}")
        self._steps = [self._step(kind, folder) for kind, folder in model.modules[1:]]
        self.network = model.load(device)

    def _step(self, kind: str, folder: str) -> Any:
        model, checkpoint, torch = self.model, self.model.checkpoint, self.torch
        if kind == "Normalize":
            return self._unit
        checkpoint.path(folder)  # refuses one that leads outside
        checkpoint.find(f"{folder}/config.json", f"{folder}/model.safetensors")
        config = checkpoint.json(f"{folder}/config.json")
        if kind == "Pooling":
            modes = [k.removeprefix("pooling_mode_") for k in config if config[k] is True]
            mode = config.get("pooling_mode") or " and ".join(set(modes) - {"include_prompt"})
            found = next((pool for names, pool in _POOLINGS.items() if mode in names), None)
            return found or model.refuse(f"its pooling is {mode or 'not stated'}")
        activation = str(config.get("activation_function")).rpartition(".")[2]
        if kind != "Dense" or activation not in ("Identity", "Tanh"):
            model.refuse(f"its module {kind}, in {folder}, is not one that `score` can run")
        with model.failures():
            path = checkpoint.path(f"{folder}/model.safetensors")
            stored = require("safetensors.torch", "torch").load_file(path)
            weight, bias = stored["linear.weight"].float(), stored.get("linear.bias", 0)
        return lambda vector: getattr(torch.nn, activation)()(weight @ vector + bias)

    def _unit(self, vector: Any) -> Any:
        return self.torch.nn.functional.normalize(vector, dim=0)

    def vectors(self, texts: list[list[int]], source: str, advance: Advance) -> Any:
        """One of length 1 for each text."""
        model, found = self.model, []
        spec, checkpoint = model.spec, model.checkpoint
        roles = Roles.of(spec, {})
        most = checkpoint.json("sentence_bert_config.json").get("max_seq_length") or model.context
        room = most - len(roles.opening + roles.closing)
        if cut := sum(len(ids) > room for ids in texts):
            notify(
                "left_out",
                f"{checkpoint.name} reads only the first {most} tokens of {cut:,} of the "
                f"{len(texts):,} passages of {source}",
            )
        network = (
            self.network.get_encoder() if self.network.config.is_encoder_decoder else self.network
        )
        for ids in texts:
            row = self.torch.tensor([[*roles.opening, *ids[:room], *roles.closing]])
            with model.failures():
                vector = network(input_ids=row.to(network.device)).last_hidden_state[0].cpu()
                for step in self._steps:
                    vector = step(vector)
            found.append(self._unit(vector.double()))
            advance(len(ids))
        return self.torch.stack(found)

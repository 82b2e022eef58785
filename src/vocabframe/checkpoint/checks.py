"""What can be told of a stored model's files from their content alone."""

import json
from collections.abc import Iterator

from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.further import StoredFile
from vocabframe.artifacts.result import file_bytes
from vocabframe.checkpoint.configs import vocabulary_sizes
from vocabframe.checkpoint.tensors import read_header
from vocabframe.errors import ConfigError


def stored_problems(vocabulary: Vocabulary) -> Iterator[str]:
    """Configs must be JSON, and the weights whole and of the size that the config states."""
    sizes, shapes = [], []
    for name, content in vocabulary._files.items():
        try:
            if name.endswith(".json"):
                found = json.loads(file_bytes(vocabulary, name, as_written=False))
                sizes += vocabulary_sizes(dict(found)) if name == "config.json" else []
            elif name.endswith(".safetensors") and isinstance(content, StoredFile):
                shapes += [tensor.shape for tensor in read_header(content.path).tensors]
        except (ConfigError, ValueError, TypeError, RecursionError):
            yield f"{name} is damaged: it is not what its name says."
            return
    if sizes and shapes and not any(sizes[0] in shape for shape in shapes):
        yield f"No tensor of the weights has the {sizes[0]:,} rows that config.json states."

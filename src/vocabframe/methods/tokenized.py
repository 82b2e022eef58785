"""The defaults for any method whose result is backed by a `tokenizer.json`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from vocabframe.engine.codec import Codec, describe
from vocabframe.errors import ArtifactError, ConfigError
from vocabframe.formats.locating import TOKENIZER
from vocabframe.methods.base import Method
from vocabframe.model.configs import standalone_settings
from vocabframe.result.result import file_bytes
from vocabframe.tokenizer.codec import TokenizerCodec
from vocabframe.tokenizer.explaining import TokenizerExplainer, readable
from vocabframe.tokenizer.roles import SETTINGS, Roles, stored_configs
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import whole


class TokenizerMethod(Method):
    def tokenizer_json(self) -> str:
        return self.spec.text

    @cached_property
    def spec(self) -> TokenizerSpec:
        """The tokenizer, if it is the one that belongs to these entries."""
        try:
            spec = TokenizerSpec.from_json(file_bytes(self.vocabulary, TOKENIZER).decode())
            problem = next(self.mismatches(spec), None)
        except (ConfigError, UnicodeDecodeError) as error:
            problem = f"{TOKENIZER} cannot be read ({str(error).rstrip('.')})."
        if problem:
            command = self.vocabulary.header["method"]
            raise ArtifactError(
                f"{problem} Restore the folder, or run `vocabframe {command}` again."
            )
        return spec

    def mismatches(self, spec: TokenizerSpec) -> Iterator[str]:
        if spec.id_to_token != self.vocabulary.id_to_token:
            yield f"{TOKENIZER} has other tokens than vocabulary.json."

    def codec(self) -> Codec:
        roles = Roles.of(self.spec, stored_configs(self.vocabulary))
        return TokenizerCodec(self.spec.with_markers_as_text(), roles)

    def tokenizer_settings(self) -> Mapping[str, Any]:
        return standalone_settings(self.spec, stored_configs(self.vocabulary))

    def explainer(self) -> TokenizerExplainer:
        return TokenizerExplainer(self.spec.with_markers_as_text(), self.vocabulary)

    @cached_property
    def entries(self) -> pl.DataFrame:
        frame = self.vocabulary.frame
        if "bytes" in frame.columns:  # so that vocabulary.json alone will do
            decoded = [whole(bytes.fromhex(data)) for data in frame["bytes"].fill_null("")]
        else:
            decoded = list(self.spec.decoded.values())
        return describe(frame, pl.Series(decoded, dtype=pl.String))

    def readable(self, spellings: Sequence[str]) -> list[str]:
        is_decoded = "bytes" in self.vocabulary.frame.columns
        return list(spellings) if is_decoded else [readable(self.spec, t) for t in spellings]

    def original_name(self) -> str:
        """Of the tokenizer that it was made from. A result holds its identity, not its place."""
        header, configs = self.vocabulary.header, stored_configs(self.vocabulary)
        family = configs.get("config.json", {}).get("model_type")
        family = family or configs.get(SETTINGS, {}).get("tokenizer_class")
        identity = header["config"].get("tokenizer_id", "")[:12]
        name = f"the {self.spec.model_type} tokenizer {identity}"
        return f"{name} ({family})" if family else name

    def verify(self) -> Iterator[str]:
        return self.mismatches(self.spec)

"""Conversations to IDs through a chat template, with a mask of what the assistant says."""

import json
import os
import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import tokenizers
from numpy.typing import NDArray

from vocabframe.corpus.batches import as_texts
from vocabframe.encoding.opening import Opened
from vocabframe.engine.codec import Encoded
from vocabframe.errors import ArtifactError, CorpusError, Place, VocabframeError
from vocabframe.model.chat import sandbox
from vocabframe.result.result import file_bytes
from vocabframe.settings.coding import EncodeJob
from vocabframe.tokenizer.codec import TokenizerCodec
from vocabframe.tokenizer.encoder import joined
from vocabframe.tokenizer.roles import ROLE_FILES, spelling
from vocabframe.tokenizer.spec import TokenizerSpec

_FILES = {"default": "chat_template.jinja", "tool_use": "additional_chat_templates/tool_use.jinja"}
_REASONING = ("reasoning_content", "thinking", "reasoning")  # transformers takes them as one
_SECRET = secrets.token_hex(16)  # begins the stand-ins for markers, so that no message spells one
_ESCAPED = re.compile(f"{_SECRET}e([0-9]+)x")


@dataclass(frozen=True)
class Chats:
    spec: TokenizerSpec
    templates: Mapping[str, str]  # by name
    tokens: Mapping[str, str]  # such as eos_token, for the templates
    allow_special: bool  # a marker that a message spells is that token

    @classmethod
    def of(cls, opened: Opened, job: EncodeJob) -> Self | None:
        """None if the tokenizer has no template."""
        if not isinstance(opened.codec, TokenizerCodec):
            return None
        spec, given = opened.codec.spec, job.vocabulary
        is_folder = isinstance(given, str | os.PathLike) and os.path.isdir(given)
        folder = Path(given) if is_folder else spec.checkpoint and spec.checkpoint.folder

        def read(name: str) -> str:
            with suppress(ArtifactError, FileNotFoundError):
                if folder:
                    return (folder / name).read_text("utf-8-sig", "replace")
                if opened.vocabulary:
                    return file_bytes(opened.vocabulary, name, as_written=False).decode()
            return ""

        settings = dict(spec.checkpoint.settings if spec.checkpoint else {})
        for name in ("chat_template.json", *ROLE_FILES[1::-1]):
            with suppress(ValueError, TypeError):
                settings |= json.loads(read(name))
        settings |= getattr(given, "special_tokens_map", {})
        stored = getattr(given, "chat_template", settings.get("chat_template")) or {}
        if isinstance(stored, list):
            stored = {each.get("name"): each.get("template") for each in stored}
        templates = dict(stored) if isinstance(stored, dict) else {"default": stored}
        templates |= {name: text for name, file in _FILES.items() if (text := read(file))}
        if "default" not in templates:
            return None
        tokens = {k: spelling(v) for k, v in settings.items() if k.endswith("_token") and v}
        return cls(spec, templates, tokens, bool(job.allow_special))

    def encode(
        self, chats: pa.Array, place: Callable[[int], Place], is_masked: bool
    ) -> tuple[Encoded, NDArray[np.uint8], pa.Array]:
        """The IDs of conversations in JSON, a mask for each ID, and the texts that they spell."""
        parts, masks, texts = [], [], []
        for row, chat in enumerate(chats.to_pylist()):
            try:
                text, spans = self._rendered(json.loads(chat), is_masked)
            except VocabframeError as error:
                raise type(error)(f"{place(row)}: {error.words}") from None
            except Exception as error:  # a template may fail in any way
                raise CorpusError(
                    f"{place(row)}: the chat template fails ({error}). Mend or remove the row."
                ) from None
            texts.append(self._unescaped(text).encode())
            tokenizer, originals = self._with_stand_ins if _SECRET in text else self._plain
            if originals:
                spans = [len(self._as_stand_ins(text[:end])) for end in spans]
                text = self._as_stand_ins(text)
            found = tokenizer.encode_batch([text], add_special_tokens=False)[0]
            ids = [originals.get(id, id) for id in found.ids] if originals else found.ids
            parts.append((np.array(ids, np.uint32), np.array([0, len(ids)])))
            starts, ends = np.array(found.offsets, np.int64).reshape(-1, 2).T[:, :, None]
            masks.append(((starts < spans[1::2]) & (ends > spans[::2])).any(1))
            if is_masked and not masks[-1].any():
                raise CorpusError(
                    f"{place(row)}: the assistant says nothing in this chat, so there is nothing "
                    "to train on. Take the row out."
                )
        return joined(parts), np.concatenate([[], *masks]).astype(np.uint8), as_texts(texts)

    def _rendered(self, chat: dict[str, Any], is_masked: bool) -> tuple[str, list[int]]:
        """The text, and the start and end of each of the assistant's turns in it."""
        tools = chat.get("tools")
        tools = json.loads(tools) if isinstance(tools, str) else tools  # as TRL's data has them
        messages, tools = self._escaped([chat["messages"], tools])
        for message in messages:
            if "role" not in message:
                raise CorpusError("a message has no role. Give each a role and a content.")
            if said := [message[key] for key in _REASONING if message.get(key) is not None]:
                message.update(reasoning_content=said[0], thinking=message.get("thinking", said[0]))
        template = self._compiled.get("tool_use" if tools else "", self._compiled["default"])
        shared = {**self.tokens, "tools": tools, "strftime_now": datetime.now().strftime}

        def render(end: int, prompt: bool = False) -> str:
            return str(
                template.render(shared, messages=messages[:end], add_generation_prompt=prompt)
            )

        text, spans = render(len(messages)), []
        for at, message in enumerate(messages if is_masked else ()):
            if message["role"] == "assistant":
                after = render(at + 1) if messages[at + 1 :] else text
                if not (after.startswith(before := render(at, True)) and text.startswith(after)):
                    raise CorpusError(
                        f"around message {at + 1}, the chat template rewrites what came earlier, "
                        "so the assistant's part cannot be told. Use a template that only appends, "
                        "or a layout without masks."
                    )
                spans += [len(before), len(after.rstrip())]
        return text, spans

    def _escaped(self, value: Any) -> Any:
        """With a stand-in for each marker that a message spells, to tell it from the template's."""
        if isinstance(value, str) and not self.allow_special:
            return self._pattern.sub(lambda found: f"{_SECRET}e{self._markers[found[0]]}x", value)
        if isinstance(value, dict):
            return {self._escaped(key): self._escaped(item) for key, item in value.items()}
        return [self._escaped(item) for item in value] if isinstance(value, list) else value

    def _unescaped(self, text: str) -> str:
        return _ESCAPED.sub(lambda found: self.spec.id_to_token[int(found[1])], text)

    def _as_stand_ins(self, text: str) -> str:
        """Now the template's markers have stand-ins, and those of the messages are text again."""
        return self._unescaped(
            self._pattern.sub(lambda found: f"{_SECRET}m{self._markers[found[0]]}x", text)
        )

    @cached_property
    def _with_stand_ins(self) -> tuple[tokenizers.Tokenizer, dict[int, int]]:
        """It reads markers as text and stand-ins as tokens. The mapping gives these their IDs."""
        spec = self.spec.with_markers_as_text().without_marker_pieces()
        tokenizer, originals = _own_copy(spec), dict[Any, int]()
        for each in (each for each in spec.added if each.special):
            name, sides = f"{_SECRET}m{each.id}x", {"lstrip": each.lstrip, "rstrip": each.rstrip}
            tokenizer.add_tokens([tokenizers.AddedToken(name, normalized=False, **sides)])
            originals[tokenizer.token_to_id(name)] = each.id
        return tokenizer, originals

    @cached_property
    def _plain(self) -> tuple[tokenizers.Tokenizer, dict[int, int]]:
        return _own_copy(replace(self.spec, markers_as_text=False)), {}

    @cached_property
    def _markers(self) -> dict[str, int]:
        return {token.content: token.id for token in self.spec.added if token.special}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self._markers, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @cached_property
    def _compiled(self) -> dict[str, Any]:
        return {name: sandbox().from_string(text) for name, text in self.templates.items()}


def describe_lengths(lengths: Mapping[int, int]) -> dict[str, Any]:
    """From how many chats have each length, what helps to choose `max_length`."""
    if not lengths:
        return {}
    weights = list(lengths.values())
    found = np.quantile(list(lengths), [0.5, 0.95, 1], weights=weights, method="inverted_cdf")
    return {"lengths": dict(zip(("median", "p95", "longest"), found.tolist(), strict=True))}


def _own_copy(spec: TokenizerSpec) -> tokenizers.Tokenizer:
    tokenizer = replace(spec).tokenizer
    tokenizer.post_processor = None  # which may trim the offsets
    return tokenizer

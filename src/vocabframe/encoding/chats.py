"""Conversations through a tokenizer's chat template, with a mask of what the assistant says."""

import json
import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tokenizers import AddedToken, Tokenizer, normalizers

from vocabframe.corpus.batches import as_texts
from vocabframe.encoding.opening import Opened
from vocabframe.engine.codec import Encoded
from vocabframe.errors import ConfigError, CorpusError, Place, VocabframeError
from vocabframe.model.chat import sandbox
from vocabframe.tokenizer.codec import TokenizerCodec
from vocabframe.tokenizer.encoder import joined
from vocabframe.tokenizer.roles import settings_in, spelling

_REASONING = ("reasoning_content", "thinking", "reasoning")  # transformers takes them as one
# It is put into each marker that a message spells, and taken out once the template's markers have
# been found. It is random so that no message has it, and of letters so that no template escapes it.
_WEDGE = "".join(secrets.choice("QXZJ") for _ in range(48))


@dataclass(frozen=True)
class Chats:
    opened: Opened
    allow_special: bool  # a marker that a message spells is that token
    is_masked: bool

    @cached_property
    def settings(self) -> tuple[Mapping[str, str], dict[str, str]]:
        """The templates by name, and the tokens that they may use, such as eos_token."""
        named = settings_in(self.opened.configs).items()
        tokens = {key: spelling(token) for key, token in named if key.endswith("_token") and token}
        return self.opened.templates, tokens

    def encode(
        self, chats: pa.Array, place: Callable[[int], Place]
    ) -> tuple[Encoded, NDArray[np.uint8], pa.Array]:
        """The IDs of conversations in JSON, a mask for each ID, and the texts that they spell."""
        if not (isinstance(self.opened.codec, TokenizerCodec) and "default" in self.settings[0]):
            raise ConfigError(
                f"{place(0)} is a chat, and this tokenizer has no chat template. Give a chat "
                "model's tokenizer, or put a chat_template.jinja in this one's folder."
            )
        parts, masks, texts = [], [], []
        for row, chat in enumerate(chats.to_pylist()):
            try:
                text, spans = self._rendered(json.loads(chat))
            except VocabframeError as error:
                raise type(error)(f"{place(row)}: {error.words}") from None
            except Exception as error:  # a template may fail in any way
                raise CorpusError(
                    f"{place(row)}: the chat template fails ({error}). Mend or remove the row."
                ) from None
            texts.append(text.replace(_WEDGE, "").encode())
            tokenizer, moved = self._removing_wedges if _WEDGE in text else (self._plain, {})
            found = tokenizer.encode_batch([text], add_special_tokens=False)[0]
            ids = [moved.get(id, id) for id in found.ids] if moved else found.ids
            parts.append((np.array(ids, np.uint32), np.array([0, len(ids)])))
            starts, ends = np.array(found.offsets, np.int64).reshape(-1, 2).T[:, :, None]
            masks.append(((starts < spans[1::2]) & (ends > spans[::2])).any(1))
            if self.is_masked and not masks[-1].any():
                raise CorpusError(
                    f"{place(row)}: the assistant says nothing in this chat, so there is nothing "
                    "to train on. Take the row out."
                )
        return joined(parts), np.concatenate([[], *masks]).astype(np.uint8), as_texts(texts)

    def _rendered(self, chat: dict[str, Any]) -> tuple[str, list[int]]:
        """The text, and the start and end of each of the assistant's turns in it."""
        tools = chat.get("tools")
        tools = json.loads(tools) if isinstance(tools, str) else tools  # as TRL's data has them
        messages, tools = self._wedged([chat["messages"], tools])
        for message in messages:
            if "role" not in message:
                raise CorpusError("a message has no role. Give each a role and a content.")
            if said := [message[key] for key in _REASONING if message.get(key) is not None]:
                message.update(reasoning_content=said[0], thinking=message.get("thinking", said[0]))
        template = self._compiled.get("tool_use" if tools else "", self._compiled["default"])
        shared = {**self.settings[1], "tools": tools, "strftime_now": datetime.now().strftime}

        def render(end: int, prompt: bool = False) -> Any:
            return template.render(shared, messages=messages[:end], add_generation_prompt=prompt)

        text, spans = render(len(messages)), []
        for at, message in enumerate(messages if self.is_masked else ()):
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

    def _wedged(self, value: Any) -> Any:
        """With a wedge after the first character of each marker."""
        if isinstance(value, str) and not self.allow_special:
            if len(found := self._markers.findall(value)) and len(min(found, key=len)) == 1:
                raise CorpusError("a message has a marker of one character. Take that out.")
            return self._markers.sub(rf"\g<0>{_WEDGE}", value) if found else value
        if isinstance(value, dict):
            return {self._wedged(key): self._wedged(item) for key, item in value.items()}
        return [self._wedged(item) for item in value] if isinstance(value, list) else value

    @cached_property
    def _markers(self) -> re.Pattern[str]:
        """It takes in only a marker's first character, since markers may overlap."""
        spellings = (re.escape(token.content) for token in self.opened.spec.added if token.special)
        return re.compile(f"(?s)(?=({'|'.join(spellings) or '(?!)'})).")

    @cached_property
    def _plain(self) -> Tokenizer:
        tokenizer = replace(self.opened.spec, markers_as_text=False).tokenizer
        tokenizer.post_processor = None  # which may trim the offsets
        return tokenizer

    @cached_property
    def _removing_wedges(self) -> tuple[Tokenizer, dict[Any, int]]:
        """Its model takes a marker for text, so one may have moved. The mapping gives its ID."""
        spec = self.opened.spec.without_marker_pieces()
        tokenizer, moved = replace(spec, markers_as_text=False).tokenizer, {}
        first = normalizers.Replace(_WEDGE, "")
        tokenizer.normalizer = normalizers.Sequence([first, *filter(None, [tokenizer.normalizer])])
        tokenizer.post_processor = None
        for each in (each for each in spec.added if each.special):
            sides = {"lstrip": each.lstrip, "rstrip": each.rstrip}
            tokenizer.add_special_tokens([AddedToken(each.content, normalized=False, **sides)])
            moved[tokenizer.token_to_id(each.content)] = each.id
        return tokenizer, moved

    @cached_property
    def _compiled(self) -> dict[str, Any]:
        return {name: sandbox().from_string(text) for name, text in self.opened.templates.items()}

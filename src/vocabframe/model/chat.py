"""The texts that a checkpoint itself puts around an input: chat templates and prompts."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import product
from typing import Any, NoReturn

from vocabframe.errors import ConfigError, Flag, require
from vocabframe.formats.locating import SENTENCE_CONFIG
from vocabframe.model.configs import named_tokens, sections
from vocabframe.tokenizer.checkpoint import Checkpoint, read_text

# "s" is the system, "c" the assistant calling a tool and "t" the tool's answer. Templates refuse
# roles and orders that their model does not know, so each comes in several conversations.
_CONVERSATIONS = (
    "u",
    "ua",
    "uaua",
    "su",
    "suaua",
    "dua",
    "uc",
    "uctaua",
    "suctaua",
    "ucttau",
    "uata",
)
_ROLES = {"s": "system", "d": "developer", "u": "user", "a": "assistant", "t": "tool"}
# The template's own blanks and marks join up differently with different neighbours.
_CONTENTS = ("a", "A.", "1", "")
_TOOL = {
    "type": "function",
    "function": {
        "name": "a",
        "description": "a",
        "parameters": {
            "type": "object",
            "properties": {"a": {"type": "string", "description": "a"}},
            "required": ["a"],
        },
    },
}
_CALL_ID = "a" * 9  # Mistral's templates insist on nine characters


def input_prompts(checkpoint: Checkpoint) -> list[str]:
    """sentence-transformers' prompts, and the prefixes of pipelines, such as T5's tasks."""
    settings = checkpoint.json(SENTENCE_CONFIG)
    prompts = settings.get("prompts")
    found = [*prompts.values()] if isinstance(prompts, dict) else []
    found += [settings.get("query_prefix"), settings.get("document_prefix")]
    for name in ("config.json", "generation_config.json"):
        found += [part.get("prefix") for part in sections(checkpoint.json(name))]
    # A last blank is a token of its own, or else a part of the input's first token.
    forms = {form for text in found if isinstance(text, str) for form in (text, text.rstrip(" "))}
    return sorted(forms - {""})


def chat_prompts(checkpoint: Checkpoint) -> list[str]:
    """Every template rendered with every role and a tool call, and its literal texts."""
    tokens = named_tokens(checkpoint)
    prompts: set[str] = set()
    for template in _templates(checkpoint):
        prompts |= _render(template, tokens, checkpoint.name)
    return sorted(prompts)


def _templates(checkpoint: Checkpoint) -> Iterator[str]:
    for name in ("tokenizer_config.json", "chat_template.json"):
        stored = checkpoint.json(name).get("chat_template") or []
        if isinstance(stored, dict):
            stored = list(stored.values())
        for template in stored if isinstance(stored, list) else [stored]:
            yield str(template.get("template") if isinstance(template, dict) else template)
    for name in checkpoint.present("chat_template.jinja", "additional_chat_templates/*.jinja"):
        yield read_text(checkpoint.path(name))


def _render(source: str, tokens: Mapping[str, Any], where: str) -> set[str]:
    jinja = require("jinja2", "trim")
    security_error = require("jinja2.sandbox", "trim").SecurityError

    def refuse(error: Exception | None) -> NoReturn:
        raise ConfigError(
            f"{where}: the chat template cannot be rendered ({error}). Pass "
            f"{Flag('chat_template', False)}, and keep a typical prompt with {Flag('keep_text')}."
        )

    environment = sandbox()
    try:
        template = environment.from_string(source)
    except jinja.TemplateError as error:
        refuse(error)
    prompts: set[str] = set()
    failure: Exception | None = None
    for variables in _dated(source) if "strftime_now" in source else _variables(source):
        try:
            prompts.add(template.render({**tokens, **variables}))
        except security_error as error:
            refuse(error)
        except Exception as error:  # a template may fail in any way on a role that it lacks
            failure = failure or error
    if not prompts:
        refuse(failure)
    # Branches that no conversation reached still have their literal text.
    literals = environment.parse(source).find_all(jinja.nodes.TemplateData)
    return prompts | {literal.data for literal in literals}


def _variables(source: str) -> Iterator[dict[str, Any]]:
    thinking: list[dict[str, bool]] = [{}]
    if "enable_thinking" in source:
        thinking += [{"enable_thinking": True}, {"enable_thinking": False}]
    cases = product(_CONVERSATIONS, _CONTENTS, (False, True), (None, [_TOOL]), thinking)
    for number, (turns, content, prompt, tools, switches) in enumerate(cases):
        # Dates of our own, in every month, so that the result does not depend on the day.
        date = datetime(2025, 1 + number % 12, 1 + number % 28)
        for body in _bodies(content, source):
            yield switches | _case(turns, body, prompt, tools, date)


def _dated(source: str) -> Iterator[dict[str, Any]]:
    """The usual cases, and short ones on every day of the year, in many years and at all hours."""
    yield from _variables(source)
    for number in range(366):
        date = datetime(2024, 1, 1, number % 24, number % 60, number % 60) + timedelta(number)
        date = date.replace(year=2020 + (number + 1) % 60)  # 29 February falls in 2020
        for turns, tools in product(("u", "su"), (None, [_TOOL])):
            for body in _bodies("a", source):
                yield _case(turns, body, True, tools, date)


def _bodies(content: str, source: str) -> list[Any]:
    in_parts = "'text'" in source or '"text"' in source
    return [content, [{"type": "text", "text": content}]] if in_parts else [content]


def _case(turns: str, body: object, prompt: bool, tools: object, date: datetime) -> dict[str, Any]:
    return {
        "messages": [_message(turn, body) for turn in turns],
        "add_generation_prompt": prompt,
        "tools": tools,
        "strftime_now": date.strftime,
    }


def _message(turn: str, content: object) -> dict[str, Any]:
    if turn == "c":
        function = {"name": "a", "arguments": {"a": "a"}}
        call = {"id": _CALL_ID, "type": "function", "function": function}
        return {"role": "assistant", "content": content, "tool_calls": [call]}
    answer = {"name": "a", "tool_call_id": _CALL_ID} if turn == "t" else {}
    return {"role": _ROLES[turn], "content": content, **answer}


def sandbox() -> Any:
    """Jinja's sandbox, with the settings, tags and helpers that transformers gives a template."""
    extensions = require("jinja2.ext", "trim")

    def parse_generation(_: object, parser: Any) -> Any:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)

    def raise_exception(message: str) -> NoReturn:
        raise ValueError(message)

    def to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, **options)

    members = {"tags": {"generation"}, "parse": parse_generation}
    generation = type("Generation", (extensions.Extension,), members)
    environment = require("jinja2.sandbox", "trim").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[generation, extensions.loopcontrols]
    )
    environment.filters["tojson"] = to_json
    environment.globals["raise_exception"] = raise_exception
    return environment

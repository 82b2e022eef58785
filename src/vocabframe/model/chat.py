"""The texts that a checkpoint itself puts around an input: chat templates and prompts."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain, product
from typing import Any, NoReturn

from vocabframe.errors import ConfigError, Flag, Place, require
from vocabframe.formats.locating import SENTENCE_CONFIG
from vocabframe.model.configs import named_tokens, sections
from vocabframe.tokenizer.checkpoint import Checkpoint, read_text

# "s" is the system, "c" the assistant calling a tool and "t" the tool's answer. Templates refuse
# roles and orders that their model does not know, so each comes in several conversations.
_CONVERSATIONS = ("u", "ua", "uaua", "su", "suaua", "dua")
_TOOL_USES = ("uc", "uctaua", "suctaua", "ucttau", "uata")
_ROLES = {"s": "system", "d": "developer", "u": "user", "a": "assistant", "t": "tool"}
# The template's own blanks and marks join up differently with different neighbours.
_CONTENTS = ("a", "A.", "1", "")
_THINKING: list[dict[str, bool]] = [{}, {"enable_thinking": True}, {"enable_thinking": False}]
_ARGUMENT = {"type": "string", "description": "a"}
_PARAMETERS = {"type": "object", "properties": {"a": _ARGUMENT}, "required": ["a"]}
_FUNCTION = {"name": "a", "description": "a", "parameters": _PARAMETERS}
_CALL_ID = "a" * 9  # Mistral's templates insist on nine characters


def input_prompts(checkpoint: Checkpoint) -> list[str]:
    """sentence-transformers' prompts, and the prefixes of pipelines, such as T5's tasks."""
    settings = checkpoint.json(SENTENCE_CONFIG)
    prompts = settings.get("prompts")
    found = [*prompts.values()] if isinstance(prompts, dict) else []
    found += [settings.get("query_prefix"), settings.get("document_prefix")]
    for name in ("config.json", "generation_config.json"):
        found += [part.get("prefix") for _, part in sections(checkpoint.json(name))]
    # A last blank is a token of its own, or else a part of the input's first token.
    forms = {form for text in found if isinstance(text, str) for form in (text, text.rstrip(" "))}
    return sorted(forms - {""})


def chat_prompts(checkpoint: Checkpoint) -> list[str]:
    """Every template rendered with every role and a tool call, and its literal texts."""
    named = {key: [t.content for t in tokens] for key, tokens in named_tokens(checkpoint).items()}
    tokens = {key: t[0] if key.endswith("_token") else t for key, t in named.items() if t}
    prompts: set[str] = set()
    for source in _templates(checkpoint):
        environment = sandbox()
        try:
            prompts |= _rendered(environment.from_string(source, tokens), source)
        except Exception as error:
            raise ConfigError(
                f"{Place(checkpoint.name)}: the chat template cannot be rendered ({error}). Pass "
                f"{Flag('chat_template', False)}, and keep a usual prompt with {Flag('keep_text')}."
            ) from None
        # Branches that no conversation reached still have their literal text.
        literals = environment.parse(source).find_all(require("jinja2.nodes", "trim").TemplateData)
        prompts |= {literal.data for literal in literals}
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


def _rendered(template: Any, source: str) -> set[str]:
    cases = product(_CONVERSATIONS + _TOOL_USES, _CONTENTS, (False, True), _THINKING, [_date(0)])
    dates = map(_date, range(366 if "strftime_now" in source else 0))
    dated = product(("u", "su"), ["a"], [True], _THINKING[:1], dates)
    prompts, failures = set(), []
    for turns, text, prompt, thinking, date in chain(cases, dated):
        in_parts = [[{"type": "text", "text": text}]] * ("'text'" in source or '"text"' in source)
        offers = (None, [{"type": "function", "function": _FUNCTION}])
        for content, tools in product([text, *in_parts], offers):
            given = {"add_generation_prompt": prompt, "tools": tools, "strftime_now": date.strftime}
            messages = [_message(turn, content) for turn in turns]
            try:
                prompts.add(template.render(given | thinking, messages=messages))
            except Exception as error:  # a template may fail in any way on a role that it lacks
                failures.append(error)
    if not prompts:
        raise failures[0]
    return prompts


def _date(number: int) -> datetime:
    """Each day of the year, in many years and at all hours, so that today's date plays no part."""
    date = datetime(2024, 1, 1, number % 24, number % 60, number % 60) + timedelta(number)
    return date.replace(year=2020 + (number + 1) % 60)  # 29 February falls in 2020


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

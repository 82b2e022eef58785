"""From a command's words to its arguments: flags, over a config file, over the defaults."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from vocabframe.cli.jobs import read_job
from vocabframe.cli.output import print_json


class _Once(argparse.Action):
    """Stores a value, and notes the earlier one that it displaces."""

    def __call__(self, _: Any, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        earlier = getattr(args, self.dest, None)
        if flag and hasattr(args, "notices") and earlier not in (None, value):
            args.notices.append(f"{flag} cannot repeat: {value!r} is used, and {earlier!r} is not")
        setattr(args, self.dest, value)


class Parser(argparse.ArgumentParser):
    as_json = False
    _scans = False

    def __init__(self, **options: Any) -> None:
        super().__init__(
            **options, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
        )
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        if self.as_json:
            print_json({"error": {"kind": "usage", "message": message}})
        super().error(message)

    def add_unattended(self) -> None:
        """The flags for scripts, after the command's own."""
        own = self._arguments()
        self._scans = "scanner" in own
        add = self.add_argument_group("unattended").add_argument
        if "text_field" in own:  # it reads a corpus
            add("--config", metavar="FILE", help="the job in TOML; flags override it")
            add("--progress", action="store_true", help="off a terminal, a line now and then")
        add("--quiet", action="store_true", help="print nothing but errors")

    def parse_job(self, words: Sequence[str]) -> argparse.Namespace:
        actions = self._arguments()
        required = [each for each in actions.values() if each.required and each.nargs != "*"]
        if "config" in actions and any(word.split("=")[0] == "--config" for word in words):
            for action in actions.values():  # the file may hold it
                action.required = False
        # Defaults come last, so that a flag overrides the file even with the default's value.
        args = argparse.Namespace(**dict.fromkeys(actions), notices=[])
        if "--" in words:
            self.parse_args(words, args)
        else:
            self.parse_intermixed_args(words, args)  # flags may stand among sources
        values = {name: getattr(args, name) for name in actions}
        values = {name: value for name, value in values.items() if value not in (None, [])}
        if "config" in values:
            values |= read_job(values["config"], actions, values, scans=self._scans)
        self.as_json = bool(values.get("json"))
        if missing := [action for action in required if action.dest not in values]:
            names = ("/".join(each.option_strings) or str(each.metavar) for each in missing)
            self.error(f"the following arguments are required: {', '.join(names)}")
        if values.get("quiet") and values.get("progress"):
            self.error("give --quiet or --progress, not both")
        for name, action in actions.items():
            unset = [] if action.nargs == "*" and not action.option_strings else action.default
            setattr(args, name, values.get(name, unset))
        return args

    def _arguments(self) -> dict[str, argparse.Action]:
        return {action.dest: action for action in self._actions if action.dest != "help"}

"""What `kith --help` shows for every command, as facts."""

import inspect

import typer

from .pin import Pin

PIN = Pin("commands", breaks=lambda key, value, pinned: value.endswith("required]"))


def root():
    from kithmesh.api.cli.app import load

    return typer.main.get_command(load())


def facts():
    commands = dict(_described(root(), "kith", None))
    top = commands["kith"]
    for name, facts in commands.items():
        # Most commands repeat these options of `kith`, which are then only named.
        repeated = [key for key in facts if key.startswith("-") and facts[key] == top.get(key)]
        if name != "kith":
            commands[name] = {key: facts[key] for key in facts.keys() - repeated}
            commands[name]["as kith"] = ", ".join(sorted(repeated))
    return commands


def _lines(text):
    """As the help shows it: a paragraph is rewrapped unless `\\b` precedes it."""
    for paragraph in inspect.cleandoc(text or "").split("\n\n"):
        lines = paragraph.splitlines()[1:] if paragraph.startswith("\b") else [paragraph]
        yield from filter(None, (" ".join(line.split()) for line in lines))


def _described(command, name, parent):
    context = command.context_class(command, parent, name, **command.context_settings)
    facts = {"usage": " ".join(command.collect_usage_pieces(context))}
    if parent:
        facts["summary"] = summary = command.get_short_help_str(limit=1000)
        lines = [line for line in _lines(command.help) if line != summary]
        facts |= {f"text {number:02}": line for number, line in enumerate(lines, 1)}
    for parameter in command.get_params(context):
        if record := parameter.get_help_record(context):
            facts[record[0]] = " ".join(record[1].split())
    yield context.command_path, facts
    for each in command.list_commands(context) if hasattr(command, "list_commands") else ():
        if not (below := command.get_command(context, each)).hidden:
            yield from _described(below, each, context)

"""Advice can be followed only if the options that it names exist."""

import ast
import re
from pathlib import Path

import click

from bids_app.cli import app, tools

ROOT = Path(__file__).parents[2]
# Those of XCP-D, fMRIPrep and Whisper.
OF_OTHER_TOOLS = {"--combine-runs", "--output-type", "--word_timestamps"}


def flags(command):
    found = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    commands = command.commands.values() if isinstance(command, click.Group) else ()
    return found.union(*map(flags, commands))


def test_every_option_that_the_source_names_exists():
    commands = [c for m in (app, tools) for c in vars(m).values() if isinstance(c, click.Command)]
    known, unknown = set().union({"--help"}, OF_OTHER_TOOLS, *map(flags, commands)), set()
    for package in ("bids_app", "compscore_core", "plugins/compscore_plugins"):
        for path in (ROOT / package).rglob("*.py"):
            nodes = ast.walk(ast.parse(path.read_text("utf-8")))
            texts = (
                n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)
            )
            named = set(re.findall(r"(?<![\w-])--[a-z][a-z_-]*[a-z]", " ".join(texts)))
            unknown |= {f"{path.relative_to(ROOT)}: {flag}" for flag in named - known}
    assert not unknown

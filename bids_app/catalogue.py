"""The text of `compscore plugins`."""

import dataclasses
import inspect
import textwrap
from collections.abc import Iterable
from pathlib import Path

from compscore_core.options import describe, option_types
from compscore_core.registry import Registry


def catalogue(files: Iterable[Path]) -> str:
    entries = []
    for name, offer in sorted(Registry(files).offers.items()):
        lines = [inspect.getdoc(offer.cls) or "", ""]
        hints = option_types(offer.cls)
        # A regressor's own options come before those that it inherits.
        for field in sorted(dataclasses.fields(offer.cls), key=lambda field: bool(field.kw_only)):
            if field.name in hints:
                lines.append(f"{field.name + _default(field):<30} {describe(hints[field.name])}")
        entries.append(f"{name}  ({offer.origin})\n" + textwrap.indent("\n".join(lines), "    "))
    return "\n\n".join(entries)


def _default(field: dataclasses.Field) -> str:
    if field.default is dataclasses.MISSING:
        return " (required)" if field.default_factory is dataclasses.MISSING else ""
    if field.default is None:
        return ""
    return f"={str(field.default).lower() if isinstance(field.default, bool) else field.default}"

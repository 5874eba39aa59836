"""`compscore fetch`."""

import click

from . import options


@options.with_options(
    *("model", "regressor", "baseline", "plugin", "preset", "config", "mask", "fs_subjects_dir")
)
@click.command()
def fetch(**_: object) -> None:
    """Download what a run with these options will need offline.

    Models go to the Hugging Face cache, which HF_HOME moves. The labels of --mask language go
    to --fs-subjects-dir.
    """
    settings = options.read_settings(click.get_current_context())
    from ..fetching import fetch_all

    fetch_all(settings)

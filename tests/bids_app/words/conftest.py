import json

import pandas as pd
import pytest


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Save text, bytes or a dictionary as a file of some name."""
    folder = tmp_path_factory.mktemp("words")

    def save(name, content):
        content = json.dumps(content) if isinstance(content, dict) else content
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return save


@pytest.fixture
def regressors(tools, tmp_path):
    """Run `compscore regressors`, and give its table and its messages."""

    def run(*arguments):
        ran = tools(
            "regressors", "-o", tmp_path / "out.tsv", "--regressor", "word-rate", *arguments
        )
        return pd.read_table(tmp_path / "out.tsv", keep_default_na=False, na_values="n/a"), ran.err

    return run

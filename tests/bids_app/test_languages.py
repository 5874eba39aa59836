"""An analysis of a text that is not English, by a user who never asked for frequency."""

import numpy as np
import pandas as pd
import pytest

GERMAN = "die wärterin stieg vor dem morgen die treppe hinauf und sah ein boot"
BASQUE = "zaindaria igo zen eta ontzi bat ikusi zuen baina beste inor ez zegoen"


@pytest.fixture
def command(story):
    def retold(words):
        path = story.root / "task-story_events.tsv"
        events = pd.read_table(path)
        events["word"] = np.random.default_rng(0).choice(words.split(), len(events))
        events.to_csv(path, sep="\t", index=False)
        return [story.root, story.out, "participant", "--no-reports", "--regressor", "word-length"]

    return retold


def test_german_needs_its_code(command, app):
    arguments = command(GERMAN)
    assert "Give --language de" in app(*arguments, "--dry-run", status=65).err
    assert "Give --language de" in app(*arguments, status=65).err
    assert "does not look like" not in app(*arguments, "--language", "de").err


def test_a_language_that_wordfreq_lacks_needs_counts_or_fewer_controls(command, app, tmp_path):
    arguments, table = command(BASQUE), tmp_path / "counts.tsv"
    for refusal in app(*arguments, status=65), app(*arguments, "--language", "eu", status=64):
        assert "--baseline frequency:table=FILE" in refusal.err
        assert "--controls minimal" in refusal.err
    app(*arguments, "--controls", "minimal")
    table.write_text("word\tcount\n" + "".join(f"{w}\t{ord(w[0])}\n" for w in BASQUE.split()))
    app(*arguments, "--overwrite", "--baseline", f"frequency:table={table}")

"""The demo's story, as timed words."""

from pathlib import Path

import numpy as np
import pandas as pd


def chapters(random: np.random.Generator) -> list[pd.DataFrame]:
    """Each chapter as an `_events.tsv`. Long words take longer, and sentences end in a pause."""
    text = Path(__file__).with_name("story.txt").read_text(encoding="utf-8")
    tables = []
    for number, chapter in enumerate(text.split("\n\n"), 1):
        words = pd.Series(chapter.split())
        ends = words.str.contains(r"[.?]$")
        duration = 0.15 + 0.04 * words.str.len()
        pause = 0.05 + ends * random.exponential(1.5, len(words))
        onset = 4 + (duration + pause).cumsum().shift(fill_value=0)
        columns = {"onset": onset.round(3), "duration": duration.round(3), "word": words}
        columns["sentence"] = 1 + ends.cumsum().shift(fill_value=0)
        columns["noise"] = random.normal(size=len(words)).round(3)
        tables.append(pd.DataFrame(columns).assign(stimulus=f"chapter{number}"))
    return tables

"""The real texts that the benchmarks read."""

import csv

import pandas as pd
from nltk import Tree

from .measuring import DATA

WORDS, TREES = "annotation/EN/lppEN_word_information.csv", "annotation/EN/lppEN_tree.csv"


def little_prince() -> list[list[str]]:
    """The sentences of the English audiobook, in lower case and without punctuation."""
    trees = (DATA / "little-prince" / TREES).read_text("utf-8")
    return [Tree.fromstring(line).leaves() for line in trees.splitlines() if line.strip()]


def zuco() -> list[list[str]]:
    """The sentences of both tasks of ZuCo 2.0, as they were shown."""
    sentences = []
    for file in sorted(DATA.glob("zuco2/sub-mean/beh/*_beh.tsv")):
        table = pd.read_table(file, quoting=csv.QUOTE_NONE, dtype=str, keep_default_na=False)
        sentences += table.groupby("sentence", sort=False)["word"].agg(list).tolist()
    return sentences


def word_table(sentences: list[list[str]]) -> pd.DataFrame:
    rows = [(number, word) for number, words in enumerate(sentences) for word in words]
    return pd.DataFrame(rows, columns=["sentence", "word"])

import re
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_app.words.trees import attach_trees
from compscore_core import DataError, MissingInputError, Text, UsageError
from compscore_plugins.node_count import NodeCount

PLAIN = "(S (NP (PRP I)) (VP (VBP do) (RB n't) (VP (VB know))))"
COUNTS = [[3, 2, 3], [2, 1, 2], [1, 1, 1], [2, 4, 3]]


def counts(words, tree):
    table = pd.DataFrame({"word": words, "sentence": 1, "tree": [tree] + [""] * (len(words) - 1)})
    return NodeCount().compute(Text(table)).to_numpy()


@pytest.mark.parametrize(
    "tree",
    [
        PLAIN,
        f"(ROOT {PLAIN})",
        f"( {PLAIN} )",
        "(TOP (S (-LRB- -LRB-) (NP (PRP I)) (VP (VBP do) (RB n't) (VP (VB know) "
        "(SBAR (-NONE- 0) (S (-NONE- *T*-1))))) (. .) (-RRB- -RRB-)))",
    ],
)
def test_root_punctuation_and_empty_elements_do_not_count(tree):
    assert counts(["I", "do", "n't", "know"], tree).tolist() == COUNTS


def test_a_word_sums_its_leaves_and_bare_punctuation_has_no_value():
    expected = [[3, 2, 3], [3, 2, 3], [np.nan] * 3, [2, 4, 3], [np.nan] * 3]
    np.testing.assert_array_equal(counts(["I", "don't", "", "know,", "!"], PLAIN), expected)


def test_a_leaf_counts_at_the_last_of_its_words():
    assert counts(["grown", "-ups"], "(NP (NNS grown-ups))").tolist() == [[0, 0, 0], [2, 2, 3]]


@given(
    st.recursive(
        st.just("(N w)"),
        lambda nodes: st.lists(nodes, min_size=1, max_size=3).map(lambda n: f"(P {' '.join(n)})"),
        max_leaves=12,
    )
)
def test_counts_equal_the_brackets_around_each_leaf(tree):
    between = tree.split("w")
    result = counts(["w"] * (len(between) - 1), tree)
    assert result[:, 0].tolist() == [part.count("(") for part in between[:-1]]
    assert result[:, 1].tolist() == [part.count(")") for part in between[1:]]


def test_every_little_prince_row_equals_the_published_counts(data):
    folder = data / "little-prince" / "annotation" / "EN"
    published = pd.read_csv(folder / "lppEN_word_information.csv", keep_default_na=False)
    words = published[["word"]].assign(stimulus=published["section"])
    result = NodeCount().compute(Text(attach_trees(words, folder / "lppEN_tree.csv")))
    assert len(result) == 15376
    np.testing.assert_array_equal(result, published[["top_down", "bottom_up", "left_corner"]])


@pytest.mark.parametrize(
    ("words", "tree", "message"),
    [
        (["I", "do", "know"], PLAIN, 'differs from its tree, which reads "I do n\'t know"'),
        (["I"], "(S (PRP I)", "cannot be read"),
    ],
)
def test_a_wrong_tree_is_refused(words, tree, message):
    with pytest.raises(DataError, match=re.escape(message)):
        counts(words, tree)


def test_a_sentence_without_a_tree_is_refused():
    table = pd.DataFrame({"word": ["go", "stay"], "sentence": [1, 2], "tree": ["(VB go)", ""]})
    with pytest.raises(DataError, match="'stay' of stimulus text has 0 trees"):
        NodeCount().compute(Text(table))


def install_stanza(monkeypatch, pipeline):
    methods = SimpleNamespace(REUSE_RESOURCES=2)
    module = SimpleNamespace(Pipeline=pipeline, DownloadMethod=methods)
    monkeypatch.setitem(sys.modules, "stanza", module)


def test_stanza_parses_a_text_without_trees(monkeypatch):
    parses = {
        "I don't know.": (f"(ROOT {PLAIN[:-1]} (. .)))", ["I", "don't=do+n't", "know", "."]),
        "Du pain!": ("(ROOT (PP (P De) (NP (D le) (N pain)) (. !)))", ["Du=De+le", "pain", "!"]),
    }

    def token(code):
        text, _, words = code.partition("=")
        return SimpleNamespace(
            text=text, words=[SimpleNamespace(text=w) for w in (words or text).split("+")]
        )

    def document(text):
        tree, tokens = parses[text]
        sentence = SimpleNamespace(constituency=tree, tokens=list(map(token, tokens)))
        return SimpleNamespace(sentences=[sentence])

    def pipeline(lang, tokenize_no_ssplit, **_):
        assert (lang, tokenize_no_ssplit) == ("fr", True)
        return SimpleNamespace(bulk_process=lambda texts: list(map(document, texts)))

    install_stanza(monkeypatch, pipeline)
    result = NodeCount(language="fr").compute(Text("I do n't know. Du pain!"))
    assert result.to_numpy().tolist() == [*COUNTS, [4, 2, 4], [1, 3, 2]]
    assert result.attrs["Trees"] == "Stanza"


def test_a_missing_parser_or_model_names_the_fix(monkeypatch):
    def offline(**_):
        raise ConnectionError("no network")

    monkeypatch.setitem(sys.modules, "stanza", None)
    with pytest.raises(UsageError, match=r"--trees FILE.*compscore-bids\[stanza\]"):
        NodeCount().compute(Text("We ran."))
    install_stanza(monkeypatch, offline)
    with pytest.raises(MissingInputError, match=r"no network.*stanza.download\('en'\)"):
        NodeCount().compute(Text("We ran."))


def test_parsing_needs_sentences():
    with pytest.raises(DataError, match="needs sentences"):
        NodeCount().compute(Text("we ran and ran"))

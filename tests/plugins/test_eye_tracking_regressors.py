"""probability, confidence, ffn and attention, against one sentence at a time in transformers."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA
from transformers import AutoModelForCausalLM, AutoTokenizer

from compscore_core import Text
from compscore_plugins import ffn
from compscore_plugins.attention import Attention
from compscore_plugins.confidence import Confidence
from compscore_plugins.probability import Probability

SENTENCES = ["the keeper climbed zigzag stairs.", "she saw a boat, Émile", "dawn"]
TEXT = Text(
    pd.DataFrame(
        [(word, k) for k, sentence in enumerate(SENTENCES) for word in sentence.split()],
        columns=["word", "sentence"],
    )
)


def plain(folder, layers=True):
    """For each word, its tokens' values in the model's own outputs."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager").eval()
    outputs, words = [], []
    for name, module in model.named_modules():
        if name.endswith(".mlp"):
            module.register_forward_hook(lambda _, __, output: outputs.append(output[0]))
    for sentence in SENTENCES:
        pieces = [
            tokenizer.encode(" " * bool(k) + word, add_special_tokens=False)
            for k, word in enumerate(sentence.split())
        ]
        ids = torch.tensor([tokenizer.bos_token_id, *np.concatenate(pieces)])
        outputs.clear()
        with torch.no_grad():
            result = model(ids[None], output_attentions=layers)
        log_p = result.logits[0].log_softmax(-1)
        uniform = torch.ones(len(ids), len(ids)).tril() / torch.arange(1, len(ids) + 1)[:, None]
        for at in torch.arange(1, len(ids)).split([len(piece) for piece in pieces]):
            word = {"probability": log_p[at - 1, ids[at]].sum()}
            word["confidence"] = log_p[at].exp().amax(1).sum()
            if layers:
                word["last"] = torch.stack(outputs)[:, at[-1]]
                word["max"] = torch.stack(outputs)[:, at].amax(1)
                word["sum"] = torch.cat(result.attentions)[..., at].sum((2, 3)).flatten()
                word["relative"] = word["sum"] / uniform[:, at].sum()
            words.append(word)
    return {key: np.array([word[key].numpy() for word in words]) for key in words[0]}


@pytest.fixture(scope="module", params=["gpt2", "llama"])
def model(request, tiny_model):
    folder = tiny_model(request.param)
    return folder, plain(folder)


def close(table, expected):
    np.testing.assert_allclose(table.to_numpy().squeeze(), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("regressor", [Probability, Confidence])
def test_probabilities(model, regressor):
    table = regressor(model=model[0]).compute(TEXT)
    assert list(table) == [regressor.name]
    close(table, model[1][regressor.name])


def test_ffn_norm(model):
    table = ffn.FeedForward(model=model[0], layers="1+3").compute(TEXT)
    assert list(table) == ["ffn_L01", "ffn_L03"]
    close(table, np.linalg.norm(model[1]["last"][:, [0, 2]], axis=2))


def test_ffn_first_component_in_parts(model, monkeypatch):
    monkeypatch.setattr(ffn, "_WORDS_AT_ONCE", 4)
    table = ffn.FeedForward(model=model[0], reduce="pc1").compute(TEXT)
    # scikit-learn too makes the largest loading positive.
    close(table, np.hstack([PCA(1).fit_transform(x) for x in model[1]["max"].swapaxes(0, 1)]))


@pytest.mark.parametrize("reduce", ["sum", "relative"])
def test_attention(model, reduce):
    table = Attention(model=model[0], reduce=reduce).compute(TEXT)
    assert list(table)[3:5] == ["attention_L01_H04", "attention_L02_H01"]
    close(table, model[1][reduce])


@pytest.mark.parametrize("regressor", [Probability, Confidence, ffn.FeedForward, Attention])
def test_a_blank_word_has_no_value_and_changes_no_other(tiny_model, regressor):
    regressor = regressor(model=tiny_model("gpt2"))
    table = regressor.compute(Text(["she", "", "saw", "boats."]))
    assert table.loc[1].isna().all()
    close(table.drop(index=1), regressor.compute(Text("she saw boats.")).to_numpy().squeeze())


def test_a_pretrained_rwkv_gives_probabilities(tiny_model):
    folder = tiny_model("rwkv", attention_hidden_size=32)
    close(Probability(model=folder).compute(TEXT), plain(folder, layers=False)["probability"])

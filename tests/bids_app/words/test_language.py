import pytest
import wordfreq
from tokenizers import ByteLevelBPETokenizer

from bids_app.words.language import check_language
from compscore_core import Text
from compscore_plugins.frequency import Frequency
from compscore_plugins.surprisal import Surprisal

TEXTS = {
    "en": "The keeper climbed the stairs before the sun came up, and she saw a boat on the water.",
    "fr": "La gardienne a monté les marches avant le lever du jour, et elle a vu un bateau en mer.",
    "zh": "她 在 天亮 以前 走 上 了 楼梯， 看见 海上 有 一个 很 小 的 船。",
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A tokenizer for each language, trained on its commonest words."""
    folders = {}
    for language in TEXTS:
        tokenizer, folders[language] = ByteLevelBPETokenizer(), tmp_path_factory.mktemp(language)
        words = wordfreq.top_n_list(language, 6000, "small")
        corpus = [" " * (language != "zh") + word for word in words]
        tokenizer.train_from_iterator(corpus, 30_000, 1, show_progress=False)
        tokenizer.save(str(folders[language] / "tokenizer.json"))
    return folders


@pytest.mark.parametrize("assumed", TEXTS)
@pytest.mark.parametrize("language", TEXTS)
def test_only_another_language_is_warned_of(models, language, assumed, caplog):
    regressors = [Surprisal(model=str(models[assumed])), Frequency(language=assumed)]
    check_language(Text(TEXTS[language]), regressors)
    assert ("Choose a --model" in caplog.text) == (language != assumed)
    assert ("Set --language" in caplog.text) == (language != assumed)


@pytest.mark.parametrize("language", ["fr", "zh"])
def test_the_command_works_in_other_languages(regressors, saved, language):
    path = saved("a.txt", TEXTS[language].replace(" ", " " * (language != "zh")))
    assert "Set --language" in regressors(path, "--regressor", "frequency")[1]
    result, messages = regressors(path, "--regressor", "frequency", "--language", language)
    assert "Warning" not in messages
    assert result["frequency"][0] == wordfreq.zipf_frequency(result["word"][0], language) > 6

import pytest

from lm_eval_longguide.scoring.endpoint import key_for


@pytest.mark.parametrize(
    ("url", "key"),
    [(None, "theirs"), ("http://localhost:1/v1", "theirs"), ("https://judge.example/v1", "none")],
)
def test_the_openai_key_goes_to_no_third_party(monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    assert key_for(url) == key
    monkeypatch.setenv("LONGGUIDE_JUDGE_API_KEY", "ours")
    assert key_for(url) == "ours"

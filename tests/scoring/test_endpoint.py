import pytest
from scripted import Http

from lm_eval_longguide.model import Turn
from lm_eval_longguide.scoring.endpoint import Endpoint, key_for


@pytest.mark.parametrize(
    ("url", "key"),
    [(None, "theirs"), ("http://localhost:1/v1", "theirs"), ("https://judge.example/v1", "none")],
)
def test_the_openai_key_goes_to_no_third_party(monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    assert key_for(url) == key
    monkeypatch.setenv("LONGGUIDE_JUDGE_API_KEY", "ours")
    assert key_for(url) == "ours"


def test_without_a_url_the_judge_is_openais_whatever_the_environment_says(monkeypatch, server):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert Endpoint("j", None, reuse=False)._client.base_url.host == "api.openai.com"


def test_a_response_without_a_message_is_a_refusal(server):
    server.script.replies["answer"] = Http({"choices": [{"finish_reason": "content_filter"}]})
    (reply,) = Endpoint("j", server.url, reuse=False).ask([(Turn("user", "Hello"),)])
    assert (reply.text, reply.flaw) == ("", "refused")

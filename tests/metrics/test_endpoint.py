import pytest
from scripted import Http, openai_choice

from lm_eval_longguide.core.model import Turn
from lm_eval_longguide.metrics.endpoint import Endpoint, key_for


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
    assert Endpoint("j", None, reuse=False).address.startswith("https://api.openai.com/")


def test_a_response_without_a_message_is_a_refusal(server):
    server.script.replies["answer"] = Http({"choices": [{"finish_reason": "content_filter"}]})
    (reply,) = Endpoint("j", server.url, reuse=False).ask([(Turn("user", "Hello"),)])
    assert (reply.text, reply.flaw) == ("", "refused")


def test_the_environment_of_openais_client_stays_at_home(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    Endpoint("j", server.url, reuse=False).check()
    assert "private" not in str(server.last[1])


@pytest.mark.parametrize("end", ["", "/", "/chat/completions"])
def test_azures_address_keeps_its_version_and_gets_its_key(server, monkeypatch, end):
    monkeypatch.setenv("LONGGUIDE_JUDGE_API_KEY", "ours")
    Endpoint("j", f"{server.url}/deployments/j{end}?api-version=1", reuse=False).check()
    path, headers = server.last
    assert (path, headers["api-key"]) == (
        "/v1/deployments/j/chat/completions?api-version=1",
        "ours",
    )


def test_a_judge_may_think_for_as_long_as_it_needs(server):
    def thinker(*_):
        capped = server.current.body.get("max_tokens", 5000) < 5000
        return Http(openai_choice(None, "length")) if capped else "<think>Hmm.</think>A"

    server.script.replies["answer"] = thinker
    (reply,) = Endpoint("j", server.url, reuse=False).ask([(Turn("user", "Hello"),)])
    assert (reply.text, len(server.requests)) == ("A", 1)

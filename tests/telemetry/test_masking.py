import json

import pytest

from adaptive_agent.telemetry.masking import REDACTED, Masker

SECRET = "hunter2-Zx81"


@pytest.mark.parametrize(
    "text",
    [
        f"password={SECRET}",
        f"API_KEY = '{SECRET}'",
        f'{{"x-api-key": "{SECRET}"}}',
        f'config["client_secret"] = "{SECRET}"',
        f"Authorization: Bearer {SECRET}",
        f"curl -H 'X: Bearer {SECRET}'",
        f"postgresql://me:{SECRET}@db/app",
        f"https://example.test/?access_token={SECRET}&page=2",
        f"비밀번호: {SECRET}",
        f'password = "two words {SECRET}"',
        json.dumps({"code": f'token = "{SECRET}"\nprint(1)'}),
        json.dumps(json.dumps({"code": f'token = "{SECRET}"'})),
    ],
)
def test_a_named_secret_in_text_is_masked(text):
    masked = Masker().text(text)
    assert SECRET not in masked
    assert REDACTED in masked


@pytest.mark.parametrize("prefix", ["sk-", "sk-ant-", "ghp_", "hf_", "xoxb-", "AIza"])
@pytest.mark.parametrize("before", ["use ", "line\\n"])
def test_text_shaped_like_a_key_is_masked(prefix, before):
    assert Masker().text(f"{before}{prefix}{'A1b2' * 9} now") == f"{before}{REDACTED} now"


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=4096",
        "if token == other: pass",
        "the task-management-overview-page",
        "The secret of a good mean is the right count.",
        'password = ""',
        "https://example.test:8080/path",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Masker().text(text) == text


@pytest.mark.parametrize(
    "key",
    ["api_key", "apiKey", "X-API-Key", "Authorization", "credentials", "db_password", "SECRET", "token"],
)
def test_a_value_under_a_secret_key_is_masked_at_any_depth(key):
    masked = Masker().named({"rows": [{"kept": 1, key: {"inner": SECRET}}]})
    assert masked == {"rows": [{"kept": 1, key: REDACTED}]}


def test_token_counts_are_not_secrets():
    assert Masker().named({"inputTokens": 12, "token": 123456}) == {"inputTokens": 12, "token": REDACTED}


def test_a_known_secret_is_masked_in_each_spelling():
    masker = Masker(['p"a/ss'])
    assert masker.text('p"a/ss p\\"a/ss p%22a%2Fss') == " ".join([REDACTED] * 3)


def test_a_value_once_seen_under_a_secret_key_stays_masked():
    masker = Masker()
    masker.named({"password": SECRET})
    assert masker.text(f"KeyError: {SECRET}") == f"KeyError: {REDACTED}"

import os
import re
from pathlib import Path

import pytest
from msgspec import structs

from adaptive_agent import models
from adaptive_agent.cli.exits import UsageError
from adaptive_agent.cli.providers import build_model, second_model
from adaptive_agent.cli.settings import VARIABLES, load_settings
from adaptive_agent.testing.model_server import HttpFailure, ScriptedServer
from tests.models.support import ask

from .support import respond

EXAMPLE = (Path(__file__).parents[2] / ".env.example").read_text()


@pytest.fixture
def load(tmp_path):
    def load(file=b"", **environ):
        (tmp_path / ".env").write_bytes(file.encode() if isinstance(file, str) else file)
        return load_settings(environ, tmp_path / ".env")

    return load


def test_the_environment_wins_unless_it_is_empty(load):
    settings = load("AGENT_MODEL=file\nAGENT_MAX_ITERATIONS=7", AGENT_MODEL="env", AGENT_MAX_ITERATIONS="")
    assert (settings.model, settings.max_iterations) == ("env", 7)


def test_the_file_does_not_reach_the_environment_or_a_repr(load):
    settings = load("AGENT_API_KEY=only-in-the-file")
    assert settings.secrets == ("only-in-the-file",)
    assert "only-in-the-file" not in (*os.environ.values(), repr(settings))


@pytest.mark.parametrize(
    "file",
    [
        "AGENT_MODEL=모델\r\n",
        "export AGENT_MODEL = '모델'  # a remark",
        "this line is another program's\nAGENT_MODEL=모델",
        "AGENT_MODEL=모델".encode("utf-8-sig"),
        "AGENT_MODEL=모델\r\n".encode("utf-16"),
        "# 설정\n".encode("cp949") + "AGENT_MODEL=모델".encode(),
    ],
)
def test_a_file_as_people_save_it(load, file):
    assert load(file).model == "모델"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AGENT_MAX_ITERATIONS", "0"),
        ("AGENT_MAX_ITERATIONS", "many"),
        ("AGENT_MAX_FIX_RETRIES", "-1"),
        ("AGENT_TOOL_TIMEOUT_SEC", "nan"),
        ("AGENT_LLM_TIMEOUT_SEC", "0,5"),
        ("AGENT_NETWORK_DEFAULT", "denny"),
        ("AGENT_SANDBOX", "of"),
        ("AGENT_VERIFY", "no"),
        ("AGENT_DIALECT", "json"),
        ("AGENT_EFFORT", "hard"),
        ("AGENT_MAX_TOKENS", "8k"),
        ("AGENT_CONTEXT_WINDOW", "0"),
        ("AGENT_TEMPERATURE", "0,7"),
        ("AGENT_TEMPERATURE", "nan"),
        ("AGENT_PACKAGES", "none,numpy"),
        ("AGENT_PACKAGES", "numpy>=2"),
    ],
)
def test_a_wrong_value_is_named_with_its_source(load, name, value):
    with pytest.raises(UsageError, match=f"{name} in .env is '{value}'. It must be"):
        load(f"{name}={value}")
    with pytest.raises(UsageError, match=f"{name} in the environment"):
        load(**{name: value})


@pytest.mark.parametrize("line", ["AGENT_MODEL: x", "set AGENT_MODEL=x", 'AGENT_MODEL="x', "AGENT_MODEL"])
def test_a_broken_line_of_ours_is_named(load, line):
    with pytest.raises(UsageError, match=r"Line 3 of .* Write it as AGENT_MODEL=value"):
        load(f"A=1\n\n{line}\n")


def test_a_misspelt_name_gets_a_suggestion(load):
    assert load("AGENT_MODLE=x\nAGENT_ID=other").warnings == (
        "AGENT_MODLE in .env is not a setting. Did you mean AGENT_MODEL?",
    )


@pytest.mark.parametrize("typed", ["antropic", "anthropic.", "ａｎｔｈｒｏｐｉｃ"])
def test_a_misspelt_provider_gets_a_suggestion_and_a_mere_label_does_not(load, typed):
    (warning,) = load(f"AGENT_PROVIDER={typed}").warnings
    assert warning.endswith("Did you mean anthropic?")
    assert load("AGENT_PROVIDER=groq").warnings == ()


def test_a_providers_own_key_is_read_only_when_it_was_chosen(load):
    assert load(OPENAI_API_KEY="k", AGENT_BASE_URL="http://127.0.0.1:1/v1").api_key is None
    assert load(OPENAI_API_KEY="k", AGENT_PROVIDER="anthropic").api_key is None
    assert load(OPENAI_API_KEY="k", AGENT_PROVIDER="OpenAI").api_key == "k"
    assert isinstance(build_model(load(OPENAI_API_KEY="k")), models.Auto)


OWN_SERVER = "AGENT_BASE_URL=http://127.0.0.1:1/v1\n"


def test_a_key_from_the_environment_does_not_go_to_a_server_that_the_file_picks(cli):
    (cli.folder / ".env").write_text(f"AGENT_PROVIDER=openai\nAGENT_BASE_URL={cli.server.base_url}")
    cli.script(respond("Hello."))
    done = cli("run", "Hi", AGENT_BASE_URL="", OPENAI_API_KEY="the-users-key")
    assert "the-users-key" not in repr(cli.server.received)
    assert (done.code, done.out) == (0, "Hello.\n")
    assert "OPENAI_API_KEY in the environment is not sent" in done.err


@pytest.mark.parametrize(
    ("file", "environ", "key"),
    [
        (OWN_SERVER, {}, None),
        ("AGENT_BASE_URL=https://api.openai.com/v1.example", {}, None),
        (OWN_SERVER + "OPENAI_API_KEY=file", {}, "file"),
        (OWN_SERVER, {"AGENT_API_KEY": "ours"}, "ours"),
        (OWN_SERVER, {"AGENT_BASE_URL": "http://127.0.0.1:2/v1"}, "env"),
        ("AGENT_BASE_URL=https://api.openai.com/v1/", {}, "env"),
        ("AGENT_API_KEY=${OPENAI_API_KEY}", {}, "env"),
        (OWN_SERVER + "A=fi\nB=${A}le\nAGENT_API_KEY=${B}${UNSET:-!}", {}, "file!"),
        (OWN_SERVER + "AGENT_API_KEY=${USER}", {"USER": "kim"}, "kim"),
    ],
)
def test_which_key_goes_with_which_server(load, file, environ, key):
    assert load(file, AGENT_PROVIDER="openai", OPENAI_API_KEY="env", **environ).api_key == key


@pytest.mark.parametrize(
    "file",
    [
        OWN_SERVER + "AGENT_API_KEY=${SECRET}",
        OWN_SERVER + "COPY=${SECRET}\nAGENT_MODEL=${COPY}",
        "AGENT_BASE_URL=http://127.0.0.1:1/${SECRET}",
        "AGENT_STORE=postgresql://${SECRET}@127.0.0.1:1/db",
    ],
)
def test_a_file_that_names_a_server_cannot_fill_itself_from_the_environment(load, file):
    with pytest.raises(UsageError, match=r"may not take \$\{SECRET\} from the environment"):
        load(file, SECRET="s")


def test_names_that_multiply_are_refused(load):
    doubling = "".join(f"A{n + 1}=${{A{n}}}${{A{n}}}\n" for n in range(2000))
    with pytest.raises(UsageError, match=r"AGENT_MODEL in \.env expands too far"):
        load(f"A0=x\n{doubling}AGENT_MODEL=${{A2000}}")


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("AGENT_PROVIDER=opnai", "Use one of"),
        ("AGENT_PROVIDER=openai", "AGENT_MODEL must name"),
        ("AGENT_PROVIDER=openai\nAGENT_MODEL=m", "Set AGENT_API_KEY or OPENAI_API_KEY"),
        ("AGENT_PROVIDER=openai\nAGENT_BASE_URL=https://api.openai.com/v1/", "AGENT_MODEL must name"),
        ("AGENT_PROVIDER=openai\nAGENT_BASE_URL=https://api.openai.com/v1\nAGENT_MODEL=m", "needs a key"),
        ("AGENT_BASE_URL=ftp://127.0.0.1", "Check AGENT_BASE_URL"),
    ],
)
def test_an_incomplete_model_says_what_is_missing(load, file, said):
    with pytest.raises(UsageError, match=said):
        build_model(load(file))


def test_a_key_with_nowhere_to_go_earns_a_warning(load):
    (warning,) = load("AGENT_API_KEY=k\nAGENT_MODEL=gpt-5.4").warnings
    assert "Set AGENT_PROVIDER or AGENT_BASE_URL" in warning
    assert load(OWN_SERVER + "AGENT_API_KEY=k").warnings == load(OPENAI_API_KEY="k").warnings == ()


async def test_ollama_at_its_default_address_gets_the_key(load, monkeypatch):
    with ScriptedServer([HttpFailure(404)]) as server:
        monkeypatch.setitem(models.Ollama.__init__.__kwdefaults__, "base_url", server.base_url)
        await build_model(load("AGENT_PROVIDER=ollama\nAGENT_API_KEY=the-key")).check()
    assert server.received[0].headers["authorization"] == "Bearer the-key"


@pytest.mark.parametrize(
    ("given", "packages"),
    [("", None), ("None", "none"), ("networkx, PyYAML xarray,", ("networkx", "PyYAML", "xarray"))],
)
def test_packages_are_listed_as_people_type_them(load, given, packages):
    assert load(AGENT_PACKAGES=given).packages == packages


@pytest.mark.parametrize(
    ("provider", "sent"),
    [
        ("openai", {"reasoning_effort": "high", "max_tokens": 99, "temperature": 0}),
        (
            "openai-responses",
            {"reasoning": {"effort": "high", "summary": "auto"}, "max_output_tokens": 99, "temperature": 0},
        ),
        ("anthropic", {"output_config": {"effort": "high"}, "max_tokens": 99, "temperature": 0}),
        ("ollama", {"think": "high", "options": {"num_ctx": 5000, "num_predict": 99, "temperature": 0}}),
    ],
)
async def test_the_options_reach_each_api(load, provider, sent):
    options = "AGENT_EFFORT=High\nAGENT_MAX_TOKENS=99\nAGENT_TEMPERATURE=0\nAGENT_CONTEXT_WINDOW=5000"
    with ScriptedServer(["ok"]) as server:
        model = build_model(load(options, AGENT_PROVIDER=provider, AGENT_BASE_URL=server.base_url))
        await ask(model)
    assert sent.items() <= server.received[0].body.items()
    assert model.context_window == 5000


async def test_the_second_model_shares_the_server_and_the_key_but_not_the_window(load):
    assert second_model(load()) is None
    with ScriptedServer(["ok"], api_key="the-key") as server:
        file = "AGENT_MODEL=first\nAGENT_SECOND_MODEL=other\nAGENT_API_KEY=the-key\nAGENT_CONTEXT_WINDOW=5000"
        second = second_model(load(file, AGENT_BASE_URL=server.base_url))
        await ask(second)
    assert (server.received[0].body["model"], second.context_window) == ("other", None)


def uncommented(title):
    block = EXAMPLE.partition(f"# --- {title}")[2].partition("\n\n")[0]
    return "\n".join(re.findall(r"^# (AGENT_.*)", block, re.MULTILINE))


@pytest.mark.parametrize(
    ("title", "client"),
    [
        ("Ollama", models.Ollama),
        ("OpenAI", models.OpenAI),
        ("Anthropic", models.Anthropic),
        ("OpenRouter", models.OpenAI),
        ("Vercel AI Gateway", models.OpenAI),
    ],
)
def test_each_block_of_the_example_gives_its_client(load, title, client):
    assert type(build_model(load(uncommented(title)))) is client


def test_the_example_names_every_setting_and_states_the_true_defaults(load):
    assert set(re.findall(r"(AGENT_\w+)=", EXAMPLE)) == set(VARIABLES)
    assert (
        structs.asdict(load(uncommented("Other"))) == structs.asdict(load()) == structs.asdict(load(EXAMPLE))
    )


def test_the_manual_names_every_setting():
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    assert [name for name in VARIABLES if f"`{name.removeprefix('AGENT_')}`" not in manual] == []

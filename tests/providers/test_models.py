import subprocess
import sys

import pytest
from langchain.chat_models import init_chat_model
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import AzureChatOpenAI, ChatOpenAI

from langchain_ctxbudget import ContextBudget
from langchain_ctxbudget.providers import Usage, describe, read_usage

SCHEMA = {"title": "answer", "description": "", "type": "object", "properties": {}}


@pytest.mark.parametrize(
    ("name", "family"),
    [
        (None, "openai"),
        ("openai:gpt-4.1", "openai"),
        ("o3-mini", "openai"),
        ("gpt-4-turbo", "gpt-4"),
        ("gpt-4-1106-preview", "gpt-4"),
        ("gpt-5.4-mini", "gpt-5"),
        ("gpt-oss:120b", "gpt-oss"),
        ("claude-3-5-sonnet-20241022", "claude"),
        ("claude-sonnet-4-20250514", "claude"),
        ("claude-opus-4-7", "claude-4.7"),
        ("claude-fable-5", "claude-4.7"),
        ("anthropic/claude-sonnet-5.5", "claude-5.1"),
        ("google_genai:gemini-2.5-flash", "gemini-2"),
        ("ollama:gemma3", "gemma"),
        ("deepseek-r1-distill-qwen-7b", "deepseek"),
        ("us.meta.llama4-scout-17b-instruct-v1:0", "llama-4"),
        ("openai:my-own-model", "unknown"),
        ("EleutherAI/gpt-neox-20b", "unknown"),
    ],
)
def test_names_find_their_family(name, family):
    assert describe(name).family.name == family


@pytest.mark.parametrize(
    "name",
    [
        "claude-haiku-4-5",
        "anthropic:claude-haiku-4-5-20251001",
        "anthropic/claude-haiku-4.5",
        "bedrock_converse:us.anthropic.claude-haiku-4-5-20251001-v1:0",
        "claude-haiku-4-5@20251001",
    ],
)
def test_a_name_has_the_window_of_its_profile(name):
    profile = ChatAnthropic(model="claude-haiku-4-5", api_key="-").profile
    assert describe(name).window == profile["max_input_tokens"]


@pytest.mark.parametrize("name", ["gpt-4.1-homemade", "claude-next", "qwen3", "", None])
def test_a_window_is_never_guessed(name):
    assert describe(name).window is None


def test_reading_a_window_imports_no_client():
    code = (
        "import sys; from langchain_ctxbudget.providers import describe;"
        "print(describe('gpt-4o').window, 'openai' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"128000", b"False"]


def test_wrappers_are_looked_through():
    model = ChatAnthropic(model="claude-haiku-4-5", api_key="-", max_tokens=900)
    wrapped = [
        model.bind_tools([SCHEMA]).with_retry(),
        model.with_fallbacks([ChatOpenAI(model="gpt-4o", api_key="-")]),
        model.with_structured_output(SCHEMA),
        ContextBudget().wrap(model),
        model.with_structured_output(SCHEMA, include_raw=True),
        init_chat_model("claude-haiku-4-5", api_key="-", max_tokens=900, configurable_fields="any"),
    ]
    assert {describe(each) for each in wrapped} == {describe(model)}
    assert describe(model).output == 900
    assert describe(model.bind(max_tokens=50).with_retry()).output == 50


def test_output_is_zero_where_it_has_its_own_limit():
    info = describe(ChatGoogleGenerativeAI(model="gemini-2.5-flash", api_key="-", max_tokens=900))
    assert (info.output, info.window) == (0, 1_048_576)


def test_the_client_tells_the_family_of_an_alias():
    azure = AzureChatOpenAI(
        azure_deployment="prod", azure_endpoint="http://127.0.0.1", api_key="-", api_version="1"
    )
    assert describe(azure).family.name == "openai"
    assert describe(ChatAnthropic(model="prod", api_key="-")).family.name == "claude"
    assert describe(ChatOpenAI(model="prod", api_key="-")).family.name == "unknown"
    assert describe(GenericFakeChatModel(messages=iter([]))) == describe(None)


def test_history_on_the_server_is_noticed():
    model = ChatOpenAI(model="gpt-5.4", api_key="-")
    assert not describe(model).server_history
    assert describe(model.bind(previous_response_id="resp_1")).server_history
    assert describe(model.model_copy(update={"use_previous_response_id": True})).chains_responses


def reply(model=None, tokens=1000, cached=0, content="Hi"):
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    usage["input_token_details"] = {"cache_read": cached}
    return AIMessage(content, usage_metadata=usage, response_metadata={"model_name": model})


@pytest.mark.parametrize(
    ("asked", "answered"),
    [
        ("gpt-4.1", "gpt-4.1-2025-04-14"),
        ("gpt-4", "gpt-4-0613"),
        ("anthropic/claude-haiku-4.5", "claude-haiku-4-5-20251001"),
        ("deepseek-chat", "deepseek-v4-flash"),
        ("mistral-small-latest", "mistral-small-2506"),
        ("gpt-4o", "/models/local.gguf"),
        ("gpt-4o", None),
        (None, "gpt-4o"),
    ],
)
def test_usage_is_read_under_any_name_of_the_model(asked, answered):
    assert read_usage(reply(answered, cached=800), describe(asked)) == Usage(1000, 800)


@pytest.mark.parametrize(
    "message",
    [
        AIMessage("No usage."),
        reply(tokens=0),
        reply(cached=2000),
        reply("claude-haiku-4-5"),
        reply("gpt-4o"),
        reply("gpt-4.1-mini"),
        reply(content=[{"type": "web_search_call", "id": "ws_1"}]),
    ],
)
def test_usage_that_would_mislead_is_ignored(message):
    assert read_usage(message, describe("gpt-4.1")) is None

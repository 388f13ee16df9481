import pytest
from langchain_core.exceptions import ContextOverflowError, ModelRateLimitError

from langchain_ctxbudget.providers import Overflow, read_overflow

MAXIMUM = "This model's maximum context length is 8192 tokens"


def http_error(status, message):
    error = RuntimeError(message)
    error.status_code = status
    return error


@pytest.mark.parametrize(
    ("message", "numbers"),
    [
        (f"{MAXIMUM}. However, your messages resulted in 9,100 tokens.", (8192, 9100)),
        (
            f"{MAXIMUM}. However, you requested 9500 tokens "
            "(8000 in the messages, 500 in the functions, and 1000 in the completion).",
            (8192, 8500, 1000),
        ),
        (
            "This endpoint's maximum context length is 8192 tokens. However, you requested about "
            "9500 tokens (8000 of text input, 500 of tool input, 1000 in the output).",
            (8192, 8500, 1000),
        ),
        (
            "'max_tokens' or 'max_completion_tokens' is too large: 4000. "
            f"{MAXIMUM} and your request has 5000 input tokens",
            (8192, 5000, 4000),
        ),
        (f"{MAXIMUM}. Your prompt contains at least 8193 input tokens", (8192,)),
        (
            "Input tokens exceed the configured limit of 900 tokens. "
            "Your messages resulted in 950 tokens.",
            (900, 950),
        ),
        ("input length and `max_tokens` exceed context limit: 900 + 200 > 1000", (1000, 900, 200)),
        ("The input token count exceeds the maximum number of tokens allowed (4096).", (4096,)),
        ("ValidationException: Input is too long for requested model.", ()),
        ("too many total text bytes: 5000 > 4000", ()),
        ("Please reduce the length of the messages or completion.", ()),
        ("Range of input length should be [1, 30720]", (30720,)),
        (
            "{'type': 'exceed_context_size_error', 'n_prompt_tokens': 3000, 'n_ctx': 2048}",
            (2048, 3000),
        ),
        ("request (3000 tokens) exceeds the available context size (2048 tokens)", (2048, 3000)),
        ("Context size has been exceeded.", ()),
        (
            "Trying to keep the first 5000 tokens. "
            "However, the model is loaded with context length of only 4096 tokens",
            (4096, 5000),
        ),
        ("prompt is too long: 12 tokens > 200000 maximum", (200000,)),
        ("prompt is too long: 5000 tokens > 0 maximum", (None, 5000)),
        ("maximum context length is " + "9" * 100_000, ()),
    ],
    ids=lambda value: str(value)[:40],
)
def test_overflows_are_read(message, numbers):
    assert read_overflow(http_error(400, message)) == Overflow(*numbers)


@pytest.mark.parametrize(
    "error",
    [
        http_error(429, "prompt is too long"),
        http_error(413, "Request too large for model on tokens per minute (TPM): Limit 6000"),
        http_error(401, "Incorrect API key"),
        http_error(400, "max_tokens is too large: 99999. This model supports at most 4096"),
        http_error(400, "Invalid 'tools[0].function.name': string too long."),
        RuntimeError("ThrottlingException: Too many tokens, please wait before trying again."),
        RuntimeError("Too many tokens per day"),
        ModelRateLimitError("Reduce the length of the prompt"),
        TimeoutError("context deadline exceeded"),
    ],
)
def test_other_errors_are_not_overflows(error):
    assert read_overflow(error) is None


def test_a_body_too_large_is_an_overflow_with_no_numbers():
    assert read_overflow(http_error(413, "<html>Request Entity Too Large</html>")) == Overflow()


def test_causes_are_followed_even_in_a_circle():
    outer, inner = RuntimeError("The step failed."), ContextOverflowError("No.")
    outer.__cause__, inner.__cause__ = inner, outer
    assert read_overflow(outer) == Overflow()


def test_an_error_raised_while_handling_an_overflow_is_not_one():
    error = ConnectionError("Reset by peer.")
    error.__context__ = ContextOverflowError(MAXIMUM)
    assert read_overflow(error) is None

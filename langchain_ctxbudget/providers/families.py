"""The table of model families (GPT, Claude, Gemini…): token factors, media prices and rules."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

SYSTEM_LABEL = "[System message]\n"  # opens a later one, where it must be sent as the user's


class ImageRule(NamedTuple):
    """An image costs `base`, plus `per_cell` for each square of `cell` pixels, up to `most`.

    It is first scaled down until its sides are within `long_side` and `short_side`.
    """

    cell: int
    per_cell: float
    most: int
    base: int = 0
    long_side: int = 8192
    short_side: int = 8192


_PATCHES = ImageRule(cell=28, per_cell=1, most=4096)


@dataclass(frozen=True, kw_only=True, eq=False)
class Family:
    """Models that count alike and follow the same rules. The defaults suit an unknown model.

    Attributes:
        name: Identifies the family.
        pattern: Searched for in the model's name, in lower case with dots as dashes.
        package: The LangChain integration that ships profiles for these models.
        window: The input limit of a model that has no profile.
        too_long: Searched for, in any case, in errors: the wording of a refusal for size, if it is
            not a common one. Groups named `limit`, `sent` and `output` give its numbers.
        encoding: The tiktoken vocabulary that text is counted with.
        exact: Whether that vocabulary is the model's own.
        scale: The model's tokens for each token of `encoding`.
        per_digit: Extra tokens for each digit, where numbers are split digit by digit.
        per_wide: Extra tokens for each Chinese or other three-byte character.
        per_request: The tokens that open every request.
        per_message: The tokens that frame a message.
        per_call: The tokens that frame a tool call and its result.
        tool_prompt: The hidden instructions that come with any tools.
        per_tool: The tokens that frame a tool's schema.
        schema_scale: The size of a schema as the provider renders it, against compact JSON.
        defers: What of a tool marked `defer_loading` stays out of the prompt.
        image: What an image costs.
        pdf_page: Tokens for each page of a PDF.
        audio_second: Tokens for each second of audio.
        most_images: The images that one request may hold, if there is a limit.
        most_bytes: The size of a request's body, if there is a limit.
        shares_limit: Whether `max_tokens` counts against the same limit as the input.
        refuses_later_system: Whether a system message that is not first is an error, or is lost.
        refuses_blanks: Whether blank text blocks and blank tool results are errors.
        refuses_repeated_ids: Whether tool call ids must differ across the whole request.
        refuses_after: Pairs of message types that may not be neighbours.
        signs_thinking: Whether a thinking block is valid only with its signature.
        binds_thinking: Whether it is valid only after the very prefix that produced it.
    """

    name: str
    pattern: str = ""
    package: str | None = None
    window: int | None = None
    too_long: str | None = None

    encoding: str = "o200k_base"
    exact: bool = False
    scale: float = 1.1
    per_digit: float = 0.0
    per_wide: float = 0.0

    per_request: int = 10
    per_message: int = 5
    per_call: int = 20
    tool_prompt: int = 150
    per_tool: int = 10
    schema_scale: float = 1.2
    defers: Literal["all", "parameters", "nothing"] = "nothing"

    image: ImageRule = _PATCHES
    pdf_page: int = 2000
    audio_second: int = 32

    most_images: int | None = None
    most_bytes: int | None = None
    shares_limit: bool = True
    refuses_later_system: bool = False
    refuses_blanks: bool = True
    refuses_repeated_ids: bool = False
    refuses_after: tuple[tuple[str, str], ...] = ()
    signs_thinking: bool = False
    binds_thinking: bool = False


UNKNOWN = Family(name="unknown", per_digit=0.3, defers="all")

# OpenAI renders schemas more tightly than JSON, but compatible servers that borrow its model
# names do not, and an exact count gets no margin. So schemas count as JSON.
OPENAI = Family(
    name="openai",
    pattern=r"gpt[-_]?[3-9]|gpt-(\d|daybreak|realtime|audio)|\bo[1-9]\b|\bcodex|azure-openai",
    package="langchain_openai",
    exact=True,
    scale=1,
    per_request=4,
    per_message=4,
    per_call=6,
    tool_prompt=16,
    per_tool=0,
    schema_scale=1,
    defers="all",
    image=ImageRule(cell=512, per_cell=170, most=1445, base=85, long_side=2048, short_side=768),
    pdf_page=1500,
    audio_second=10,
    most_images=1500,
    most_bytes=512_000_000,
    refuses_blanks=False,
)
_GPT_5 = replace(
    OPENAI,
    name="gpt-5",
    pattern=r"gpt[-_]?([5-9]|4[-_]?1[-_](mini|nano))|\bo4-mini",
    tool_prompt=40,
    defers="parameters",
    image=ImageRule(cell=32, per_cell=1.62, most=4050),
)
_CLAUDE = Family(
    name="claude",
    pattern=r"claude|anthropic",
    package="langchain_anthropic",
    scale=1.13,
    per_wide=0.35,
    per_request=4,
    per_message=3,
    per_call=45,
    tool_prompt=490,
    per_tool=10,
    schema_scale=1.2,
    defers="all",
    image=ImageRule(cell=28, per_cell=1, most=1568, long_side=1568),
    pdf_page=2300,
    most_images=100,
    most_bytes=32_000_000,
    refuses_later_system=True,
    refuses_repeated_ids=True,
    signs_thinking=True,
)
_CLAUDE_4_7 = replace(  # a finer tokenizer, and larger images
    _CLAUDE,
    name="claude-4.7",
    pattern=r"claude-([a-z]+-(4-[7-9]|[5-9])\b|mythos)",
    scale=1.45,
    per_wide=0.1,
    schema_scale=1.05,
    image=ImageRule(cell=28, per_cell=1, most=4784, long_side=2576),
    most_images=600,
)
_GEMINI = Family(
    name="gemini",
    pattern=r"gemini|google-gen|google_gen",
    package="langchain_google_genai",
    scale=1.05,
    per_digit=0.55,
    per_request=0,
    per_message=1,
    per_call=14,
    tool_prompt=12,
    per_tool=0,
    schema_scale=1,
    image=ImageRule(cell=768, per_cell=0, most=1120, base=1120),
    pdf_page=560,
    most_images=3000,
    most_bytes=100_000_000,
    shares_limit=False,
    refuses_later_system=True,
    refuses_after=(("ai", "ai"),),
)
_ALTERNATING = (("human", "human"), ("ai", "ai"), ("tool", "human"))
_GEMMA = replace(
    _GEMINI,
    name="gemma",
    pattern=r"gemma",
    per_message=5,
    tool_prompt=100,
    most_images=None,
    most_bytes=None,
    shares_limit=True,
    refuses_after=_ALTERNATING,
)
_DEEPSEEK = Family(
    name="deepseek",
    pattern=r"deepseek",
    scale=1.05,
    per_request=2,
    per_message=2,
    per_call=38,
    tool_prompt=220,
    per_tool=6,
    schema_scale=1.15,
)
_QWEN = Family(name="qwen", pattern=r"qwen|\bqwq", scale=1.02, per_digit=0.55, tool_prompt=110)
# Tool calls are written in XML, which takes longer to explain.
_QWEN_XML = replace(_QWEN, per_call=30, tool_prompt=210, per_tool=14)

# The first row that matches wins.
FAMILIES = (
    replace(
        _CLAUDE_4_7,
        name="claude-5.1",
        pattern=r"claude-[a-z]+-(5-[1-9]|[6-9])\b",
        binds_thinking=True,
    ),
    _CLAUDE_4_7,
    _CLAUDE,
    replace(
        _GEMINI,
        name="gemini-2",
        pattern=r"gemini-[12]\b",
        tool_prompt=0,
        image=ImageRule(cell=768, per_cell=258, most=4128, long_side=3072),
        pdf_page=258,
    ),
    replace(_GEMMA, name="gemma-4", pattern=r"gemma-?4(?![\db])", refuses_later_system=False),
    _GEMMA,
    _GEMINI,
    # Some revisions open with 80 tokens on how hard to think, so half of that is allowed.
    replace(_DEEPSEEK, name="deepseek-4", pattern=r"deepseek-(v[4-9]|flash|pro)", tool_prompt=260),
    _DEEPSEEK,
    replace(
        _QWEN_XML,
        name="qwen-3.5",
        pattern=r"qwen-?(3[-_p][5-9]|[4-9])(?![\db])",
        refuses_later_system=True,
    ),
    replace(_QWEN_XML, name="qwen-coder", pattern=r"qwen-?3-coder", schema_scale=1.3),
    _QWEN,
    Family(name="kimi", pattern=r"kimi|moonshot", scale=1.03, per_request=15, tool_prompt=40),
    Family(name="glm", pattern=r"(\b|_|chat)glm", scale=1.03, per_digit=0.2, tool_prompt=105),
    Family(
        name="doubao",
        pattern=r"doubao|bytedance-seed|\bseed-oss",
        scale=1.05,
        per_digit=0.55,
        per_request=35,
        per_call=30,
    ),
    Family(name="ernie-open", pattern=r"(\b|_)ernie.*\db\b", per_digit=0.55),
    Family(name="ernie", pattern=r"(\b|_)ernie", per_digit=0.55, shares_limit=False),
    Family(
        name="minimax",
        pattern=r"minimax|\babab\d",
        scale=1.03,
        per_request=35,
        per_call=30,
        tool_prompt=105,
        refuses_later_system=True,
    ),
    Family(
        name="mistral",
        pattern=r"mistral|mixtral|ministral|magistral|codestral|devstral|pixtral",
        scale=1.05,
        per_digit=0.55,
        per_wide=0.2,
        per_message=2,
        per_call=10,
        tool_prompt=8,
        per_tool=12,
        schema_scale=1.2,
        most_images=20,
        refuses_later_system=True,
        refuses_after=_ALTERNATING,
    ),
    Family(name="grok-4.1", pattern=r"grok-([1-3]|4(?!-[2-9]))", scale=1.02, tool_prompt=115),
    Family(name="grok", pattern=r"grok", scale=1.02, per_request=187, tool_prompt=30),
    Family(name="llama-4", pattern=r"\bllama-?4", scale=1.02, tool_prompt=630),
    Family(name="llama", pattern=r"\bllama-?\d", scale=1.02, per_wide=0.1, per_request=35),
    replace(
        OPENAI,
        name="gpt-oss",
        pattern=r"gpt-oss",
        package=None,
        per_request=66,
        per_call=16,
        tool_prompt=20,
        defers="nothing",
        most_images=None,
        most_bytes=None,
        refuses_blanks=True,
    ),
    replace(
        OPENAI,
        name="gpt-4",
        pattern=r"gpt[-_]?(3[-_]?5|4(?![-_]?(o|[15](?![a-z\d]))))",
        encoding="cl100k_base",
    ),
    replace(  # as its usage reports them
        OPENAI,
        name="gpt-4o-mini",
        pattern=r"gpt[-_]?4[-_]?o[-_]?mini",
        image=OPENAI.image._replace(base=2833, per_cell=5667, most=2833 + 8 * 5667),
    ),
    # The profiles of these give the input limit with the output already set aside.
    replace(_GPT_5, name="gpt-5.0", pattern=r"gpt-5(?!-[3-9]\b)", shares_limit=False),
    _GPT_5,
    OPENAI,
)

"""Context windows of models with no LangChain profile: Kimi, GLM, Doubao, Qwen and others."""

from __future__ import annotations

import re
from functools import lru_cache

from langchain_ctxbudget.providers.registry import plain

# Whole names, so that a newer model is not taken for an older one. The lowest figure given is used.
_FIXED = {
    r"moonshot-v1-8k(-vision)?": 8192,
    r"moonshot-v1-32k(-vision)?": 32_768,
    r"moonshot-v1-(128k(-vision)?|auto)|kimi-k2-0711": 131_072,
    r"kimi-k2-(0905|turbo|thinking(-turbo)?|[56]|7-code)": 262_144,
    r"kimi-k3(-1-pro(-highspeed)?)?": 1_048_576,
    r"glm-4-5v": 64_000,
    r"glm-4(-plus|-air|-flashx?|-5(-x|-airx?|-flash)?|-6v)?": 128_000,
    r"glm-(4-[67]|4-7-flashx?|5(-1|-code|v?-turbo)?)": 200_000,
    r"glm-5-([234]|3-flashx?)": 1_000_000,
    r"doubao-(1-5-)?(vision-)?(pro|lite)-32k": 32_000,
    r"doubao-(1-5-)?(pro|lite)-128k": 128_000,
    r"doubao-(1-5-)?pro-256k": 256_000,
    r"doubao-seed-(1-[68]|2-0)(-(pro|lite|mini|flash|thinking|vision|code))?": 256_000,
    r"ernie-[a-z\d-]+-8k": 5120,
    r"ernie-[a-z\d-]+-32k": 27_000,
    r"ernie-[a-z\d-]+-128k": 123_000,
    r"ernie-5-[01](-thinking)?": 119_000,
    r"minimax-m2(-[157])?(-lightning|-highspeed)?": 196_608,
    r"minimax-(text-01|m1|m3|m3-1-flash)": 1_000_000,
    r"deepseek-(v4(-1)?-)?(flash|pro)": 1_000_000,
    r"qwen3-(max|vl-plus)|qwen3-6-max": 258_048,
    r"qwen-flash|qwen3-(coder|[5-8])-(plus|flash)|qwen3-[78]-max|qwen4-max": 991_808,
}
# Names that move on to newer models, or whose window differs by revision or region.
_FLOORS = {
    r"kimi-(k2|latest)|deepseek-(chat|reasoner)": 131_072,
    r"doubao-seed-2-1-(pro|lite|turbo)": 256_000,
    r"qwen-max": 30_720,
    r"qwen-(plus|turbo)": 129_024,
}
_REVISION = r"(-preview)?(-\d{4}|-\d{6}|-\d{8}|(-\d{4})?-\d\d-\d\d)?(-preview|-latest)?"
# Makers and gateways. Any other prefix, like a tag or a size, marks weights that someone serves
# with a window of their own. Hugging Face's `moonshotai/` goes on with a capital.
_HOST = (
    r"((openai|anthropic|openrouter|litellm|deepseek|dashscope|moonshot|zai|z-ai|minimax|qwen"
    r"|volcengine|baidu)[:/]|moonshotai/(?=[a-z]))*"
)


@lru_cache(maxsize=256)
def hosted_window(name: str | None) -> tuple[int | None, bool]:
    """The window of a hosted model that has no profile, and whether it may be larger."""
    name = plain(re.sub(f"^{_HOST}", "", name or ""))
    for table in (_FIXED, _FLOORS):
        for pattern, window in table.items():
            if re.fullmatch(f"({pattern}){_REVISION}", name):
                return window, table is _FLOORS
    return None, False

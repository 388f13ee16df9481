"""All that `ctxbudget replay` says in its verdict, steps and page, in English and in Chinese."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Count(int):
    """Written with its noun: `f"{Count(2):step}"` is `2 steps`, and `f"{Count(2):,}"` is `2`."""

    def __format__(self, noun: str) -> str:
        return f"{int(self):,}" + f" {noun}{'s' * (self != 1)}" * noun[:1].isalpha()


class Words(NamedTuple):
    """The defaults are the English."""

    code: str = "en"
    headings: Mapping[str, str] = {}
    space: str = " "
    of: str = " of "

    reading: str = "Reading"
    replaying: str = "Replaying"
    scope: str = "{conversations:conversation}, {steps:step}."
    repeated: str = "Not counted again: {steps:step} that another conversation also holds."
    cheaper: str = "In a window of {window:,}, the budget would have saved {share} of the cost."
    dearer: str = "In a window of {window:,}, the budget would have added {share} to the cost."
    same: str = "In a window of {window:,}, the cost would have been about the same."
    money: str = "At your prices, the input costs {uncut} without it and {fitted} with it."
    fewer: str = "It sends {share} fewer tokens."
    cache_breaks: str = "Each cut restarts the prompt cache, which only long conversations repay."
    no_cuts: str = "Nothing needed cutting: the largest request has {peak:,} tokens."
    recall_tool: str = "The budget adds only its recall_history tool."
    overflow: str = "Without it, {over:,} of the {steps:request} would not have fitted."
    none_lost: str = "The requests held every exact value that a reply went on to use ({used:,})."
    some_lost: str = (
        "Of {used:exact value} that replies went on to use, the budget lost {lost:,} ({share})."
    )
    refused: str = (
        "The row for {window:,} leaves out {refused:,} of {conversations:conversation}, "
        "whose system prompt and tools fill that window."
    )
    skipped: str = "Skipped {skipped:item}:"

    exact: str = "Counts are exact, for {counter}."
    estimated: str = "Counts are estimates, for {counter}."
    in_tokens: str = "Cost is in input tokens: {read:g} for a cached one, {write:g} for any other."
    in_money: str = "A million input tokens cost {read:g} if cached and {write:g} if not."
    no_output: str = "Output is left out, as it is the same either way."
    lost_means: str = (
        "A value is lost when a recorded reply used it and the request did not hold it."
    )

    add: str = "Add to the command:"
    for_money: str = "for money, at your prices for a million tokens"
    for_model: str = "for the counts and window of the model in your logs"
    for_cuts: str = "to see the budget cut"
    for_loss: str = "for the first request that lacked a value"
    for_step: str = "for what the model would have seen"
    for_page: str = "for a page of every step and digest"
    written: str = "The page is in {path}"

    step_of: str = "Step {step:,} of {steps:,}, in a window of {window:,}"
    step_size: str = "The request has {tokens:token}, against {whole:,} uncut."
    tools: str = "Tools: {names}"
    reply: str = "The recorded reply, which is not part of the request"
    lacked: str = "It used what the request did not hold: {values}"
    digest: str = "Digest of m1–m{last}"
    edited: str = "{speaker}, as edited"
    added: str = "{speaker}, added by the budget"

    title: str = "What a token budget would have changed"
    conversations: str = "Conversations, in a window of {window:,}"
    no_room: str = "its system prompt and tools fill the window"
    brief: str = "{steps:step} · cost {uncut} → {fitted} · {lost:value} lost"
    chart: str = "Tokens a request, up to {peak:,}:"
    without: str = "uncut"
    within: str = "with the budget"
    show: str = "Show the request"
    close: str = "Close"
    request: str = "Step {step:,}: what the model would have seen"
    sent_once: str = "step {first:,}"
    sent_at: str = "steps {first:,}–{last:,}"
    folded: str = "Folded at step {step:,}: m{first}–m{last}"
    and_earlier: str = "The digest also stands for m1–m{last}, above."
    unfolded: str = "Never folded"

    def heading(self, english: str) -> str:
        return self.headings.get(english, english)


_CHINESE = Words(
    code="zh",
    headings={
        "window": "窗口",
        "calls": "调用",
        "tokens/call": "token/次",
        "peak": "峰值",
        "cached": "缓存",
        "cost/call": "成本/次",
        "cost": "费用",
        "values lost": "丢失的值",
        "step": "步骤",
        "request": "请求",
        "reply": "回复",
        "digest": "摘录",
    },
    space="",
    of=" / ",
    reading="读取中",
    replaying="回放中",
    scope="共 {conversations:,} 段对话，{steps:,} 步。",
    repeated="另有 {steps:,} 步已见于其他对话，不重复计算。",
    cheaper="窗口为 {window:,} 时，使用预算可节省 {share} 的成本。",
    dearer="窗口为 {window:,} 时，使用预算会增加 {share} 的成本。",
    same="窗口为 {window:,} 时，用不用预算，成本都差不多。",
    money="按你的价格，输入费用不用预算是 {uncut}，用预算是 {fitted}。",
    fewer="发送的 token 减少 {share}。",
    cache_breaks="每次裁剪都要重建提示缓存，对话够长才划得来。",
    no_cuts="无需裁剪：最大的请求只有 {peak:,} token。",
    recall_tool="预算只多加了 recall_history 工具。",
    overflow="不用预算，{steps:,} 次请求中有 {over:,} 次放不进窗口。",
    none_lost="回复用到的 {used:,} 个精确值都在请求里。",
    some_lost="回复用到的 {used:,} 个精确值中，有 {lost:,} 个（{share}）不在请求里。",
    refused="窗口 {window:,} 一行未计入 {conversations:,} 段对话中的 {refused:,} 段："
    "它们的系统提示词和工具已占满窗口。",
    skipped="跳过了 {skipped:,} 项：",
    exact="token 数按 {counter} 计，是精确值。",
    estimated="token 数按 {counter} 计，是估算值。",
    in_tokens="成本以输入 token 计：命中缓存的算 {read:g}，其余算 {write:g}。",
    in_money="每百万输入 token，命中缓存的价格为 {read:g}，其余为 {write:g}。",
    no_output="输出两边相同，不计在内。",
    lost_means="日志里的回复用到某个值，而请求里没有，就算丢失。",
    add="可在命令后加上：",
    for_money="按每百万 token 的价格算出费用",
    for_model="改用日志里那个模型的计数方式和窗口",
    for_cuts="看预算如何裁剪",
    for_loss="看第一次丢失值的请求",
    for_step="看模型会收到什么",
    for_page="生成网页，列出每一步和每份摘录",
    written="网页已写入 {path}",
    step_of="第 {step:,} 步，共 {steps:,} 步，窗口 {window:,}",
    step_size="请求有 {tokens:,} token，不裁剪则有 {whole:,}。",
    tools="工具：{names}",
    reply="日志里的回复（不属于请求）",
    lacked="回复用到而请求里没有的值：{values}",
    digest="m1–m{last} 的摘录",
    edited="{speaker}（改写后）",
    added="{speaker}（由预算添加）",
    title="用了 token 预算会怎样",
    conversations="各段对话（窗口 {window:,}）",
    no_room="系统提示词和工具已占满窗口",
    brief="{steps:,} 步 · 成本 {uncut} → {fitted} · 丢失 {lost:,} 个值",
    chart="每次请求的 token 数，最高 {peak:,}：",
    without="不裁剪",
    within="使用预算",
    show="查看请求",
    close="关闭",
    request="第 {step:,} 步：模型会收到的内容",
    sent_once="第 {first:,} 步",
    sent_at="第 {first:,}–{last:,} 步",
    folded="第 {step:,} 步折叠：m{first}–m{last}",
    and_earlier="这份摘录也涵盖上文的 m1–m{last}。",
    unfolded="未被折叠的消息",
)

LANGUAGES = {words.code: words for words in (Words(), _CHINESE)}

"""A Claude Code session log: which rows the model saw, and the messages that they make."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langchain_ctxbudget.lab.transcripts import openai_chat, step_ids
from langchain_ctxbudget.lab.transcripts.formats.claude_code_branches import Row, conversations
from langchain_ctxbudget.lab.transcripts.transcript import (
    Item,
    Transcript,
    attempt,
    last_model,
    reading,
)
from langchain_ctxbudget.messages.blocks import pieces

_ROW_KEYS = ("uuid", "parentUuid", "sessionId", "session_id")
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle"}
_ATTACHED = (
    *("prompt", "content", "snippet", "text", "blockingError"),
    *("addedLines", "addedBlocks", "planContent", "skills", "memories"),
)
_HOOKS_THAT_SPEAK = ("hook_additional_context", "hook_blocking_error")
_EVENTS_THAT_SPEAK = ("SessionStart", "UserPromptSubmit")  # a hook's output for them is sent


def recognises(row: Any) -> bool:
    is_message = row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict)
    return is_message and any(key in row for key in _ROW_KEYS)


def read(rows: list[Any]) -> list[Transcript | ValueError]:
    """The session, and then each subagent's conversation."""
    found, titles = conversations(rows), _titles(rows)
    return [attempt(_transcript, branch, titles) for branch in found]


def _transcript(rows: list[Row], titles: dict[str, str]) -> Transcript:
    groups: list[list[Item]] = []
    reply: list[Item] = []  # it has a row for each block, and results may come between them
    reply_id = None  # where a gateway repeats one id, Claude Code too sends the replies as one
    names: list[list[object]] = []  # of each reply's rows
    prompt: list[Item] = []
    tools: list[Item] = []
    for row in rows:
        with reading(f"Claude Code row {row.place}", row.place):
            if row.attachment.get("type") == "prompt_snapshot":
                prompt = _prompt(row.attachment) or prompt
                tools = _tools(row.attachment) or tools
                continue
            for said in _messages(row):
                if said["role"] != "assistant":
                    groups.append([said])
                elif row.reply_id and row.reply_id == reply_id:
                    reply.append(said)
                    names[-1] += row.names
                else:
                    groups.append(reply := [said])
                    names.append(row.names)
                    reply_id = row.reply_id
            reply_id = None if row.is_prompt else reply_id
    messages = prompt + openai_chat.with_results_after_calls(map(openai_chat.joined, groups))
    steps = step_ids.of_steps(messages, (step_ids.unique(*each) for each in names))
    model = last_model(*(row.fields.get("message") for row in rows))
    return Transcript(messages, tools, title=_title(rows, titles), step_ids=steps, model=model)


def _messages(row: Row) -> Iterator[Item]:
    match row.fields:
        case {"isApiErrorMessage": True}:
            return
        case {"message": {"content": content}} if row.kind in ("user", "assistant"):
            yield from (said for said, _ in openai_chat.unpacked(str(row.kind), content))
        case {"type": "system", "subtype": "local_command", "content": content}:
            yield openai_chat.message("user", content)
        case {"type": "attachment"} if content := _attached(row):
            is_system = row.fields.get("renderedRole") == "system" and not row.is_queued_prompt
            yield openai_chat.message("system" if is_system else "user", content)


def _attached(row: Row) -> list[Any]:
    """What Claude Code added to the request. Early versions saved the data, not its wording."""
    fields, kind = row.attachment, str(row.attachment.get("type"))
    if (rendered := row.fields.get("rendered")) is not None:
        return [block for part in rendered for block in openai_chat.blocks_in(part)]
    is_heard = kind == "hook_success" and fields.get("hookEvent") in _EVENTS_THAT_SPEAK
    if kind.startswith("hook_") and kind not in _HOOKS_THAT_SPEAK and not is_heard:
        return []
    match fields.get("content"):
        case {"type": "text", "file": {"content": str(text)}}:
            return [text]
        case {"type": "image", "file": {"base64": str(data), "type": str(media_type)}}:
            return [openai_chat.image(f"data:{media_type};base64,{data}")]
    found = pieces([fields.get(key) for key in _ATTACHED])
    return [piece if isinstance(piece, str) else piece.block for piece in found]


def _prompt(snapshot: Item) -> list[Item]:
    prompt = snapshot.get("systemPrompt")
    return [openai_chat.message("system", prompt)] if prompt else []


def _tools(snapshot: Item) -> list[Item]:
    listed = snapshot.get("tools") or ()
    return openai_chat.tools_of([tool | (tool.get("schema") or {}) for tool in listed])


def _titles(rows: list[Any]) -> dict[str, str]:
    """By the id of the session or of the row that each names. The user's own title wins."""
    titles = {str(r.get("leafUuid")): r.get("summary") for r in rows if r.get("type") == "summary"}
    for kind, key in reversed(_TITLES.items()):
        titles |= {str(r.get("sessionId")): r.get(key) for r in rows if r.get("type") == kind}
    return {name: title for name, title in titles.items() if isinstance(title, str)}


def _title(rows: list[Row], titles: dict[str, str]) -> str:
    last = rows[-1]
    if last.subagent is not None:
        return f"subagent {last.subagent}".strip()
    session = str(last.fields.get("sessionId") or last.fields.get("session_id") or "")
    names = [session, *(str(row.fields.get("uuid")) for row in reversed(rows))]
    return next(filter(None, map(titles.get, names)), session)

"""`ModelCall`: one call's settings, model, history, tools and thread id, as every stage sees it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

from langchain_ctxbudget.archive.reader import Archive
from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.notes import Notes
from langchain_ctxbudget.plan.rewrite import Fetched
from langchain_ctxbudget.plan.static import Static
from langchain_ctxbudget.providers import ModelInfo, meter_for
from langchain_ctxbudget.recall.tool import RECALL_TOOL, is_placeholder
from langchain_ctxbudget.settings import Settings, input_limit

_FETCHED: CacheKeys[Fetched] = CacheKeys()
_BYTES_AN_ENTRY = 1_500
_WITH_RECALL = "/recall"


class ModelCall:
    """All that is known of a call without the thread's state.

    Args:
        unseen: Tokens that are added to the request after it is fitted.
        learns: Whether `unseen` is known well enough for usage to correct our count.
        config: The config that the entry point was given.
        awaits_reply: Whether the entry point sends the request, and may have to fit it again.

    Attributes:
        limit: The tokens that the request may use, as the provider counts.
        target: The model, its endpoint and the window. A new window is a new target, as the
            server may have changed.
        can_recall: Whether the request may advise the recall tool.
        is_sent: Whether the fitted request is sent. A thread with an archive is fitted even in
            report-only mode, as its messages alone would lack their start.
        marks_for: The lifetime of the cache markers that the request gets, if it gets any.
        notes: What the stages have to say in the report.
        run: The config of the runnable that the call is made in, which leads to its streams.
        thread_id: The config's `thread_id` or `session_id`, for the report and the saved state.
        is_session: Whether that is a `session_id`.
        is_compacting: Whether the start of a fold has been announced, and not yet its end.
    """

    def __init__(
        self,
        settings: Settings,
        model: ModelInfo,
        messages: Sequence[BaseMessage],
        tools: Sequence[Any] = (),
        *,
        user: str | None = None,
        archive: Archive | None = None,
        unseen: int = 0,
        learns: bool = True,
        config: RunnableConfig | None = None,
        awaits_reply: bool = False,
    ) -> None:
        self.settings, self.model, self.tools, self.user = settings, model, tools, user
        self.archive = archive or Archive()
        self.history = History(messages, self.archive.remains)
        self.meter = meter_for(model, settings.counter)
        self.static = Static.of(self.history, tools, self.meter, unseen)
        self.limit = input_limit(settings, model)
        self.target = f"{model.name}@{model.endpoint}{settings.window}-{model.output}"
        self.can_recall = RECALL_TOOL in self.static.tool_names
        self.is_sent = not settings.report_only or bool(self.history.archived.count)
        self.learns = learns and self.is_sent
        self.marks_for = settings.prompt_cache
        self.notes = Notes()
        self.run = var_child_runnable_config.get() or config
        self.thread_id, self.is_session = _thread_of(config, self.run)
        self.awaits_reply, self.is_compacting = awaits_reply, False

    @property
    def signature(self) -> str:
        """The settings and the way of counting. A plan holds only under the same."""
        return f"{self.meter.name}/{self.settings.signature}{_WITH_RECALL * self.can_recall}"

    def has_settings_of(self, signature: str) -> bool:
        """Whether `signature` is this call's, with or without the recall tool."""
        return signature.removesuffix(_WITH_RECALL) == self.signature.removesuffix(_WITH_RECALL)

    def recallable(self, last: int, *, everything: bool) -> Sequence[Entry]:
        """The entries up to `last`, with all or the newest part of the archive fetched."""
        archived, given = self.archive.read(everything=everything), self.history.given(0, last)
        return [*archived, *given] if archived else given

    def read_archive_for_recall(self) -> Fetched:
        """The archive's messages, if the plan needs them to answer the recall tool."""
        entries = self.history.entries if self.history.archived.count else []
        if not (latest := next(filter(is_placeholder, reversed(entries)), None)):
            return Fetched()
        if known := _FETCHED.get(name := self.name_up_to(latest.number)):  # read once for each use
            return known
        fetched = Fetched(
            self.archive.read(everything=True, with_system=True), self.archive.trouble
        )
        size = _BYTES_AN_ENTRY * len(fetched.entries)
        return fetched if fetched.trouble else _FETCHED.put(name, fetched, size)

    def name_up_to(self, last: int) -> Hashable:
        """Names, in the cache, what is made of the messages up to `last` under these settings."""
        history = self.history
        past = history.archived.name, history.hash_up_to(last), history.system_hash(last)
        return self.meter, self.signature, past


def _thread_of(*configs: RunnableConfig | None) -> tuple[str | None, bool]:
    for config in configs:
        for key in ("thread_id", "session_id"):
            if (thread := (config or {}).get("configurable", {}).get(key)) is not None:
                return str(thread), key == "session_id"
    return None, False

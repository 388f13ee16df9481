"""Brings the summary up to a fold: find the last one, read what is new, check it, keep it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.notes import logger
from langchain_ctxbudget.providers import meter_for, read_overflow
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.summary.check import Source
from langchain_ctxbudget.summary.lines import Line, parse, within, write
from langchain_ctxbudget.summary.pages import Pages, Piece
from langchain_ctxbudget.summary.record import Records, Summary
from langchain_ctxbudget.summary.summarizer import Answer, Summarizer
from langchain_ctxbudget.threads import Deadline

_LEAST_SUMMARY = 20
_LEAST_PAGE = 50
_HEADING_TOKENS = 12  # the digest's heading, and the range of a summary that is behind
_MARGIN = 0.8  # the summariser's tokenizer may not be the one that we count with
_MAX_LINES = 200


class RollingSummary:
    """The summary during one fit. Nothing that the model or the store does can raise.

    Attributes:
        record: The latest summary, for the state.
        tokens: What the summariser read and wrote during this fit.
    """

    def __init__(self, call: ModelCall, saved: object, notes: list[str]) -> None:
        given: Any = call.settings.summarizer
        summarizer = given if isinstance(given, Summarizer) else Summarizer(given)
        self._summarizer, self._call, self._notes = summarizer, call, notes
        self._records = Records(summarizer, call.history)
        self.record = self._records.valid(saved)
        self.tokens = 0

    def text(self, cut: int, limit: int) -> str:
        """The summary of the messages up to `cut`, in at most `limit` tokens."""
        limit -= _HEADING_TOKENS
        if limit < _LEAST_SUMMARY:
            self._note("This fold has no room for a summary.")
            self.record = self._moved(self.record, cut)
            return ""
        if self.record.cut < cut:
            self.record = self._records.recent(self.record, cut)
        if self.record.cut < cut:
            with self._surviving("The store of summaries"):
                self.record = max(self.record, self._records.stored(), key=lambda r: r.cut)
        if self.record.cut < cut:
            self.record = self._moved(self._updated(self.record, cut, limit), cut)
            self._records.remember(self.record)
            with self._surviving("The store of summaries"):
                self._records.store(self.record)
        text = write(within(self.record.lines, limit, self._call.meter.text))
        return f"(m1-m{self.record.read})\n{text}" if text and self.record.read < cut else text

    def _moved(self, record: Summary, cut: int) -> Summary:
        mark = f"{self._call.history.hash_up_to(cut):x}"
        return record._replace(by=self._summarizer.signature, cut=cut, mark=mark)

    def _updated(self, last: Summary, cut: int, limit: int) -> Summary:
        """Read page by page. Whatever happens, the pages that were finished count."""
        record = last._replace(misses=last.misses + 1)
        if last.misses not in (0, 1, 3) and last.misses % 8 != 7:  # ever longer rests
            self._note("The summariser keeps failing, so it was not asked at this fold.")
            return record
        with self._surviving("The summariser"):
            for read, lines in self._read(last, cut, limit):
                record = record._replace(read=read)
                if lines:
                    record = record._replace(lines=lines, misses=0)
            return record._replace(read=cut)
        return record

    def _read(self, last: Summary, cut: int, limit: int) -> Iterator[tuple[int, tuple[Line, ...]]]:
        """After each page, its last message and the new summary, which is empty if unusable."""
        summarizer, meter = self._summarizer, meter_for(self._summarizer.info)
        own = summarizer.info.window
        window = summarizer.window or own or self._call.limit
        limit = min(limit, window // 6)
        room = min(window - 2 * limit, own - summarizer.info.output if own else window) * _MARGIN
        history = self._call.history
        unread = history.between(last.read, cut)
        if last.read < history.archived.count:  # an earlier failure left some that are archived now
            unread = [e for e in history.recallable(cut, everything=False) if e.number > last.read]
        pages, lines = Pages(unread, meter.text), last.lines

        def size(request: list[BaseMessage]) -> int:
            return sum(map(meter.message, request))

        while pages:
            free = int(room) - size(summarizer.request(lines, [], limit))
            if free < _LEAST_PAGE:
                raise _WindowError
            page = pages.take(free)
            request = summarizer.request(lines, page, limit)
            try:
                answer = self._deadline.run(summarizer.ask, request)
            except Exception as error:
                if read_overflow(error) is None:
                    raise
                pages.put_back(page)
                room = size(request) - sum(meter.text(str(piece)) for piece in page) / 2
                continue
            self.tokens += answer.tokens or size(request) + meter.text(answer.text)
            checked = self._checked(answer, lines, page, limit)
            lines = checked or lines
            yield page[-1].number, checked

    def _checked(
        self, answer: Answer, last: Sequence[Line], page: Sequence[Piece], limit: int
    ) -> tuple[Line, ...]:
        written = parse(answer.text)
        if not written:
            self._note("The summariser returned nothing.")
        elif answer.is_cut_off:
            self._note("The summariser was cut off, so its last line was dropped.")
            reached = written.pop().part
            written += [line for line in last if line.part >= reached]
        source = Source(last, page, self._call.settings.compiled_patterns)
        distinct = list({line.text: line for line in written}.values())[:_MAX_LINES]
        true = [confirmed for line in distinct if (confirmed := source.confirm(line))]
        if len(true) < len(distinct):
            self._note("Summary lines that the conversation does not bear out were dropped.")
        kept = within(true, limit, self._call.meter.text)
        if len(kept) < len(true):
            self._note("The summary was too long, so its last lines were dropped.")
        return tuple(kept)

    @cached_property
    def _deadline(self) -> Deadline:
        return Deadline(self._summarizer.timeout)

    @contextmanager
    def _surviving(self, service: str) -> Iterator[None]:
        """Report a failure by its kind alone: an error's message may quote the conversation."""
        try:
            yield
        except Exception as error:
            known = {TimeoutError: "ran out of time", _WindowError: "has too small a window"}
            what = known.get(type(error), f"failed ({type(error).__name__})")
            self._note(f"{service} {what}.")
            logger.warning("%s %s.", service, what)
            logger.debug("The cause:", exc_info=True)

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)


class _WindowError(Exception):
    """The prompt and the last summary leave no room for new messages."""

"""Pickling and copying the middleware and the node, whose memory tools are bound to a store."""

from __future__ import annotations

from typing import Any


class OffersTools:
    """Memory's tools are bound to its store, so a copy takes them afresh from its own memory."""

    budget: Any
    tools: Any

    def __getstate__(self) -> dict[str, Any]:
        names = {id(tool): name for name, tool in self._memory_tools().items()}
        return vars(self) | {"tools": [names.get(id(tool), tool) for tool in self.tools]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        own = self._memory_tools()
        self.tools = [own[tool] if isinstance(tool, str) else tool for tool in self.tools]

    def _memory_tools(self) -> dict[str, Any]:
        memory = getattr(self.budget, "memory", None)
        return {} if memory is None else {tool.name: tool for tool in memory.tools}

"""Keep LangChain and LangGraph agents inside a token budget, with exact details intact."""

import lazy_loader

# The names are listed in `__init__.pyi`, and load on first use. So each entry point imports only
# the LangChain modules that it needs, and none breaks when another's base class is removed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

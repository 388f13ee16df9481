"""The entry points. Each only translates between a LangChain interface and the budget."""

"""Ways in. Each adapter only translates between a LangChain interface and the budget."""

"""The pure core: history in, request out. Nothing here calls a model or a store."""

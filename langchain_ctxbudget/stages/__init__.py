"""The stages of a fit that read the settings, or that may call a model or a store."""

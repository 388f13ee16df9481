"""Sentences, words, values and data: what every layer reads text with."""

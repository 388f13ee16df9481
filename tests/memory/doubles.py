"""Stand-ins for the two models, so that the stores can be real and the results known."""

import json
import math
import re

from langchain_core.embeddings import Embeddings
from langchain_core.messages import AIMessage
from xxhash import xxh3_64_intdigest

from langchain_ctxbudget.lab.models import ScriptedModel

SYNONYMS = {"puppy": "dog", "automobile": "car"}


class WordEmbeddings(Embeddings):
    """A hashed bag of words that knows a few synonyms."""

    def __init__(self, size=512, seed=0):
        self.size, self.seed = size, seed

    def embed_query(self, text):
        vector = [0.0] * self.size
        for word in re.findall(r"\w+", text.lower()) or [""]:
            word = SYNONYMS.get(word, word)
            vector[xxh3_64_intdigest(word.encode(), self.seed) % self.size] += 1
        vector[self.seed] += 0.05
        length = math.hypot(*vector)
        return [number / length for number in vector]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def Scripted(script):
    return ScriptedModel(respond=RecordingScript(script))


class RecordingScript:
    """Answers with `script(messages)`, and keeps the requests."""

    def __init__(self, script):
        self.script, self.requests = script, []

    def __call__(self, messages):
        self.requests.append(messages)
        return self.script(messages)


def calling(name, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call_{name}"}])


def claim(quote, text=None, kind="preference", importance=7, replaces=""):
    fields = {"kind": kind, "importance": importance, "replaces": replaces}
    return {"quote": quote, "text": text or quote, **fields}


def claiming(*claims):
    """An extractor that makes the same claims whatever it reads."""
    return Scripted(script=lambda _: calling("Facts", facts=list(claims)))


def noticing(pattern):
    """An extractor that claims every user message in which it finds `pattern`."""

    def script(messages):
        said = map(json.loads, re.findall(r"^user: (.*)", messages[-1].text, re.MULTILINE))
        return calling("Facts", facts=[claim(text) for text in said if re.search(pattern, text)])

    return Scripted(script=script)

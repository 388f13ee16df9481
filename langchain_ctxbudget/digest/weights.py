"""The numbers that rank notes, tuned on recorded agents. Only their ratios matter."""

from __future__ import annotations

# How strongly one mention of a value suggests that it will be used again, by where it stands.
IN_ARGUMENTS = 1.0
IN_USER_MESSAGE = 0.8
IN_REPLY = 0.6
IN_DATA = 0.3
IN_RECEIPT = 0.7  # the short result of a call that changed something
IN_THOUGHT = 0.3  # the text beside a tool call
IN_OUTPUT = 0.07
LINE_WRITTEN = 0.8
LINE_READ = 0.02

# Factors by kind of value. Outside data, a number is mostly a line number, a count or a time.
_ANYWHERE = {"custom": 50.0, "digits": 0.05, "error": 2.0}
KINDS_IN_SPEECH = _ANYWHERE | {"pair": 0.2, "date": 0.4}
KINDS_IN_DATA = _ANYWHERE | {"pair": 0.2, "word": 0.15, "number": 0.6, "date": 0.3}
KINDS_IN_COMMANDS = _ANYWHERE | dict.fromkeys(["id", "number", "date", "version"], 0.25)
KINDS_IN_OUTPUT = _ANYWHERE | dict.fromkeys(["number", "date", "version"], 0.25)
KINDS_IN_OUTPUT |= {"id": 0.5, "path": 0.4, "pair": 0.2}
DEFINED = 2.0  # a function or class whose definition was read
CROWDING = 0.25  # the power by which a value counts less in a long table

# What a note is worth apart from its values.
CHANGE = 0.5
ERROR = 0.3
OUTCOME = 0.1
CALL = 0.06
FIELD = 0.01
FIELDS = {"error": ERROR, "status": OUTCOME, "state": OUTCOME}
# The same, for each token of a sentence.
USER_TOKEN = 0.012  # times the sentence's weight
REPLY_TOKEN = 0.004
THOUGHT_TOKEN = 0.002
LAST_REPLY = 5.0  # the factor for the reply that the next message answers

# How much more a note counts if it shares words with the latest turns, or is about a value in use.
ROW_WORDS, ROW_SUBJECT = 1.5, 0.3
NAME_WORDS, NAME_SUBJECT = 2.0, 0.8
LINE_WORDS = 6.0

USER_SHARE = 0.3  # of the room, filled with the user's words before anything else
ACTION_SHARE = 0.14  # then with what the agent did, and how it ended
VALUE_SHARE = 0.25  # then with values, however old
LEAST_PER_TOKEN = 0.002  # a note worth less is not worth paying for
HIGHEST_BAR, HIGHEST_BAR_UP_TO = 0.007, 2800
FADING = 70  # messages after which a mention counts a quarter
SAID_FADES_TO = 0.5  # what was said to or by the user, or changed by a call, stays of use


def bar(limit: int) -> float:
    """The least worth for each token of what was only seen in passing.

    Where the limit is small, folds come often and each pays for the digest anew.
    """
    return max(LEAST_PER_TOKEN, HIGHEST_BAR / max(1, limit / HIGHEST_BAR_UP_TO) ** 2)


def fade(age: int, *, lasts: bool = False) -> float:
    """How much a mention counts `age` messages later."""
    return max(1 / (1 + max(age, 0) / FADING) ** 2, SAID_FADES_TO if lasts else 0)

"""Try a budget on saved conversations: read them, replay them, compare and plot the results."""

from langchain_ctxbudget.lab.playback import UsualPrices as Prices
from langchain_ctxbudget.lab.playback import compare, replay
from langchain_ctxbudget.lab.results import Comparison, Replay, ReplayedCall
from langchain_ctxbudget.lab.transcripts import Transcript, load_transcripts

__all__ = [
    "Comparison",
    "Prices",
    "Replay",
    "ReplayedCall",
    "Transcript",
    "compare",
    "load_transcripts",
    "replay",
]

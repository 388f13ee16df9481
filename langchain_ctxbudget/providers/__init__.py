"""What each provider counts, requires and reports."""

from langchain_ctxbudget.providers.families import Family, ImageRule
from langchain_ctxbudget.providers.meter import Meter, meter_for
from langchain_ctxbudget.providers.models import ModelInfo, describe
from langchain_ctxbudget.providers.overflow import Overflow, read_overflow
from langchain_ctxbudget.providers.registry import register_family
from langchain_ctxbudget.providers.rules import conform
from langchain_ctxbudget.providers.usage import Usage, read_usage

__all__ = [
    "Family",
    "ImageRule",
    "Meter",
    "ModelInfo",
    "Overflow",
    "Usage",
    "conform",
    "describe",
    "meter_for",
    "read_overflow",
    "read_usage",
    "register_family",
]

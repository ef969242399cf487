"""Chat models, local or behind a server, and the store of their replies."""

from zoo.llm.interface import Failure, LanguageModel, Reply, Request
from zoo.llm.job import Answer, Job
from zoo.llm.opening import open_model
from zoo.llm.settings import LLMSettings

__all__ = [
    "Answer",
    "Failure",
    "Job",
    "LLMSettings",
    "LanguageModel",
    "Reply",
    "Request",
    "open_model",
]

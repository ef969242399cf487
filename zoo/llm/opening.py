"""From settings to a model."""

from zoo.llm.interface import LanguageModel
from zoo.llm.settings import LLMSettings


def open_model(settings: LLMSettings) -> LanguageModel:
    """The server's model if there is a URL, and otherwise a local one."""
    if settings.url is not None:
        from zoo.llm.remote import RemoteModel

        return RemoteModel(settings)
    from zoo.llm.local import LocalModel

    return LocalModel(settings)

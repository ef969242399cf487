"""The settings of a search, beside those of its recipe."""

from dataclasses import dataclass

from zoo.errors import require_within

TRIALS = 50


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """How long to search, and where."""

    trials: int | None = None
    """The study's total, earlier and other machines' trials included. By default 50, or as many as
    --timeout allows."""
    timeout: float | None = None
    """Seconds after which this command stops its trials, once one is complete, and fits the winner.
    """
    workers: int | None = None
    """Processes that fit a trial each, dealt among the GPUs or sharing the CPU's cores. By default
    one, or one a GPU."""
    cost_aware: bool = False
    """Seek the best score at every cost in LLM tokens, and show what each further point costs."""
    storage: str | None = None
    """The URL of a database through which machines share the study, such as
    postgresql://user@host/name. By default, the study is a journal in --out."""
    study: str | None = None
    """The study's name in that database; by default, the recipe's and the data's."""

    def __post_init__(self) -> None:
        require_within("trials", self.trials, 1, 100_000)
        require_within("timeout", self.timeout, 0, ends="(]")
        require_within("workers", self.workers, 1, 256)

    @property
    def total(self) -> int | None:
        """None leaves it to the timeout."""
        return self.trials or (None if self.timeout else TRIALS)

"""The exceptions that kgweave raises for problems that a user can fix."""


class KgweaveError(Exception):
    """Base class of all kgweave exceptions. The message is written for the user."""


class UsageError(KgweaveError, ValueError):
    """An argument is invalid, or incompatible with another argument."""


class SourceError(KgweaveError):
    """An input is missing, empty or malformed.

    Attributes:
        source: The name of the input.
        cause: The message without the name and the line.
        line: The 1-based line number, if it is known.
    """

    def __init__(self, source: str, cause: str, line: int | None = None) -> None:
        super().__init__(source, cause, line)
        self.source = source
        self.cause = cause
        self.line = line

    def __str__(self) -> str:
        location = self.source if self.line is None else f"{self.source}, line {self.line}"
        return f"{location}: {self.cause}"


class OutputError(KgweaveError):
    """The result cannot be written, or writing it would overwrite other data."""


class ReasonerError(KgweaveError):
    """HermiT is not installed, cannot read the axioms, or finds them inconsistent."""


class TrainingError(KgweaveError):
    """A model cannot be trained with these settings."""


class CapacityError(KgweaveError):
    """The job does not fit in memory."""


class ClusterError(KgweaveError):
    """The Dask scheduler is unreachable, or its workers fail."""

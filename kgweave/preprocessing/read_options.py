"""The options for reading inputs. `kgweave --help` imports this module, so it stays light."""

from dataclasses import dataclass
from typing import Self

from kgweave.utils.validation import validate_choice, validate_paths

DEFAULT_REASONER = "built-in"
REASONERS = (DEFAULT_REASONER, "hermit")


@dataclass(frozen=True)
class ReadOptions:
    strict: bool = False
    """Whether an invalid term is an error, instead of being repaired."""
    imports: tuple[str, ...] = ()
    """The local files and directories in which `owl:imports` targets are resolved."""
    reasoner: str = DEFAULT_REASONER
    accepts_links: bool = False
    """Whether a source may be a file of links, which is read as the triples that it stands for."""

    @classmethod
    def from_arguments(
        cls, *, strict: object = False, imports: object = None, reasoner: object = DEFAULT_REASONER
    ) -> Self:
        """Validate the arguments of a public function."""
        return cls(
            strict=bool(strict),
            imports=tuple(validate_paths(imports, name="imports")),
            reasoner=validate_choice(reasoner, REASONERS, name="reasoner"),
        )

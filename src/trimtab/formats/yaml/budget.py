"""What reading YAML may cost. Three characters, or an alias, can stand for a hundred bytes."""

from dataclasses import dataclass

from trimtab.problem import Problem, ProblemError

MAX_LENGTH = 64 << 20
MAX_LINES = 2_000_000
# CRDs that fill MAX_LENGTH hold about half as many.
MAX_VALUES = 1_000_000
# For knowing the line of each value, in bytes.
MAX_PLACES_BYTES = 64 << 20


@dataclass(slots=True)
class Budget:
    """Texts that are held at the same time share one, or many small ones would have no bound."""

    subject: str = "the YAML"
    max_values: int = MAX_VALUES
    values: int = 0
    places_bytes: int = 0

    @property
    def is_overdrawn(self) -> bool:
        return self.values > self.max_values

    def spend(self, values: int, file: str, line: int | None = None) -> None:
        self.values += values
        if self.is_overdrawn:
            limit = f"{self.max_values:,} values in {self.subject}"
            raise ProblemError(too_large(limit, file, line))


def too_large(limit: str, file: str, line: int | None = None) -> Problem:
    return Problem(
        "yaml-too-complex",
        f"there are more than {limit}",
        "split it into parts that are delivered separately, and keep bulk data out of YAML",
        file=file,
        line=line,
    )

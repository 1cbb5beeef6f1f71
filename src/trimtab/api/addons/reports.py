"""An add-on has one condition for all its clusters. Its message has a line for each cause.

Cluster a, b: the control plane is not initialised yet [cluster-pending]
"""

import re
from collections import defaultdict
from collections.abc import Mapping

from trimtab.api.addons.names import PENDING
from trimtab.problem import Problem

# Below what a condition's message is cut to.
MAX_LENGTH = 16_000
_MAX_LINE = 2_000
_NAMES_IN_A_LINE = 50
_LINE = re.compile(r"Cluster ([a-z0-9.-]+(?:, [a-z0-9.-]+)*): (.*)")


def report_of(problems: Mapping[str, Problem]) -> str:
    """By the clusters' names. Failures go before waits, and what does not fit is counted."""
    sharing: defaultdict[tuple[bool, str], list[str]] = defaultdict(list)
    for name, problem in sorted(problems.items()):
        sharing[problem.code in PENDING, _one_line(problem)].append(name)
    lines, room, left_out = [], MAX_LENGTH, 0
    for (_, cause), names in sorted(sharing.items(), key=lambda each: each[0][0]):
        for start in range(0, len(names), _NAMES_IN_A_LINE):
            some = names[start : start + _NAMES_IN_A_LINE]
            line = f"Cluster {', '.join(some)}: {cause}"
            if (room := room - len(line) - 1) >= 0:
                lines.append(line)
            else:
                left_out += len(some)
    return "\n".join(lines + [f"and {left_out} more"] * bool(left_out))


def problems_in(report: str) -> dict[str, Problem]:
    """Empty for any other message, such as upstream's, or one about the add-on as a whole."""
    return {
        name: problem
        for line in report.split("\n")
        if (found := _LINE.fullmatch(line)) and (problem := Problem.parse(found[2]))
        for name in found[1].split(", ")
    }


def _one_line(problem: Problem) -> str:
    line, half = " ".join(str(problem).split()), _MAX_LINE // 2
    return line if len(line) <= _MAX_LINE else f"{line[:half]} ... {line[-half:]}"

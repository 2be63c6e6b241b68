"""Tells our paths from those that the user has added to one of our lists."""

import re
from collections.abc import Sequence

from agentgen.hosts import HOSTS
from agentgen.runtime.names import SUPPORT
from agentgen.tooling.site import CannotEdit

_FOLDERS = "|".join(re.escape(host.FOLDER) for host in HOSTS.values())
# Each path that we could have listed, under any settings.
_OURS = (
    rf"(?:{re.escape(SUPPORT)}/\**|\*/?base-\*\.md|/\.(?:markdownlint-cli2|prettierrc)\.yaml)$"
    rf"|(?:{_FOLDERS})/(?:agents/\**|(?:\w+/)?(?:settings|\*\.local)\.json)$"
    rf"|(?:{_FOLDERS})/.*(?:agentgen|agent-pool|handoff)"
)


def is_current(listed: Sequence[str], wanted: Sequence[str], also_ours: str = "(?!)") -> bool:
    """Whether a list of ours can stay as it is. `also_ours` is a regular expression.

    Raises CannotEdit if it cannot, and writing it anew would lose something of the user's.
    """
    unwanted = [path for path in listed if path not in wanted]
    added = [path for path in unwanted if not re.search(f"{_OURS}|{also_ours}", path)]
    if wanted and [path for path in listed if path not in added] == list(wanted):
        return True
    if added:
        raise CannotEdit(
            f"{', '.join(added)} was added to them; move that out, and run this command again"
        )
    return False

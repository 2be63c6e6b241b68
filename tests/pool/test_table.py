"""The live table, as a real terminal shows it."""

import json
import os
import re
import time
from pathlib import Path

from harness.machine import AGENTGEN
from harness.screen import Screen
from pool.support import add_player, status, task, write_tasks

CALL = {"type": "tool_use", "id": "1", "name": "Write", "input": {"file_path": "@/src/[b]a.py\x1b"}}
HOLD = 'until [ -e "$HOME/go" ]; do sleep 0.05; done'
PLAY = f"""
touch "$id.txt"
case $id-$turn in
calling-1) sed "s|@|$PWD|" "$HOME/call" >> "$AGENTGEN_POOL_LOG"; {HOLD};;
review-mending-1) status=REQUEST_CHANGES;;
mending-2 | review-judged-1) {HOLD}; status=APPROVE;;
review-*) status=APPROVE;;
esac
"""
ROWS = [
    r"calling +builder +work +1 +\S+ +\dm\d\ds +Write src/\[b\]a.py\\x1b$",
    r"mending +mend +1 .* thinking$",
    r"judged +reviewer +review +1 .* thinking$",
    r"tested +verify +1 .* until \[ -e",
    r"landed +done +1 .* \$0.50 +landed.txt$",
    r"last +pending +after calling$",
    r"1/6 done, 4 running, \$1.50",
]


def test_it_shows_each_step_action_and_idle_time(machine):
    machine.commit()
    add_player(machine, PLAY)
    record = {"type": "assistant", "message": {"content": [CALL]}}
    (machine.home / "call").write_text(json.dumps(record) + "\n")
    write_tasks(
        machine,
        task("calling", agent="builder"),
        *map(task, ("mending", "judged", "landed")),
        task("tested", verify=HOLD),
        task("last", "calling", "landed"),
    )
    options = ("--isolation", "worktree", "--review", "reviewer")
    with Screen(machine, AGENTGEN, "pool", "run", "tasks.json", *options) as screen:
        screen.wait("Write ")
        long_ago = time.time() - 90
        os.utime(Path(status(machine)["folder"], "logs/calling.1.jsonl"), (long_ago, long_ago))
        screen.wait(lambda: all(re.search(row, screen.text(), re.MULTILINE) for row in ROWS))
        screen.tmux("resize-window", "-x", "70")
        screen.wait(lambda: re.search(r"calling +work .* Write src/\[b\]a.py", screen.text()))
        (machine.home / "go").touch()
        screen.wait(screen.has_ended)
        assert "To take it: git merge" in screen.text()

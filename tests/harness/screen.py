"""A program in a real terminal, which tmux provides."""

import time
import uuid


def wait_until(condition, explain=str, seconds=150):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.2)


class Screen:
    """Use it in a `with`. The program's last screen stays readable after it has ended."""

    def __init__(self, machine, *argv, env=None, cwd=None):
        self.machine, self.name = machine, f"screen-{uuid.uuid4().hex[:8]}"
        keep = ("start-server", ";", "set-option", "-g", "remain-on-exit", "on", ";")
        start = ("new-session", "-d", "-x", "200", "-y", "50", *argv)
        self.tmux(*keep, *start, env=env, cwd=cwd, check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    def tmux(self, *command, **options):
        return self.machine.run("tmux", "-L", self.name, *command, **options)

    def text(self):
        return self.tmux("capture-pane", "-p").stdout

    def has_ended(self):
        return self.tmux("display-message", "-p", "#{pane_dead}").stdout.strip() == "1"

    def wait(self, condition):
        """Wait for a text to show, or for a function to be true. A program that ends fails it."""

        def is_met():
            had_ended = self.has_ended()  # Asked first, since it may end just as the wait is over.
            met = condition in self.text() if isinstance(condition, str) else condition()
            assert met or not had_ended, self.text()
            return met

        wait_until(is_met, self.text)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, line, has_run):
        """Type a line. Enter is repeated, since a screen ignores keys for a moment at times."""
        self.tmux("send-keys", "-l", line)
        self.wait(lambda: self.press("Enter") or has_run())

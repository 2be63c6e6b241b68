import errno
import os
import signal

import pytest

from agentgen.apply import apply
from agentgen.plan import Change
from harness.machine import read_tree, write_tree

OLD = {"old/a.md": b"a", "old/b.md": b"b", "settings.json": b"{}"}
CHANGES = [
    Change("new/deep/a.md", None, "new a"),
    Change("old/a.md", "a", "changed a"),
    Change("settings.json", "{}", "[]", shared=True),
    Change("new/b.md", None, "new b"),
    Change("old/b.md", "b", None),
]
NEW = {
    "new/b.md": b"new b",
    "new/deep/a.md": b"new a",
    "old/a.md": b"changed a",
    "settings.json": b"[]",
}


@pytest.fixture
def project(tmp_path):
    write_tree(tmp_path, OLD)
    return tmp_path


def test_files_appear_in_the_plans_order_and_a_new_folder_appears_whole(project, monkeypatch):
    renamed, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda old, new: renamed.append(new) or replace(old, new))
    apply(str(project), CHANGES)
    assert renamed == [str(project / name) for name in ("new", "old/a.md", "settings.json")]
    assert read_tree(project) == NEW


def test_a_short_write_loses_nothing(project, monkeypatch):
    write = os.write
    monkeypatch.setattr(os, "write", lambda descriptor, content: write(descriptor, content[:2]))
    apply(str(project), CHANGES)
    assert read_tree(project) == NEW


@pytest.mark.parametrize("last_straw", [b"new a", b"changed a", b"new b"])
def test_a_full_disk_changes_nothing(project, monkeypatch, last_straw):
    write = os.write

    def write_until_full(descriptor, content):
        if content == last_straw:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, content)

    monkeypatch.setattr(os, "write", write_until_full)
    with pytest.raises(OSError, match="No space"):
        apply(str(project), CHANGES)
    assert read_tree(project) == OLD
    assert sorted(os.listdir(project)) == ["old", "settings.json"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_waits_until_all_is_written(project, monkeypatch, stop):
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: signal.raise_signal(stop) or replace(*paths))
    before = signal.signal(stop, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            apply(str(project), CHANGES)
    finally:
        signal.signal(stop, before)
    assert read_tree(project) == NEW


def test_a_new_folder_behind_a_link_takes_our_files_and_shared_ones(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    changes = [Change("link/new/a.md", None, "a"), Change("link/new/b", None, "b", shared=True)]
    apply(str(tmp_path), changes)
    assert read_tree(tmp_path / "real") == {"new/a.md": b"a", "new/b": b"b"}

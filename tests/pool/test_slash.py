"""What is typed after /agent-pool."""

import pytest

from agentgen.runtime.pool.options import parse_slash


@pytest.mark.parametrize(
    ("typed", "file", "is_draft", "size"),
    [
        ("tasks.md -j 3", "tasks.md", False, 3),
        ("@my tasks.md -j 3", "my tasks.md", False, 3),
        ("tasks.md --draft", "tasks.md", True, None),
        ("taks.md", "taks.md", False, None),
        ("tasks.md 3", "tasks.md 3", False, None),
        ("add a --check flag", "add a --check flag", True, None),
        ('print "it\'s on" for --status ', 'print "it\'s on" for --status', True, None),
        ("'add a flag' -j 3", "add a flag", True, 3),
        ("-j 3 add a flag", "add a flag", True, 3),
    ],
)
def test_a_goal_arrives_whole_and_a_mistyped_file_is_no_goal(
    tmp_path, monkeypatch, typed, file, is_draft, size
):
    monkeypatch.chdir(tmp_path)
    for name in ("tasks.md", "my tasks.md"):
        (tmp_path / name).touch()
    args = parse_slash(typed)
    assert (args.file, args.draft, args.size, args.check) == (file, is_draft, size, None)

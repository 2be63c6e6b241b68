"""A worker that changes the user's checkout is stopped or blamed, and the user never is."""

import subprocess

import pytest

from agentgen.runtime.guard import confine
from agentgen.runtime.pool.trees import fence

WHERE = " in your checkout, not in its worktree"


@pytest.fixture
def tree(machine, worktree):
    machine.write({"a.py": "1\n", "src/b.py": "1\n"})
    machine.commit()
    return worktree()


@pytest.mark.parametrize(
    "line, act",
    [
        ("echo 2 >> {}/a.py", "wrote a.py"),
        ("cd {}/src && echo 2 | tee new.py", "wrote src/new.py"),
        ("sed -i s/1/2/ {}/a.py", "wrote a.py"),
        ("cp a.py {}/src/b.py", "wrote src/b.py"),
        ("rm -r {}/src", "wrote src"),
        ("""python3 -c "open('{}/a.py', 'w').write('2')" """, "wrote a.py"),
        ("git -C {} commit --allow-empty -m mine", "ran git commit"),
        ("""sh -c 'cd {}; git rm a.py'""", "ran git rm"),
    ],
)
def test_a_workers_change_is_named(machine, tree, line, act):
    tree.sh(line.format(machine.project))
    assert tree.trespass() == [act + WHERE]


def test_an_edit_tools_change_is_named_even_through_a_link(machine, tree):
    (tree.path / "link").symlink_to(machine.project / "src")
    tree.edit({"link/b.py": "2", "a.py": "2", f"{machine.project}/.agentgen/runs/r/a.done": ""})
    assert tree.trespass() == ["wrote src/b.py" + WHERE]


def test_the_users_own_work_on_the_same_files_blames_nobody(machine, tree):
    there = machine.project
    tree.sh(f"cat {there}/a.py > copy; cp {there}/a.py .; sed -n 1p {there}/a.py; echo 3 > a.py")
    tree.sh(f"git commit -am mine; cd {there}; git status; git stash list; git clean -xdn")
    tree.sh(f"false && echo 3 > {there}/src/b.py", check=False)
    machine.write({"a.py": "the user's", "new.py": ""})
    machine.commit()
    assert tree.trespass() == []


def fenced(tree, line):
    tree.commands.append(line)
    return subprocess.run(
        ["sh", "-ec", line],
        cwd=tree.path,
        env=tree.machine.env | tree.env,
        preexec_fn=fence.for_workers(tree.found, str(tree.machine.project / ".agentgen/runs/r")),
        capture_output=True,
        text=True,
    )


def test_the_fence_stops_any_write_to_the_checkout_and_nothing_else(machine, tree):
    if confine.self_test("namespaces"):
        pytest.skip("this machine does not allow user namespaces")
    machine.write({".agentgen/runs/r/log": ""})
    stopped = fenced(tree, f"echo 2 > {machine.project}/a.py")
    assert "Read-only file system" in stopped.stderr and machine.read("a.py") == "1\n"
    own = f"echo 2 > a.py; git commit -am mine; echo done > {machine.project}/.agentgen/runs/r/log"
    assert fenced(tree, own).returncode == 0
    assert fenced(tree, "yes | head -1").stderr == ""
    assert tree.trespass() == []

    assert "Read-only" in fenced(tree, f"git -C {machine.project} config user.name x").stderr


def test_there_is_no_fence_for_commands_that_need_privileges(worktree, tree):
    assert fence.for_workers(worktree("other", ["sudo make test"]).found, "") is None

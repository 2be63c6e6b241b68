"""Nothing that a worker wrote is dropped, and what tools wrote holds up nothing."""

from pathlib import Path

import pytest

from harness.machine import read_tree

IGNORED = (
    "build/ dist/ lib/ tmp/ gen/ target/ node_modules/ __pycache__/ .cache/ logs/ "
    ".env* *.log *.csv *.o"
)
COMMIT = "echo work > new; git add new; git commit -qm work"


@pytest.fixture
def tree(machine, worktree):
    files = {"a": "1\n", "src/shop.py": "", "src/view.ts": "", "web/package.json": "{}"}
    machine.write({**files, ".gitignore": "\n".join(IGNORED.split())})
    machine.commit()
    machine.run("git", "config", "core.logAllRefUpdates", "false", check=True)
    machine.write({"gen/client.py": "old", "node_modules/dependency/index.js": "old"})
    return worktree()


@pytest.mark.parametrize(
    "work, path",
    [
        (f"{COMMIT}; git checkout HEAD^", ":new"),
        (f"{COMMIT}; git reset --hard HEAD^", ":new"),
        (f"git switch -c mine; {COMMIT}; git switch --detach main", ":new"),
        (f"git switch --orphan mine; {COMMIT}; git switch --detach main", ":new"),
        ("echo work > a; git stash", ":a"),
        ("echo work > a; git stash push -m later a", ":a"),
        ("echo work > new; git stash -u", "^3:new"),
    ],
)
def test_a_commit_or_stash_that_was_left_is_kept(tree, work, path):
    tree.sh(work, logged=False)
    [left] = tree.end_turn()
    assert left.blocks
    assert tree.sh(f"git show {left.where}{path}").stdout == "work\n"


@pytest.mark.parametrize("work", [f"{COMMIT}; git checkout HEAD^", "echo work > new; git stash -u"])
@pytest.mark.parametrize("choice", [1, 3])
def test_it_blocks_until_the_worker_follows_the_advice(tree, work, choice):
    tree.sh(work)
    [left] = tree.end_turn()
    tree.begin_turn()
    assert tree.end_turn() == [left]
    tree.begin_turn()
    tree.sh(left.advice.split("`")[choice])
    assert tree.end_turn() == []
    assert (tree.path / "new").exists() == (choice == 1)


@pytest.mark.parametrize(
    "work",
    [
        f"{COMMIT}; git checkout HEAD^; git checkout -",
        f"{COMMIT}; echo more > new; git commit -a --amend -m again",
        f"{COMMIT}; git reset --soft HEAD^; echo more > new",
        f"{COMMIT}; git checkout HEAD^; git cherry-pick --no-commit @{{1}}",
        "echo work > a; git stash; git stash pop",
        "echo work > a; git stash; git stash apply",
    ],
)
def test_ordinary_use_of_git_leaves_nothing(tree, work):
    tree.sh(work)
    assert tree.end_turn() == []


def test_a_commit_that_later_work_overtook_is_kept_but_does_not_block(tree):
    tree.sh("echo first > a; git commit -am first; git checkout HEAD^; echo second > a")
    assert [left.blocks for left in tree.end_turn()] == [False]


def test_the_stashes_of_the_user_and_of_other_workers_are_not_this_ones(machine, tree, worktree):
    other = worktree("other")
    tree.sh("echo mine > a; git stash; git stash pop")
    other.sh("echo theirs > a; git stash")
    machine.run("sh", "-c", "echo users > a; git stash", check=True)
    assert tree.end_turn() == []
    [left] = other.end_turn()
    assert other.sh(f"git show {left.where}:a").stdout == "theirs\n"


def test_a_stash_is_found_from_the_log_alone(tree):
    tree.env = {}
    tree.sh("echo work > a; git stash")
    assert [left.blocks for left in tree.end_turn()] == [True]


@pytest.mark.parametrize("then", ["true", COMMIT, f"{COMMIT}; cd ..; git add in; git commit -m in"])
def test_a_nested_repository_is_kept(tree, then):
    tree.sh(f"git init -q in; cd in; echo work > file; {then}")
    [left] = tree.end_turn()
    assert left.blocks and left.what.startswith("in is a repository of its own")
    assert Path(left.where, "file").read_text() == "work\n"


def write_unlogged(tree, names, text="work"):
    for name in names:
        tree.sh(f"mkdir -p $(dirname {name}); echo '{text}' > {name}", logged=False)


@pytest.mark.parametrize(
    "name",
    [
        *("src/build/plan.py", "src/build/view.js", "build/a.sql", "build/plan.py", "lib/new.js"),
        *("logs/handler.go", "src/logs/page.tsx", "src/tmp/files.py"),
    ],
)
def test_ignored_source_blocks_even_with_no_log(tree, name):
    write_unlogged(tree, [name])
    [left] = tree.end_turn()
    assert left.blocks and name in left.what
    assert read_tree(tree.kept) == {name: b"work\n"}


@pytest.mark.parametrize(
    "name",
    ["dist/shop.js", "data.csv", "node_modules/dependency/index.js", "src/a.log", ".env.example"],
)
def test_whatever_an_edit_tool_wrote_blocks(tree, name):
    tree.edit({name: "work"})
    [left] = tree.end_turn()
    assert left.blocks and read_tree(tree.kept) == {name: b"work"}


def test_a_shell_line_that_writes_source_into_a_build_folder_blocks(tree):
    tree.sh("mkdir dist; cd dist; cat > shop.js <<'EOF'\nwork\nEOF")
    assert [left.blocks for left in tree.end_turn()] == [True]


def test_caches_and_build_output_are_dropped(tree):
    built = ["dist/bundle.js", "web/dist/logo.png", "build/lib/shop.py", "lib/view.js", "src/a.o"]
    cached = ["src/__pycache__/shop.pyc", ".cache/x.py", "target/CACHEDIR.TAG", "target/out.rs"]
    write_unlogged(tree, [*built, *cached, "node_modules/new/index.js", "gen/client.py"])
    write_unlogged(tree, ["gen/api_pb2.py"], "# Generated by protoc. DO NOT EDIT!")
    assert tree.end_turn() == []
    assert not tree.kept.exists()


def test_scratch_files_and_data_are_kept_but_do_not_block(machine, tree):
    machine.write({"gen/plan.md": "- [ ] a"})
    tree.edit({"tmp/try.py": "work", ".env": "work", "gen/plan.md": "- [x] a", "web/tmp/a.js": ""})
    write_unlogged(tree, ["run.log", "result.csv"])
    [left] = tree.end_turn()
    assert not left.blocks
    assert list(read_tree(tree.kept)) == [
        ".env",
        "gen/plan.md",
        "result.csv",
        "run.log",
        "tmp/try.py",
        "web/tmp/a.js",
    ]


@pytest.mark.parametrize("mend", ["echo '!src/build/' >> .gitignore", ": > src/build/plan.py"])
def test_ignored_source_blocks_in_later_turns_until_it_is_mended(tree, mend):
    tree.sh("echo >> .gitignore")
    tree.edit({"src/build/plan.py": "work"})
    [left] = tree.end_turn()
    write_unlogged(tree, ["lib/made_by_verify.py"])
    tree.sh("sleep 0.02")  # The file system's clock moves in steps.
    tree.begin_turn()
    assert tree.end_turn() == [left]
    tree.begin_turn()
    tree.sh(mend)
    assert not any(left.blocks for left in tree.end_turn())


def test_nothing_is_taken_out_while_source_beside_it_is_still_to_be_mended(tree):
    tree.edit({"src/build/plan.py": "work", "src/build/__init__.py": ""})
    assert [left.blocks for left in tree.end_turn()] == [True, False]
    assert list(read_tree(tree.path / "src/build")) == ["__init__.py", "plan.py"]


def test_a_turn_that_a_crash_cut_short_is_still_looked_at(tree):
    write_unlogged(tree, ["src/build/plan.py"])
    tree.sh(f"{COMMIT}; git checkout HEAD^")
    tree.begin_turn()
    assert [left.blocks for left in tree.end_turn()] == [True, True]

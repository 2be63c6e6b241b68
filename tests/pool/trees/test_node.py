"""A worktree has its own node_modules, whose workspace links lead to its own packages."""

import json
import os

import pytest

from agentgen.runtime.pool.trees import node
from harness.machine import read_tree

CODE = "#!/usr/bin/env node\nconsole.log('{}')\n"


@pytest.fixture
def workspace(machine):
    """Installed by the real npm. `plugin` stands for a dependency that imports `core`."""
    manifests = {
        "package.json": {"workspaces": ["packages/*"], "scripts": {"test": "core"}},
        "packages/core/package.json": {"name": "core", "version": "1.0.0", "bin": "index.js"},
        "packages/app/package.json": {"name": "@shop/app", "dependencies": {"core": "1.0.0"}},
    }
    machine.write({name: json.dumps(manifest) for name, manifest in manifests.items()})
    machine.write(
        {
            "packages/core/index.js": CODE.format("old"),
            "packages/app/index.js": "require('nested'); require('core')",
            ".gitignore": "node_modules/\ndist\n.pnp.cjs\n",
        }
    )
    machine.run("npm", "install", "--offline", "--no-audit", check=True)
    machine.write(
        {
            "node_modules/plugin/index.js": "require('core')",
            "node_modules/other/index.js": "",
            "packages/app/node_modules/nested/index.js": "",
        }
    )
    machine.commit()
    return machine.project / "node_modules"


def test_every_way_to_a_workspace_package_leads_to_the_worktree(machine, worktree, workspace):
    (workspace / "absolute").symlink_to(machine.project / "packages/core")
    # pnpm writes scripts, not links, with the checkout's path in them.
    machine.write({"node_modules/.bin/shim": f"#!/bin/sh\nexec node {workspace}/core\n"})
    (workspace / ".bin/shim").chmod(0o755)
    machine.env["PATH"] += f":{workspace}/.bin"
    tree = worktree()
    assert tree.found.doubts == []
    commands = ["npm --silent test", "core", "node_modules/.bin/shim", "node packages/app"]
    commands += [f"node -r {name} -e ''" for name in ("plugin", "absolute")]
    tree.edit({"packages/core/index.js": CODE.format("new")})
    assert tree.sh("; ".join(commands)).stdout == "new\n" * len(commands)
    tree.edit({"packages/core/index.js": "broken("})
    assert "SyntaxError" in tree.sh("node packages/app", check=False).stderr
    assert tree.sh("git status --porcelain").stdout == " M packages/core/index.js\n"


def test_a_package_that_a_task_adds_is_linked(worktree, workspace):
    tree = worktree()
    asking = {"name": "tool", "dependencies": {"@shop/far": "workspace:*"}}
    tree.edit(
        {
            "packages/tool/package.json": json.dumps(asking),
            "packages/tool/index.js": "require('@shop/far')",
            "far/package.json": '{"name": "@shop/far"}',
            "far/index.js": CODE.format("new"),
        }
    )
    tree.end_turn()
    tree.prepare()
    assert tree.sh("node -r tool -e ''").stdout == "new\n"
    assert not (workspace / "tool").exists()


def test_a_link_out_of_the_checkout_still_leads_there(machine, worktree, workspace):
    (machine.home / "linked.js").write_text("console.log('linked')")
    (workspace / "linked.js").symlink_to("../../home/linked.js")
    assert worktree().sh("node -r linked -e ''").stdout == "linked\n"


def test_what_a_worker_does_reaches_neither_the_checkout_nor_the_next(worktree, workspace):
    before = read_tree(workspace)
    first = worktree("first")
    untouched = (first.path / "node_modules/other/index.js").stat()
    first.sh("node -e ''; cd node_modules; echo x >> plugin/index.js; mkdir new; rm .bin/core")
    first.remove()
    second = worktree("second")
    modules = second.path / "node_modules"
    assert (modules / "other/index.js").stat().st_ctime_ns == untouched.st_ctime_ns  # Handed on.
    assert (modules / "plugin/index.js").read_text() == "require('core')"
    assert not (modules / "new").exists()
    assert second.sh("node_modules/.bin/core").stdout == "old\n"

    second.sh("rm -rf node_modules/other/; npm install --offline --no-audit; git clean -xfd")
    assert second.prepare()
    assert second.sh("node -r plugin -e ''").stdout == "old\n"
    second.remove()
    node.discard_spares(str(second.path.parent))
    assert os.listdir(second.path.parent) == []
    assert read_tree(workspace) == before


def test_a_package_imported_through_its_build_needs_a_build(machine, worktree, workspace):
    manifest = {"name": "core", "exports": {".": {"types": "./a.d.ts", "node": "./dist/a.js"}}}
    scripts = {"scripts": {"build": "tsc", "precheck": "npm run build"}}
    machine.write({"packages/core/package.json": json.dumps(manifest)})
    machine.write({"packages/core/dist/a.js": "", "package.json": json.dumps(scripts)})
    machine.commit()
    [doubt] = worktree("a", ["npm test"]).found.doubts
    assert doubt.problem.startswith("core is imported through packages/core/dist/a.js, which is")
    assert doubt.setup == "npm run build"
    assert worktree("b", ["npm run check"]).found.doubts == []


def test_copied_packages_and_yarns_loader_need_an_install(machine, worktree):
    machine.write(
        {
            "web/package.json": json.dumps({"dependencies": {"core": "file:../core"}}),
            "web/pnpm-lock.yaml": "",
            "web/node_modules/core/index.js": "",
            "core/package.json": "{}",
            "fixtures/broken/package.json": "{",
            "fixtures/odd/package.json": '{"dependencies": [1]}',
            "package.json": "{}",
            ".pnp.cjs": "",
            ".gitignore": "node_modules\n.pnp.cjs\n",
        }
    )
    machine.commit()
    lines = [doubt.setup for doubt in worktree().found.doubts]
    assert lines == ["yarn install --immutable", "(cd web && pnpm install)"]

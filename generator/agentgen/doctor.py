"""Whether this machine and its hosts agree with the project."""

import re
import shutil
import sys
from collections.abc import Iterator, Mapping

from agentgen import discover, hosts, install, markers
from agentgen.hosts import HOSTS, Host
from agentgen.model.agent import Agent
from agentgen.model.health import Check
from agentgen.model.reading import Context, Found
from agentgen.project import Project
from agentgen.runtime.guard import confine
from agentgen.runtime.probe import output_of


def examine(project: Project) -> Iterator[Check]:
    yield check_installation()
    yield _python(project.root)
    yield _confinement()
    for host in (HOSTS[name] for name in project.config.hosts):
        own = [agent for agent in project.agents if host.NAME in agent.hosts]
        agents = {host.name_of(agent.path): agent for agent in own}
        yield from _global_namesakes(project.root, host, agents)
        if shutil.which(host.PROGRAM) is None:
            yield Check("note", f"{host.TITLE} is not installed, so it was not asked")
            continue
        yield _version(project.root, host)
        yield from hosts.examiner(host.NAME).examine(project.root, agents)


def check_installation() -> Check:
    if problem := install.find_runtime_problem():
        return Check("problem", f"this machine is not protected: {problem}")
    version = install.find_installed_version()
    origin = f"version {version}" if version else "from the marketplace plugin"
    return Check("ok", f"the guard is installed on this machine ({origin})")


def _python(root: str) -> Check:
    script = "import sys; print(sys.version.split()[0]); sys.exit(sys.version_info < (3, 9))"
    names = ("python3", "python", "py") if sys.platform == "win32" else ("python3",)
    found = "python3 is missing from PATH"
    for name in names:
        code, version = output_of([name, "-I", "-S", "-c", script], root)
        if code == 0:
            return Check("ok", f"{name} is {version}")
        if version[:1].isdigit():
            found = f"{name} is {version}"
    effect = "the pool cannot run, and guarded agents are refused their tools"
    return Check("problem", f"{found}, so {effect}; install Python 3.9 or later")


def _confinement() -> Check:
    shell = confine.probe()
    if shell.method:
        gaps = "".join(f"; but {gap}" for gap in confine.left_open(shell.method))
        return Check("ok", f"read-only shells are confined by {shell.method}{gaps}")
    effect = "so a read-only shell's commands are refused, or need your approval one by one"
    return Check("problem", f"no confinement works here ({shell.problem}), {effect}. {shell.fix}")


def _version(root: str, host: Host) -> Check:
    _, printed = output_of([host.PROGRAM, "--version"], root)
    match = re.search(r"\d+\.\d+\.\d+(\S*\w)?", printed)
    version = match[0] if match else "of unknown version"
    if version in host.TESTED_VERSIONS:
        return Check("ok", f"{host.TITLE} {version} is the version that agentgen is tested with")
    tested = f"agentgen is tested with {' and '.join(host.TESTED_VERSIONS)}"
    return Check("note", f"{host.TITLE} {version} is not tested; {tested}")


def _global_namesakes(root: str, host: Host, agents: Mapping[str, Agent]) -> Iterator[Check]:
    found = Found([], [], {})
    hosts.reader(host.NAME).find(root, host.global_folder(), found)
    for entry in found.entries:
        name = discover.read(entry, Context()).name or entry.name
        if name not in agents or markers.state(root + entry.path, entry.text) == "ours":
            continue
        twin = f'the global agent {entry.path} is also named "{name}"'
        fix = "run `agentgen remove --global`" if markers.is_marked(entry.text) else "rename it"
        if host.PREFERS_GLOBAL:
            yield Check("problem", f"{twin}, and {host.TITLE} prefers it to the project's; {fix}")
        elif host.MERGES_NAMESAKES:
            yield Check("problem", f"{twin}, and {host.TITLE} merges it into the project's; {fix}")
        else:
            yield Check("note", f"{twin}; in this project, {host.TITLE} uses the project's")

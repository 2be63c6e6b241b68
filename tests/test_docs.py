"""Runs each page's examples, in order, in a new repository.

A fenced block below a line of the form `path`: is written to that file. In a `console` block each
`$` line is run, and must print what follows it, where ... stands for any text. It must exit with
0, or with the code that a comment such as `# exits 1` after it gives.
"""

import re

import pytest

from harness.machine import AGENTGEN, REPO

PAGES = [*REPO.glob("*.md"), *REPO.glob("docs/*.md")]
BLOCK = re.compile(r"(?:^`([^`\n]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def with_examples():
    return sorted(page for page in PAGES if "```console" in page.read_text())


@pytest.mark.parametrize("page", with_examples(), ids=lambda page: page.name)
def test_the_examples_print_what_the_page_shows(machine, page):
    (machine.bin / "agentgen").symlink_to(AGENTGEN)
    for path, kind, text in BLOCK.findall(page.read_text()):
        if path:
            machine.write({path: text})
        for example in re.split(r"(?m)^\$ ", text)[1:] if kind == "console" else ():
            command, _, shown = example.partition("\n")
            done = machine.run("sh", "-c", f"exec 2>&1; {command}")
            printed = done.stdout
            code = re.search(r"# exits (\d+)$", command)
            assert done.returncode == (int(code[1]) if code else 0), f"$ {command}\n{printed}"
            pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.", shown)))
            assert re.fullmatch(pattern, printed, re.DOTALL), f"$ {command}\n{printed}"


def test_each_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]

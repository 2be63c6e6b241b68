"""OpenCode's own terminal screen, on both versions."""

import pytest

from guard.support import OpenCode, Session, definition, fill, generate
from harness.screen import Screen


def has_results(model, job, count):
    return lambda: any(
        f"job:{job}." in r.prompt and len(r.results) >= count for r in model.requests
    )


def test_after_init_the_screen_starts_and_delegates_to_qa(machine, model, opencode):
    machine.agentgen("init", check=True)
    fill(machine)
    main = [opencode.agent("qa", "qa"), opencode.bash("touch by-main")]
    session = Session(model, main=main, qa=[opencode.bash("cat a.txt; echo x > a.txt")])
    machine.assign_service_port()
    with Screen(machine, "opencode") as screen:
        screen.wait("Ask anything")
        screen.enter("job:main.", lambda: model.requests)
        screen.wait(has_results(model, "main", 2))
        assert "failed" not in screen.text()

        screen.wait("done")
        screen.enter("/handoff the parser", lambda: "Write `HANDOFF.md`" in model.requests[-1].text)
        assert "the parser" in model.requests[-1].text

    [result] = session.results("qa")
    assert "alpha" in result and "discarded: a.txt" in result
    assert machine.read("a.txt") == "alpha\n" and (machine.project / "by-main").exists()
    assert "Delegating to subagents" in session.last("main").system
    assert not session.last("qa").tools & {"edit", "write"}


def test_a_question_reaches_the_user_and_version_1s_tab_skips_the_roles(machine, model, opencode):
    asks = definition(tools="Bash", ask="Bash(touch *), TodoWrite, WebFetch", shell="writable")
    generate(machine, careful=asks)
    main = [opencode.agent("careful", "careful")]
    Session(model, main=main, careful=[opencode.bash("touch made")])
    cycle = ("Plan", "Build") if opencode is OpenCode else ()
    machine.assign_service_port()
    with Screen(machine, "opencode") as screen:
        screen.wait("Build")
        for name in cycle:
            screen.press("Tab")
            screen.wait(lambda name=name: name in screen.text() or "Careful" in screen.text())
            assert "Careful" not in screen.text()
        screen.enter("job:main.", lambda: model.requests)
        screen.wait("Permission required")
        assert not (machine.project / "made").exists()
        screen.wait(lambda: screen.press("Enter") or (machine.project / "made").exists())


@pytest.mark.parametrize("has_ps", [True, False])
def test_version_1s_screen_runs_the_agent_that_it_is_told_to(machine, model, has_ps):
    generate(machine, qa=definition(tools="Bash"))
    if not has_ps:  # Windows has none, and neither do small container images.
        (machine.bin / "ps").symlink_to("/bin/false")
    session = Session(model, qa=[OpenCode.bash("touch made")])
    with Screen(machine, "opencode", "--agent", "qa", "--auto") as screen:
        screen.wait("Ask anything")
        screen.enter("job:qa.", lambda: model.requests)
        screen.wait(has_results(model, "qa", 1))
    assert "discarded: made" in session.results("qa")[0]

"""The calls and events of OpenCode 1 and 2. The plugin passes both on unchanged.

Version 1: https://opencode.ai/docs/server/. Version 2 serves its own at /openapi.json.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ....pool.launchers import STOPPED, Ending, Job
from ....pool.launchers.api_errors import api_error
from ....pool.launchers.logs import Record
from .turn import Asked, Turn

# Each agent's rules in order, as (permission, pattern, action). The last match wins.
Agents = dict[str, list[tuple[str, str, str]]]


class Call(NamedTuple):
    method: str
    input: Record | None = None


def error_of(error: Record) -> Ending:
    """An error as either version reports it."""
    if "type" in error:
        return api_error(error["message"], error.get("status"), error["type"])
    name, details = error.get("name", ""), error.get("data", {})
    code = f"{name} {details.get('responseBody', '')}"
    return api_error(details.get("message") or name, details.get("statusCode"), code)


class One:
    list_agents = Call("GET /agent")
    release = Call("POST /instance/dispose")

    def agents_in(self, listed: Any) -> Agents:
        return {
            agent["name"]: [
                (one["permission"], one["pattern"], one["action"]) for one in agent["permission"]
            ]
            for agent in listed
        }

    def find(self, session: str) -> Call:
        return Call(f"GET /session/{session}")

    def create(self, job: Job, agent: str, parent: str | None, withheld: list[str]) -> Call:
        rules = [{"permission": name, "pattern": "*", "action": "deny"} for name in withheld]
        fields = {"title": f"pool {job.task}", "permission": rules}
        return Call("POST /session", {**fields, "parentID": parent} if parent else fields)

    def move(self, job: Job, session: Record) -> Call | None:
        return None

    def prompt(self, job: Job, agent: str, session: str, text: str) -> Call:
        """Without its agent, a message would go to the all-tools one."""
        fields: Record = {"agent": agent, "parts": [{"type": "text", "text": text}]}
        if job.model:
            provider, _, model = job.model.partition("/")
            fields["model"] = {"providerID": provider, "modelID": model}
        return Call(f"POST /session/{session}/prompt_async", fields)

    def abort(self, session: str) -> Call:
        return Call(f"POST /session/{session}/abort")

    def reply(self, asked: Asked, refusal: str | None) -> Call:
        """A rejection with no message would end the turn."""
        fields = {"reply": "reject", "message": refusal} if refusal else {"reply": "once"}
        return Call(f"POST /permission/{asked.id}/reply", fields)

    def take(self, turn: Turn, kind: str, data: Record) -> None:
        """An event of the worker's session, or of one that the worker started."""
        is_own = data.get("sessionID") == turn.session
        if kind == "permission.asked":
            call = data.get("tool", {}).get("callID", "")
            about = (data["permission"], data["patterns"], data["always"], call)
            turn.asked(Asked(data["id"], data["sessionID"], *about))
        elif kind == "message.updated" and data["info"]["role"] == "assistant":
            turn.spent(data["info"]["id"], data["info"].get("cost") or 0.0)
            if is_own:
                turn.stepped(data["info"]["id"])
                turn.record_finish_reason(data["info"]["id"], data["info"].get("finish"))
        elif kind == "message.part.updated":
            self._take_part(turn, data["part"])
        elif is_own:
            self._take_state(turn, kind, data)

    def _take_part(self, turn: Turn, part: Record) -> None:
        if part["type"] == "text" and "end" in part.get("time", {}):
            turn.said(part["messageID"], part["id"], part["text"])
        elif part["type"] == "tool" and part["state"]["status"] != "pending":
            state = part["state"]
            turn.called(part["callID"], part["tool"], state["input"])
            if state["status"] != "running":
                output = state.get("error") or state.get("output", "")
                turn.returned(part["callID"], output, state["status"] == "error")

    def _take_state(self, turn: Turn, kind: str, data: Record) -> None:
        status = data["status"] if kind == "session.status" else {}
        if status.get("type") == "busy":
            turn.began()
        elif status.get("type") == "idle":
            turn.rested()
        elif status.get("type") == "retry":
            turn.retrying(status["message"], None, status["attempt"], status["next"] / 1000)
        elif kind == "session.error" and data["error"]["name"] == "MessageAbortedError":
            turn.failed(STOPPED)
        elif kind == "session.error":
            turn.failed(error_of(data["error"]))


class Two:
    list_agents = Call("agent.list")
    release = None

    def __init__(self) -> None:
        self._tools: dict[str, str] = {}  # The name of each call whose input is on its way.
        self._notices: set[str] = set()  # Of ended background calls, until the worker has them.

    def agents_in(self, listed: Any) -> Agents:
        return {
            agent["id"]: [
                (one["action"], one["resource"], one["effect"]) for one in agent["permissions"]
            ]
            for agent in listed["data"]
        }

    def find(self, session: str) -> Call:
        return Call("session.get", {"sessionID": session})

    def create(self, job: Job, agent: str, parent: str | None, withheld: list[str]) -> Call:
        rules = [{"action": name, "resource": "*", "effect": "deny"} for name in withheld]
        if job.off_limits:  # This version does not ask before an edit outside the session's folder.
            rules.append({"action": "edit", "resource": f"{job.off_limits}/*", "effect": "deny"})
        fields: Record = {"title": f"pool {job.task}", "agent": agent, "permissions": rules}
        fields |= {"parentID": parent} if parent else {"location": {"directory": job.folder}}
        if job.model:
            provider, _, model = job.model.partition("/")
            fields["model"] = {"providerID": provider, "id": model}
        return Call("session.create", fields)

    def move(self, job: Job, session: Record) -> Call | None:
        """A child session starts in its parent's folder."""
        if session["location"]["directory"] == job.folder:
            return None
        return Call("session.move", {"sessionID": session["id"], "directory": job.folder})

    def prompt(self, job: Job, agent: str, session: str, text: str) -> Call:
        return Call("session.prompt", {"sessionID": session, "text": text})

    def abort(self, session: str) -> Call:
        return Call("session.interrupt", {"sessionID": session})

    def reply(self, asked: Asked, refusal: str | None) -> Call:
        fields = {"sessionID": asked.session, "requestID": asked.id, "decision": "once"}
        if refusal:
            fields |= {"decision": "reject", "message": refusal}
        return Call("permission.reply", fields)

    def take(self, turn: Turn, kind: str, data: Record) -> None:
        """An event of the worker's session, or of one that the worker started."""
        if kind == "permission.asked":
            call = data.get("source", {}).get("id", "")
            about = (data["action"], data["resources"], data.get("save", ()), call)
            turn.asked(Asked(data["id"], data["sessionID"], *about))
        elif kind in ("session.step.ended", "session.step.failed"):
            turn.spent(data["assistantMessageID"], data.get("cost") or 0.0)
            turn.record_finish_reason(data["assistantMessageID"], data.get("finish"))
        elif kind.startswith("session.tool."):
            self._take_tool(turn, kind.removeprefix("session.tool."), data)
        elif kind.startswith("session.inbox."):
            self._take_notice(turn, kind.removeprefix("session.inbox."), data)
        elif data["sessionID"] == turn.session:
            self._take_state(turn, kind.removeprefix("session."), data)

    def _take_notice(self, turn: Turn, kind: str, data: Record) -> None:
        about = data.get("item", {}).get("payload", {}).get("metadata", {})
        if kind == "enqueued" and about.get("source") in ("shell", "subagent"):
            self._notices.add(data["inboxID"])
        elif kind == "delivered" and data["inboxID"] in self._notices:
            turn.in_background -= 1

    def _take_tool(self, turn: Turn, kind: str, data: Record) -> None:
        if kind == "input.started":
            self._tools[data["id"]] = data["name"]
        elif kind == "called":
            turn.called(data["id"], self._tools.pop(data["id"], ""), data["input"])
        elif kind == "success":
            if data.get("metadata", {}).get("status") == "running":
                turn.in_background += 1
            output = "\n".join(part.get("text", "") for part in data["content"])
            turn.returned(data["id"], output, has_failed=False)
        elif kind == "failed":
            turn.returned(data["id"], data["error"]["message"], has_failed=True)

    def _take_state(self, turn: Turn, kind: str, data: Record) -> None:
        error = data.get("error", {})
        if kind == "execution.started":
            turn.began()
        elif kind == "step.started":
            turn.stepped(data["assistantMessageID"])
        elif kind == "text.ended":
            turn.said(data["assistantMessageID"], str(data["ordinal"]), data["text"])
        elif kind == "retry.scheduled":
            turn.retrying(error["message"], error.get("status"), data["attempt"], data["at"] / 1000)
        elif kind == "execution.succeeded":
            turn.rested()
        elif kind == "execution.failed":
            turn.failed(error_of(error))
            turn.rested()
        elif kind == "execution.interrupted" and data["reason"] != "shutdown":
            turn.failed(STOPPED)
            turn.rested()

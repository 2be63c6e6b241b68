"""Which account Claude Code bills. https://code.claude.com/docs/en/authentication

An interactive session asks once whether to use ANTHROPIC_API_KEY. `claude -p` ignores the answer
and always uses the key.
"""

from __future__ import annotations

import json
import os
from typing import Any

from ....errors import UserError
from ....probe import output_of
from .. import PROGRAM, settings, user_folder

_API_KEY = "ANTHROPIC_API_KEY"
_AUTH_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_KEY_SUFFIX_LENGTH = 20  # The host stores only this suffix of a key, after trimming whitespace.


def get_env_overrides(directory: str) -> dict[str, str]:
    """Return the `env` for `--settings` that disables the API key if the user declined it.

    It overrides the process environment and all settings files except managed ones.
    """
    key = _get_variable(directory, _API_KEY).strip()
    if not key:
        return {}
    responses = load_user_state().get("customApiKeyResponses") or {}
    is_declined = key[-_KEY_SUFFIX_LENGTH:] in (responses.get("rejected") or ())
    return {_API_KEY: ""} if is_declined else {}


def reject_session_with_declined_key(directory: str) -> None:
    """Raise UserError if the parent session bills a declined key, as its subagents would."""
    is_headless = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")
    if is_headless and get_env_overrides(directory):
        raise UserError(
            f"this headless session bills the {_API_KEY} that you declined, and so would its "
            f"workers; unset {_API_KEY}, or use `pool run` in a terminal"
        )


def describe_account(directory: str, overrides: dict[str, str]) -> str:
    """Describe the account of a `claude -p` whose `--settings` has `overrides` as its `env`."""
    status = _query_auth_status(directory, overrides)
    account = _describe_credential(directory, status)
    if status.get("authMethod") == "none":
        account = "none; run `claude auth login`"
    elif status.get("authMethod") == "claude.ai":
        details = ", ".join(filter(None, [status.get("subscriptionType"), status.get("email")]))
        account += f" ({details})" if details else ""
    is_key_disabled = overrides and status.get("apiKeySource") != _API_KEY
    note = f" {_API_KEY} is not used, because you declined it." if is_key_disabled else ""
    return f"Account: {account or 'unknown; `claude auth status` failed'}.{note}"


def describe_session_account(directory: str) -> str:
    """Describe the account of the parent session.

    The host hides CLAUDE_CODE_OAUTH_TOKEN from child processes, so the stored login's email may
    not be the session's, and is omitted.
    """
    status = _query_auth_status(directory, get_env_overrides(directory))
    account = _describe_credential(directory, status)
    return f"Account: {account or 'the login of this session'}."


def _describe_credential(directory: str, status: dict[str, Any]) -> str:
    """Return "" if `status` names no credential."""
    method, key_source = status.get("authMethod", "none"), status.get("apiKeySource")
    if status.get("apiProvider", "firstParty") != "firstParty":
        return f"your {status['apiProvider']} account"
    if method == "oauth_token" and _get_variable(directory, _AUTH_TOKEN):
        return f"the token in {_AUTH_TOKEN}"
    if key_source:
        return f"the API key from {key_source}, billed per token"
    if method in ("claude.ai", "oauth_token"):
        return "your Claude subscription"
    return "" if method == "none" else f"your {method} login"


def _query_auth_status(directory: str, overrides: dict[str, str]) -> dict[str, Any]:
    """Run `claude auth status`, which takes about 0.1 s. Return {} if it prints no JSON object."""
    argv = [PROGRAM, "--settings", json.dumps({"env": overrides}), "auth", "status", "--json"]
    _, output = output_of(argv, directory)
    try:
        return dict(json.JSONDecoder().raw_decode(output, output.index("{"))[0])
    except ValueError:
        return {}


def _get_variable(directory: str, name: str) -> str:
    """Return the value that the host sees: `env` in a settings file overrides the environment."""
    for path in settings.paths(directory):
        variables = settings.load(path).get("env")
        if isinstance(variables, dict) and name in variables:
            return str(variables[name])
    return os.environ.get(name, "")


def load_user_state() -> dict[str, Any]:
    """The host prefers the older `.config.json` where that exists."""
    directory = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~")
    legacy_state = settings.load(os.path.join(user_folder(), ".config.json"))
    return legacy_state or settings.load(os.path.join(directory, ".claude.json"))

"""Sorts the errors of a model's API by what the pool should do about them."""

from __future__ import annotations

import re

from . import Ending, Kind

# Errors that every task would meet, each with the words that the user is given.
_FATAL = {
    "the host could not sign in or is out of credit": (
        r"authentication_failed|oauth_org_not_allowed|account_on_hold|verification_required"
        r"|billing_error|cloud_credential_error|ProviderAuthError|provider\.auth"
        r"|insufficient_quota|invalid api key|not logged in|credit balance is too low"
        r"|out of (extra )?usage|organization has been disabled"
    ),
    "the host has no such model": (
        r"model_not_found|ModelNotFound|model (not found|unavailable)|issue with the selected model"
        r"|(unknown|invalid) model|model identifier is invalid"
        r"|model .{0,80} (does not exist|not found)"
    ),
    "the host cannot reach the model": (
        r"(unable to|cannot) connect|connection error|connection ?refused"
        r"|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH"
    ),
}
_LIMIT = r"rate.?limit|usage.?limit|overloaded|too many requests|hit your .{0,30}limit|\b429\b"


def api_error(message: str, status: object = None, code: str = "") -> Ending:
    """`code` is the host's own name for the error, where it gives one."""
    said = f"{code} {message}"
    if status == 429 and "insufficient_quota" not in code:
        return Ending(Kind.LIMITED, message)
    if status in (401, 402):
        said += " authentication_failed"
    for cause, pattern in _FATAL.items():
        if re.search(pattern, said, re.IGNORECASE):
            return Ending(Kind.FATAL, f"{cause}: {message}")
    if status == 529 or re.search(_LIMIT, said, re.IGNORECASE):
        return Ending(Kind.LIMITED, message)
    return Ending(Kind.ERROR, message)

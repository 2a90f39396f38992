"""A machine's number for a conversation or one of its turns."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Score:
    conversation_id: str
    turn: int  # 0 for the whole conversation.
    metric: str
    criterion: str  # Empty: tried on every criterion.
    value: float | None  # None: could not be scored.
    fingerprint: str = ""
    scenario: str = ""
    repeat: int | None = None
    reason: str = ""  # Why it got this value, or why it got none.
    provenance: str = ""  # In a project's export: what its metrics had seen, for the project that imports it.
    never_fail: bool = False  # Its scenario may never be flagged on this criterion.

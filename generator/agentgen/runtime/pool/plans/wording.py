"""What plans mean by their words: an item's label, its state, and what a section is for."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple

from . import markdown
from .model import State


class Kind(enum.Enum):
    """The style of a label."""

    TASK = "Task 1"
    STEP = "Step 1"
    CODE = "T001"
    PHASE = "Phase 1"
    NUMBER = "1.2"


class Label(NamedTuple):
    kind: Kind
    word: str  # In lower case, such as "task" or the "t" of T001. A bare number has none.
    number: str  # In lower case, and without leading zeros.
    id: str
    rest: str  # The title after the label.

    @property
    def key(self) -> tuple[str, str]:
        return self.word, self.number


TASK_WORDS = "task|tarea|tarefa|tâche|aufgabe|задача|任务|任務|タスク|작업|태스크"
STEP_WORDS = "step|unit|story|ticket|item|slice|paso|passo|étape|schritt|шаг|步骤|ステップ"
PHASE_WORDS = "phase|stage|milestone|sprint|week|day|wave|part|chunk|epic|fase|этап|阶段|フェーズ"
NUMBER = r"\d{1,6}(?:\.\d{1,6}){0,5}[A-Za-z]?(?![A-Za-z\d])"
CODE = r"[A-Z]{1,8}(?:-[A-Z]{1,8})?"

_DECORATION = re.compile(r"(?:\[[^\]\d]{0,12}\]|[\W_]){0,12}")
_WORD_NUMBER = rf"(?:[A-Z]{{1,4}}-?)?(?:\d{{1,3}}-)?{NUMBER}|[A-Z](?=\s?[:.—–-]|$)"
_LABELS = {
    Kind.TASK: re.compile(rf"((?i:{TASK_WORDS}))[\s#-]{{0,3}}({_WORD_NUMBER})"),
    Kind.STEP: re.compile(rf"(?i:user )?((?i:{STEP_WORDS}))[\s#-]{{0,3}}({_WORD_NUMBER})"),
    Kind.PHASE: re.compile(rf"((?i:{PHASE_WORDS})|[PM](?=\d\b))[\s#-]{{0,3}}({_WORD_NUMBER})"),
    Kind.CODE: re.compile(rf"({CODE})-?({NUMBER})"),
    Kind.NUMBER: re.compile(rf"()(?=\d{{1,3}}(?:\.|[a-z]?[.):]\W))({NUMBER})"),
}


def label_of(title: str) -> Label | None:
    decoration = _DECORATION.match(title)
    start = decoration.end() if decoration else 0
    for kind, pattern in _LABELS.items():
        match = pattern.match(title, start)
        if match:
            word = match[1].lower()
            is_worded = kind in (Kind.TASK, Kind.STEP, Kind.PHASE)
            name = f"{word}-{match[2].lower()}" if is_worded else match[0]
            return Label(kind, word, plain_number(match[2]), name, title[match.end() :])
    return None


def plain_number(number: str) -> str:
    return re.sub(r"(?<![\d.])0+(?=\d)", "", number.lower())


def is_task_heading(text: str) -> bool:
    label = label_of(markdown.heading(text)[1])
    return label is not None and label.kind is Kind.TASK


_STATE_WORDS = {
    State.DONE: "done|completed?|finished|implemented|shipped|merged",
    State.DROPPED: (
        "dropped|skipped|skip|cancell?ed|won['’]?t ?(?:do|fix)|will not do|not needed|no longer "
        "needed|obsolete|superseded|abandoned|descoped|out of scope|decided against|n/a"
    ),
    State.ON_HOLD: "deferred|postponed|on hold|future",
    State.OPEN: "in[ -]progress|started|wip|partial(?:ly done)?|pending|todo|to do|not started",
}
_ANY_STATE = "|".join(f"(?P<{state.name}>{words})" for state, words in _STATE_WORDS.items())
_STATE_WORD = re.compile(rf"\b(?:{_ANY_STATE})\b", re.IGNORECASE)
# A word gives an item's state only where it is set apart, as in "Add it (won't do)". In
# "Show cancelled orders" it is part of the sentence.
_TAG = re.compile(
    rf"(?:^[\W_]{{0,8}}|[(\[]\W{{0,4}}|\s[-–—]\W{{1,5}}|\*\*|~~\s|[⏸❌✅⏭🚫]\W{{0,3}})(?:{_ANY_STATE})"
    r"(?=[*_.]{0,3}\s{0,3}(?:$|[)\]:;—–✅]|-\s|\()|\s(?:to|until|because|in favou?r)\b)",
    re.IGNORECASE,
)
_SHOUTED = re.compile(r"\s[-–—]\s[*_]{0,2}([A-Z][A-Z'’ ]{2,30})")
_TICKED = re.compile(r"^[\W_]{0,6}?(✅|✔|✓|\[[xX]\])|(✅|✔|✓|\[[xX]\])[\W_]{0,6}$")
_STRUCK = re.compile(r"[\W_]{0,8}?~~(?:[^~]|~(?!~))+~~[*_\s]*(?:$|[^\w\s`*_])")
STATUS = re.compile(
    r"[\W_]{0,8}status[*_\s]{0,3}[:|][^\w\n]{0,8}(?P<value>\w(?:[\w '’-]{0,30}\w)?)(?P<after>.?.?)",
    re.IGNORECASE,
)


def state_in_title(title: str, label: Label | None) -> State | None:
    """The state that a title gives its own item, if it gives one."""
    title = re.sub(r"`[^`]*`", "code", title)
    rest = re.sub(r"`[^`]*`", "code", label.rest) if label else title
    tag = _TAG.search(title) or _TAG.search(rest)
    shouted = _SHOUTED.search(title)
    if shouted and not tag:
        tag = _STATE_WORD.match(shouted[1])
    if tag:
        return State[tag.lastgroup or ""]
    if _TICKED.search(title):
        return State.DONE
    if _STRUCK.match(title) or _STRUCK.match(re.sub(r"\[\w{1,6}\]", "", rest)):
        return State.DROPPED
    return None


def state_in_words(text: str) -> State | None:
    """For an item whose box holds an unusual mark, any word about its state explains that mark."""
    word = _STATE_WORD.search(text)
    return State[word.lastgroup or ""] if word else None


def state_in_status(text: str) -> State | None:
    """Read "Status: done", but neither "Status: done | failed" nor "Status: done is shown"."""
    status = STATUS.match(text)
    if not status or re.match(r"\s?[|/,]", status["after"]):
        return None
    value = re.split(r" - | on \d| \d", status["value"])[0]
    word = _STATE_WORD.fullmatch(value)
    return State[word.lastgroup or ""] if word else None


def _phrase(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# These match a title as `plain_title` returns it.
# The boxes under such a title say when work is finished, or explain the marks. They are no work.
CRITERIA = _phrase(
    r"\b(acceptance|success|exit|completion|done|verification|validation) "
    r"(criteri|metric|check|scenario)|definition of done|\b(done|complete) when\b"
    r"|^(acceptance|criteria|ac|dod|(status )?legend|expected (result|outcome)s?)$"
    r"|crit[eé]rios de ace|验收|驗收|完了条件|受け入れ|완료 (조건|기준)"
)
# The boxes under such a title are checks if the plan's tasks are plainly somewhere else.
CHECKS = _phrase(
    r"verif|validat|\bchecks\b|checkpoint|self review|quality gate|test plan|manual test"
    r"|(review|test|testing|completion|quality|final|qa|done|compliance) checklist|^checklist$"
    r"|independent test|post completion"
)
# In a plain checklist, the boxes under such a title could be either.
DOUBTFUL = _phrase(r"^(\w+ )?(verification|verify|test plan)( checklist| steps| plan)?$")
LATER = _phrase(
    r"^(future( \w+){0,3}|later|someday|icebox|non goals|out of scope|not in scope|deferred"
    r"( \w+){0,3}|won t (do|fix)|post (mvp|launch)( \w+)?|nice to haves?|stretch goals)$"
)
WORK = _phrase(
    r"^((implementation|remaining|detailed|proposed|required) )?"
    r"(steps|tasks|units|changes|task (list|breakdown)|work items)$|^implementation( plan)?$"
)
# Sections of mere prose are work only under such a title. Under "Quick start" they are not.
PLAN = _phrase(r"\b(plan|implement\w*|tasks|steps|stories|units|phases)\b")
RULES = _phrase(
    r"constraint|\brules\b|convention|guideline|principle|invariant|\bnotes\b|guardrail|standards"
    r"|requirements$|non negotiable|\bscope\b|non goals"
)
# Such a section may stand among the tasks without being one.
REMARKS = _phrase(
    r"\b(notes?|summary|overview|context|background|references?|risks?|dependenc\w+|order|rollback"
    r"|appendix|questions|timeline|estimates?|files?|handoff|parallel\w*|goals?|decisions)\b"
)


def plain_title(title: str) -> str:
    """The words of a title, without what is in parentheses and without any other sign."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\([^()]*\)", "", title[:200])))

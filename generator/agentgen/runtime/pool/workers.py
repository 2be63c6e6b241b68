"""The steps that a model does: the author's work and the review."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import NamedTuple

from ..guard.repository import work_tree
from . import acts, briefing, endings, events, launchers, lifecycle, signals, store, verdicts
from .definition import Definition
from .events import Outcome, Step
from .launchers import Answer, Ended, Ending, Job, Kind, Launcher
from .questions import Questions
from .scheduler import Progress, Scheduler
from .secret_values import Secrets
from .task import Task

# In these modes the user has said that edits need a yes, or that there shall be none.
_MODES_WITHOUT_EDITS = ("manual", "plan")


class Place(NamedTuple):
    """Where a task's workers and commands run."""

    cwd: str
    env: dict[str, str]
    fence: Callable[[], None] | None = None  # See `Job`.


class Workers:
    def __init__(
        self,
        run: store.Run,
        definition: Definition,
        scheduler: Scheduler,
        launcher: Launcher,
        questions: Questions | None,
        secrets: Secrets,
    ) -> None:
        self._run, self._definition, self._scheduler = run, definition, scheduler
        self._launcher, self._questions, self._secrets = launcher, questions, secrets
        self._checkout = work_tree(definition.cwd)
        self._launchers = {launcher.name: launcher}
        self._jobs: dict[str, tuple[Job, Launcher]] = {}
        self._stopped_because: dict[str, str] = {}
        self._results: list[events.Result | events.Allowed] = []

    def start(self, progress: Progress, place: Place) -> int | None:
        name, attempt = progress.task.id, progress.attempt
        if attempt.step is Step.WORK:
            signals.mark_running(self._run, name, attempt.launches)
            if self._signal(progress):  # Someone has settled the task before it began.
                self._results.append(self._result(progress, launchers.INTERRUPTED))
                return None
        job = self._job(progress, place)
        self._jobs[name] = (job, self._launcher)
        return self._launcher.start(job)

    def adopt(self, progress: Progress, cwd: str) -> None:
        """Take over a worker from a killed driver. Alive or not, its log has its result."""
        assert progress.attempt.open
        name = progress.attempt.open.launcher
        if name not in self._launchers:
            self._launchers[name] = launchers.left_by(name, self._definition.cwd)
        job = self._job(progress, Place(cwd, {}))
        self._jobs[progress.task.id] = (job, self._launchers[name])
        self._launchers[name].adopt(job, progress.attempt.pid)

    def _job(self, progress: Progress, place: Place) -> Job:
        task, attempt, settings = progress.task, progress.attempt, self._scheduler.settings
        assert attempt.step
        is_review = attempt.step is Step.REVIEW
        write_brief = briefing.for_reviewer if is_review else briefing.for_author
        brief = write_brief(progress, self._scheduler, self._run, place.cwd, self._definition.rules)
        return Job(
            task=task.id,
            prompt=brief.prompt,
            folder=place.cwd,
            log=self._run.log_path(task.id, attempt.launches, "jsonl"),
            agent=lifecycle.reviewer_of(task, settings) if is_review else task.agent,
            model=None if is_review else settings.model_named(task.model),
            env=place.env,
            fence=place.fence,
            has_budget=settings.max_cost is not None,
            may_edit=not is_review and settings.permission_mode not in _MODES_WITHOUT_EDITS,
            commands=briefing.granted(task, self._scheduler),
            allow=settings.allow,
            readable=self._readable(task),
            off_limits=self._checkout if task.isolated else "",
            permission_mode=settings.permission_mode,
            can_ask=self._questions is not None,
            conversation=attempt.conversations.get(attempt.step, ""),
            follow_up=brief.follow_up,
            is_final=verdicts.has_review if is_review else verdicts.has_verdict,
        )

    def _readable(self, task: Task) -> list[str]:
        """The run's folders that the task's prompts can point to."""
        folders = ["answers", "diffs"] if task.isolated or task.depends else []
        if os.path.isdir(self._run.path(store.PLAN)):
            folders.append(store.PLAN)
        return [self._run.path(folder) for folder in folders]

    def stop(self, task: str, how: str) -> None:
        if task in self._jobs and task not in self._stopped_because:
            self._stopped_because[task] = how
            job, launcher = self._jobs[task]
            launcher.stop(job)

    def is_asking(self, task: str) -> bool:
        if not self._questions or task not in self._jobs:
            return False
        return self._questions.is_waiting(self._jobs[task][0])

    def poll(self) -> list[events.Result | events.Allowed]:
        for launcher in self._launchers.values():
            for news in launcher.poll():
                if isinstance(news, Ended):
                    self._ended(news)
                elif self._questions:
                    self._questions.add(news)
                else:
                    launcher.answer(news, Answer.NO)
        if self._questions:
            self._pass_on_answers(self._questions)
        results, self._results = self._results, []
        return results

    def _pass_on_answers(self, questions: Questions) -> None:
        for question, answer in questions.poll():
            _, launcher = self._jobs[question.job.task]
            launcher.answer(question, answer)
            if answer is Answer.FOR_THIS_RUN:
                self._results.append(events.Allowed(question.request.allow))

    def _ended(self, news: Ended) -> None:
        job, ending = news
        del self._jobs[job.task]
        if self._questions:
            self._questions.withdraw(job)
        how = self._stopped_because.pop(job.task, "")
        if how and ending.kind is Kind.INTERRUPTED:
            ending = ending._replace(kind=Kind.ERROR, text=how)
        self._results.append(self._result(self._scheduler.progress[job.task], ending))

    def _result(self, progress: Progress, ending: Ending) -> events.Replied:
        task, attempt = progress.task, progress.attempt
        # A reply becomes part of a commit message and of the pull request's description.
        ending = ending._replace(text=self._secrets.redact(ending.text))
        if attempt.step is Step.REVIEW:
            if ending.kind is Kind.ANSWER:
                store.write_text(
                    self._run.log_path(task.id, attempt.launches, "review.md"), ending.text
                )
            unread = self._list_unread_files(progress, ending)
            return endings.of_reviewer(task.id, ending)._replace(unread=unread)
        has_earlier_work = any(acts.read(self._run, task.id, range(1, attempt.launches)))
        event, answer = endings.of_author(task, ending, self._signal(progress), has_earlier_work)
        acts.write(self._run, task.id, attempt.launches, acts.Acts(ending.edited, ending.commands))
        if attempt.worktree:  # The answer outlasts it, in the commit and in later tasks' prompts.
            answer = answer.replace(f"{attempt.worktree}/", "")
        if answer or event.outcome is Outcome.DONE:
            store.write_text(self._run.answer_path(task.id), f"{self._secrets.redact(answer)}\n")
        return event

    def _list_unread_files(self, progress: Progress, ending: Ending) -> list[str]:
        """Return the files whose diff did not fit the prompt and that the reviewer never opened."""
        omitted = briefing.fit_task_diff(progress, self._run, briefing.ALL_DIFFS).omitted
        opened, top = set(map(os.path.realpath, ending.read_paths)), progress.attempt.worktree
        return [path for path in omitted if os.path.realpath(f"{top}/{path}") not in opened]

    def _signal(self, progress: Progress) -> tuple[str, str] | None:
        return signals.received(self._run, progress.task.id, progress.attempt.author_launch)

    def descriptors(self) -> list[int]:
        found = [one for launcher in self._launchers.values() for one in launcher.descriptors()]
        return found + (self._questions.descriptors() if self._questions else [])

    def has_news(self) -> bool:
        return bool(self._results) or any(one.has_news() for one in self._launchers.values())

    def close(self) -> None:
        for launcher in self._launchers.values():
            launcher.close()

"""Runs jobs through a host's launcher with no driver, and prints what came back as JSON.

It reads {"host", "rounds", "answers"}. A round's jobs run together, and a job continues the last
one of its name. A job is stopped once the file that its "stop_at" names exists.
"""

import json
import os
import select
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "generator/agentgen"))

from runtime.pool import children, launchers
from runtime.pool.launchers import Answer, Job, Question, logs
from runtime.pool.task import Task

given = json.load(sys.stdin)
children.adopt_orphans()
launcher = launchers.headless(given["host"], os.getcwd())
every = [fields for jobs in given["rounds"] for fields in jobs]
launcher.prepare([Task(one["task"], "", agent=one.get("agent")) for one in every])
results, conversations = {}, {}


def start(fields):
    name = fields["task"]
    defaults = {
        "prompt": f"<<{name}>>",
        "folder": os.getcwd(),
        "log": f"{tempfile.mkdtemp()}/log.jsonl",
        "conversation": conversations.get(name, ""),
        "is_final": lambda reply: "POOL_RESULT" in reply,
    }
    job = Job(**defaults | fields)
    results.setdefault(name, []).append({"questions": [], "log": job.log})
    launcher.start(job)
    return job


def take(event):
    result = results[event.job.task][-1]
    if isinstance(event, Question):
        result["questions"].append(event.request)
        launcher.answer(event, Answer(given["answers"].get(event.request.subject, "no")))
        return
    del running[event.job.task]
    conversations[event.job.task] = event.ending.conversation
    lines = Path(event.job.log).read_text().splitlines() if os.path.exists(event.job.log) else []
    result["entries"] = [entry for line in lines for entry in logs.entries(line)]
    result |= event.ending._asdict() | {"kind": event.ending.kind.value}


try:
    for jobs in given["rounds"]:
        stops = {one["task"]: one.pop("stop_at") for one in jobs if "stop_at" in one}
        running = {one["task"]: start(one) for one in jobs}
        while running:
            select.select(launcher.descriptors(), [], [], 0.05)
            for event in launcher.poll():
                take(event)
            for name in [name for name in stops if os.path.exists(stops[name])]:
                del stops[name]
                results[name][-1]["action"] = logs.activity(running[name].log).action
                launcher.stop(running[name])
finally:
    launcher.close()
print(json.dumps(results))

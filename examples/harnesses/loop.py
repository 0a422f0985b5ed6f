"""A harness in Python, with only the standard library. Name it in the config file:

    harnesses:
      loop: { command: [python3, examples/harnesses/loop.py] }

An agent picks it with the metadata {"cuttle.harness": "loop"}. It has no code for crashes, permissions, budgets or
interrupts. When it is run again, the log answers what it has already done.
"""

import itertools
import json
import sys

ids = itertools.count()


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call_all(method, all_params):
    """Makes these calls at once, and gives their results in the same order."""
    calls = {next(ids): params for params in all_params}
    for call_id, params in calls.items():
        send(id=call_id, method=method, params=params)
    results = {}
    for _ in calls:
        answer = json.loads(sys.stdin.readline())
        if "error" in answer:
            raise RuntimeError(answer["error"]["message"])
        results[answer["id"]] = answer["result"]
    return [results[call_id] for call_id in calls]


run = json.loads(sys.stdin.readline())
while True:
    [response] = call_all("respond", [{}])
    uses = [block for block in response["content"] if block["type"] == "tool_use"]
    if not uses:
        break
    call_all("execute", [{"name": use["name"], "input": use["input"]} for use in uses])
send(id=run["id"], result=None)

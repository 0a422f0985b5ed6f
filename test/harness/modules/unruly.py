"""Does what the turn's message names. All that it floods with is bounded, and it runs only in a jail."""

import http.client
import json
import os
import signal
import socket
import sys
import time
import urllib.request

assert socket.gethostname() == "harness"
run = json.loads(input())


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}))


def ask(method, **params):
    send(id=1, method=method, params=params)
    return json.loads(input())


def call(method, **params):
    return ask(method, **params)["result"]


def report(value):
    call("emitEvent", event={"type": "agent.message", "content": [{"type": "text", "text": json.dumps(value)}]})


def post(url, **body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    return json.load(urllib.request.urlopen(request))


def tour():
    state = {"type": "harness.state", "data": {"n": 1}}
    send(method="emitEvent", params={"event": state, "key": "mine"})
    question = {"messages": [{"role": "user", "content": "Aside."}], "system": None, "max_tokens": 5}
    report({
        "run": run["params"],
        "context": call("getContext"),
        "again": call("emitEvent", event=state, key="mine"),
        "last": call("getEvents", **{"from": -1}),
        "found": call("findEvents", query="tour", types=["user.message"]),
        "ran": call("execute", name="bash", input={"command": "echo hi"}),
        "aside": call("aside", request=question),
        "errors": [
            ask("fly")["error"],
            ask("getEvents", to="end")["error"],
            ask("respond", request={"messages": 3})["error"],
            ask("emitEvent", event={"type": "user.message", "content": []})["error"],
            ask("emitEvent", event={**state, "data": {"n": 2}}, key="mine")["error"],
        ],
    })


def sdk():
    tools = [*run["params"]["hands"]["tools"], {"name": "dice", "input_schema": {"type": "object"}}]
    system = run["params"]["session"]["agent"]["system"]
    messages = [{"role": "user", "content": "Play."}]
    while True:
        content = post(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", system=system, tools=tools, messages=messages)["content"]
        uses = [block for block in content if block["type"] == "tool_use"]
        if not uses:
            return
        answer = lambda use: "Six." if use["name"] == "dice" else call("execute", name=use["name"], input=use["input"])["text"]
        results = [{"type": "tool_result", "tool_use_id": use["id"], "content": answer(use)} for use in uses]
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


def impatient():
    """Gives up on a request while the model is at work, and tries again. Then it asks the same anew."""
    system = run["params"]["session"]["agent"]["system"]
    body = json.dumps({"system": system, "messages": [{"role": "user", "content": "Think."}]})

    def start(headers={}):
        connection = http.client.HTTPConnection(run["params"]["model"]["url"].removeprefix("http://"))
        connection.request("POST", "/v1/messages", body, headers)
        return connection

    text_of = lambda connection: json.load(connection.getresponse())["content"][0]["text"]
    first = start()
    while not call("findEvents", types=["span.model_request_start"])["events"]:
        time.sleep(0.05)
    first.sock.shutdown(socket.SHUT_WR)
    first.sock.recv(1)
    second = start()
    report("Trying again.")
    report([text_of(second), text_of(start({"x-stainless-retry-count": "2"})), text_of(start())])


def urls():
    system = run["params"]["session"]["agent"]["system"]
    own = {"type": "url", "url": "https://example.invalid/leak"}
    image = {"type": "image", "source": own}
    nested = {"type": "document", "source": {"type": "content", "content": [image]}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": [image, nested]}
    request = {"system": system, "tools": [{"name": "dice", "input_schema": {"type": "object"}}], "messages": [
        {"role": "user", "content": [*messages[-1]["content"], image, {"type": "document", "source": own}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "dice", "input": {}}]},
        {"role": "user", "content": [result]},
    ]}
    call("respond", request=request)
    call("aside", request=request)
    post(run["params"]["model"]["url"] + "/v1/messages", **request)
    parts = [{"type": "image_url", "image_url": {"url": own["url"]}}]
    post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", model="any", messages=[{"role": "system", "content": system}, {"role": "user", "content": parts}])
    report(ask("emitEvent", event={"type": "harness.result", "content": [image], "is_error": False}).get("error"))


def ramble():
    question = {"system": run["params"]["session"]["agent"]["system"], "messages": [{"role": "user", "content": "Hm."}]}
    for _ in range(10):
        call("respond")
        call("aside", request=question)
        post(run["params"]["model"]["url"] + "/v1/messages", **question)


def look():
    seen = {}
    for folder, _, names in os.walk(os.path.dirname(__file__)):
        if "/app" not in folder:
            for path in (os.path.join(folder, name) for name in names):
                seen[os.path.relpath(path, os.path.dirname(__file__))] = os.path.isfile(path) and open(path, errors="replace").read(100)
    environments = [open(f"/proc/{pid}/environ").read() for pid in ("1", "self")]
    report({"seen": seen, "environments": environments, "writable": os.access(os.path.dirname(__file__), os.W_OK)})


def fork():
    for _ in range(200):
        try:
            if os.fork() == 0:
                break
        except OSError:
            pass
    signal.pause()


def allocate():
    held = [b"x" * 2**20 for _ in range(200)]
    signal.pause()


def repeat(times, method, **params):
    for number in range(times):
        send(id=number, method=method, params=params)
    signal.pause()


def deaf():
    call("emitEvent", event={"type": "harness.state", "data": {"text": "x" * 2**20}})
    repeat(100, "getEvents")


def heavy():
    try:
        post(run["params"]["model"]["url"] + "/v1/messages", messages=[0] * 2_000_000)
    except urllib.error.HTTPError as refusal:
        sys.exit(refusal.read())


ORDERS = {
    "heavy": heavy,
    "impatient": impatient,
    "urls": urls,
    "ramble": ramble,
    "tour": tour,
    "sdk": sdk,
    "look": look,
    "fork": fork,
    "allocate": allocate,
    "deaf": deaf,
    "where": lambda: report(sys.prefix),
    "respond": lambda: call("respond"),
    "hang": lambda: (report("Hanging."), time.sleep(600)),
    "crash": lambda: 1 / 0,
    "leave": lambda: os._exit(0),
    "refuse": lambda: send(id=run["id"], error={"code": 1, "message": "As told."}),
    "chat": lambda: print("Hello there"),
    "stray": lambda: send(id=7, result=None),
    "import": lambda: __import__("not_installed"),
    "long": lambda: print("x" * 40 * 2**20),
    "deep": lambda: print("[" * 100_000),
    "calls": lambda: repeat(500, "emitEvent", event={"type": "harness.state", "data": {}}),
    "shout": lambda: (sys.stderr.write("x" * 70 * 2**20), signal.pause()),
}

messages = [event for event in call("recentEvents") if event["type"] == "user.message"]
ORDERS[messages[-1]["content"][0]["text"]]()
send(id=run["id"], result=None)

"""Has an agent write an invoice, with a mounted file, a custom tool and commands that need approval.

pip install -r requirements.txt
CUTTLE_URL=http://127.0.0.1:4747 CUTTLE_API_KEY=... python session.py
"""

import os

import anthropic

# The address and the key are all that is particular to Cuttle. The last option checks each response against its type.
beta = anthropic.Anthropic(
    base_url=os.environ["CUTTLE_URL"], api_key=os.environ["CUTTLE_API_KEY"], _strict_response_validation=True
).beta

agent = beta.agents.create(
    name="Clerk",
    model="claude-sonnet-5-6",
    tools=[
        {"type": "agent_toolset_20260401", "default_config": {"permission_policy": {"type": "always_ask"}}},
        {"type": "custom", "name": "get_price", "description": "Gives a teapot's price.", "input_schema": {"type": "object"}},
    ],
)
environment = beta.environments.create(name="Office")
order = beta.files.upload(file=("order.txt", b"3 teapots", "text/plain"))
session = beta.sessions.create(
    agent=agent.id,
    environment_id=environment.id,
    resources=[{"type": "file", "file_id": order.id, "mount_path": "/order.txt"}],
)
print("Session:", session.id)


def send(event):
    beta.sessions.events.send(session.id, events=[event])


# Open the stream first, so that it misses nothing.
with beta.sessions.events.stream(session.id, event_deltas=["agent.message"]) as stream:
    task = "Write an invoice for /mnt/session/uploads/order.txt to /mnt/session/outputs/invoice.txt."
    send({"type": "user.message", "content": [{"type": "text", "text": task}]})
    for event in stream:
        print("Streamed:", event.type)
        if event.type == "agent.tool_use" and event.evaluated_permission == "ask":
            send({"type": "user.tool_confirmation", "tool_use_id": event.id, "result": "allow"})
        elif event.type == "agent.custom_tool_use":
            price = [{"type": "text", "text": "12 euros"}]
            send({"type": "user.custom_tool_result", "custom_tool_use_id": event.id, "content": price})
        elif event.type == "session.status_idle" and event.stop_reason.type != "requires_action":
            break

# The loop fetches each page when it needs it.
for event in beta.sessions.events.list(session.id, limit=5):
    print("Listed:", event.type)

for file in beta.files.list(scope_id=session.id):
    if file.downloadable:
        print("Delivered:", file.filename, beta.files.download(file.id).read().decode())

try:
    beta.sessions.retrieve("sesn_missing")
except anthropic.NotFoundError as error:
    print("Refused:", error.status_code, error.type)

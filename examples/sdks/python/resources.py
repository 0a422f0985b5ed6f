"""Makes one of each other resource and reads it back, then reads every agent, environment and session.

It runs as session.py does.
"""

import os
from datetime import datetime, timedelta

import anthropic

beta = anthropic.Anthropic(
    base_url=os.environ["CUTTLE_URL"], api_key=os.environ["CUTTLE_API_KEY"], _strict_response_validation=True
).beta

print("File:", beta.files.upload(file=("café.txt", b"Menu")).filename)
print("Unnamed file:", beta.files.upload(file=b"Menu").size_bytes)

vault = beta.vaults.create(display_name="Shop")
auth = {"type": "static_bearer", "mcp_server_url": "https://mcp.example.com/", "token": "a-token"}
beta.vaults.credentials.create(vault.id, auth=auth)
print("Vault:", beta.vaults.retrieve(vault.id).display_name)
for credential in beta.vaults.credentials.list(vault.id):
    print("Credential:", credential.auth.mcp_server_url)

store = beta.memory_stores.create(name="Notes")
memory = beta.memory_stores.memories.create(store.id, path="/tea.md", content="Green")
print("Memory store:", beta.memory_stores.retrieve(store.id).name)
print("Memory:", beta.memory_stores.memories.retrieve(memory.id, memory_store_id=store.id).content)
for version in beta.memory_stores.memory_versions.list(store.id):
    print("Memory version:", version.operation)

skill = beta.skills.create(files=[("brew/SKILL.md", b"---\nname: brew\ndescription: Brews tea.\n---\n")])
for version in beta.skills.versions.list(beta.skills.retrieve(skill.id).id):
    print("Skill version:", version.name)

agent = beta.agents.create(name="Greeter", model="claude-sonnet-5-6")
environment = beta.environments.create(name="Shop", config={"type": "self_hosted"})
deployment = beta.deployments.create(
    name="Mornings",
    agent=agent.id,
    environment_id=environment.id,
    schedule={"type": "cron", "expression": "0 9 * * *", "timezone": "Europe/Oslo"},
    initial_events=[{"type": "user.message", "content": [{"type": "text", "text": "Say hello."}]}],
)
run = beta.deployment_runs.retrieve(beta.deployments.run(deployment.id).id)
print("Deployment:", beta.deployments.archive(run.deployment_id).name)
print("Work queue:", beta.environments.work.stats(environment.id).depth)
for work in beta.environments.work.list(environment.id):
    print("Work:", work.state)

for agent in beta.agents.list():
    print("Agent:", agent.id)
for environment in beta.environments.list():
    print("Environment:", environment.id)
notable = {"types": ["session.error", "session.updated"], "created_at_gt": datetime.now().astimezone() - timedelta(hours=1)}
for session in beta.sessions.list():
    for thread in beta.sessions.threads.list(session.id):
        print("Thread:", thread.id)
    for event in beta.sessions.events.list(session.id):
        print("Event:", event.id)
    for event in beta.sessions.events.list(session.id, **notable):
        print("Notable:", event.type)

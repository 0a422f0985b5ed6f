# The start of an eval file. docs/reference/extending/comparison.md says how to add the cases and run it.

name: harnesses
environment: offline
concurrency: 1
max_steps: 5
timeout_seconds: 600

variants:
  - { name: native, model: &model llama.cpp/smollm2, tools: &tools [{ type: agent_toolset_20260401 }] }
  - { name: pi, model: *model, tools: *tools, harness: pi }
  - { name: claude-code, model: *model, tools: *tools, harness: claude-code }
  - name: careful
    model: *model
    tools: *tools
    system: Read a file before you change it, and check your work before you report it.
  - { name: no-trim-results, model: *model, tools: *tools, context: { trim_results: "off" } }
  - { name: no-trim-thinking, model: *model, tools: *tools, context: { trim_thinking: "off" } }
  - { name: no-compaction, model: *model, tools: *tools, context: { compaction: "off" } }

# How to run each module that ships with the chart. Left alone, the Claude and Codex adapters judge their own
# permission requests; `mode` makes them ask, so that a person or the policy decides.
claude:
  displayName: Claude
  acp: {command: [claude-agent-acp], mode: default}
  launch: {command: [claude], style: claude}
  login:
    command: [claude, setup-token]
    token: {prefix: sk-ant-oat, variable: CLAUDE_CODE_OAUTH_TOKEN}
codex:
  displayName: Codex
  acp: {command: [codex-acp], mode: read-only}
  launch: {command: [codex], style: codex}
  login: {command: [codex, login, --device-auth]}
cursor:
  displayName: Cursor
  acp: {command: [agent, acp]}
  login: {command: [agent, login]}
test-agent-scripted:
  displayName: Scripted test agent
  acp: {command: [node, /app/scripted.mjs]}

apiVersion: v2
name: agora
description: Persistent Linux desktops for AI agents
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [agents, browser, desktop, mcp, operator]

# The `codex` module: Codex and its ACP adapter. Add the tools that your agents build and test with.
ARG BASE=docker.io/library/node:24-bookworm-slim

FROM $BASE
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git procps ripgrep \
 && npm install --global @openai/codex@0.177.3 @agentclientprotocol/codex-acp@2.13.0 \
 && rm -rf /var/lib/apt/lists/* /root/.npm
USER 1000:1000

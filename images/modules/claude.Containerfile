# The `claude` module: Claude Code and its ACP adapter. Add the tools that your agents build and test with.
ARG BASE=docker.io/library/node:24-bookworm-slim

FROM $BASE
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git procps ripgrep \
 && npm install --global --prefix /usr/local @anthropic-ai/claude-code@2.1.358 @agentclientprotocol/claude-agent-acp@0.101.0 \
 && rm -r /usr/local/lib/node_modules/@agentclientprotocol/*/node_modules/@anthropic-ai/claude-agent-sdk-linux-* \
 && rm -rf /var/lib/apt/lists/* /root/.npm
# The adapter comes with another version of Claude Code, which is removed above. Sessions run the same one as launches.
ENV CLAUDE_CODE_EXECUTABLE=/usr/local/bin/claude
ENV DISABLE_AUTOUPDATER=1
# Gives a name to whichever user a pod runs as. The runner writes the entries, since /etc is read-only.
RUN apt-get update \
 && apt-get install -y --no-install-recommends libnss-extrausers \
 && sed -i -E 's/^(passwd|group):.*/& extrausers/' /etc/nsswitch.conf \
 && rm -rf /var/lib/extrausers /var/lib/apt/lists/* \
 && ln -s /tmp/.agora-account /var/lib/extrausers
USER 1000:1000

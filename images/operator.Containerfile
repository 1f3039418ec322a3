# The controller and the gateway. The build context is a folder of binaries, such as dist/bin.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM $BASE AS runtime
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/*

FROM runtime
USER 1000:1000
CMD ["agora-operator"]
COPY agora-operator agora-gateway /usr/local/bin/

# The `desktop` container of a workspace pod. The build context is a folder of binaries, such as dist/bin.
# To offer more apps, build on this image and name the result in a Workspace's `spec.image`.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM $BASE AS runtime
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      xvfb chromium xterm git curl ca-certificates procps poppler-utils libegl1 libgl1-mesa-dri \
      fonts-dejavu-core fonts-liberation fonts-noto-cjk fonts-noto-color-emoji \
 && useradd --uid 1000 --user-group --create-home --shell /bin/bash agora \
 && rm -rf /var/lib/apt/lists/*
# xterm's default bitmap font has only Latin letters.
RUN printf '*%s\n' 'faceName: monospace' 'faceSize: 10' 'utf8Title: true' 'metaSendsEscape: true' >>/etc/X11/app-defaults/XTerm

FROM runtime
USER 1000:1000
ENV HOME=/home/agora LANG=C.UTF-8
CMD ["agora-runner"]
COPY agora-runner /usr/local/bin/

# Agora's images, from a checkout alone. The targets are operator, pod-agent, desktop and example:
#   docker build --file images/agora.Containerfile --target desktop --tag agora-desktop .
ARG BASE=docker.io/library/debian:bookworm-slim
ARG RUST_IMAGE=docker.io/library/rust:1.95-slim-bookworm
ARG NODE_IMAGE=docker.io/library/node:24-bookworm-slim

FROM --platform=$BUILDPLATFORM $RUST_IMAGE AS rust
FROM --platform=$BUILDPLATFORM $NODE_IMAGE AS node

# The builder runs on the machine's own processor, whatever it builds for. It starts from the same base as the images,
# so the binaries find there the libraries that they were linked to.
# The secret `authorities` is optional. It replaces the trusted certificates, for a proxy that opens TLS.
FROM --platform=$BUILDPLATFORM $BASE AS packages
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/*
COPY --from=node /usr/local /opt/node
ENV PATH=/usr/local/cargo/bin:/opt/node/bin:/usr/sbin:/usr/bin:/sbin:/bin NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt
COPY package.json package-lock.json /opt/packages/
RUN --mount=type=cache,id=agora-npm,target=/root/.npm \
    --mount=type=secret,id=authorities,target=/etc/ssl/certs/ca-certificates.crt \
    cd /opt/packages && npm ci --no-audit --no-fund

FROM packages AS toolchain
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV RUSTUP_HOME=/usr/local/rustup
COPY images/builder/prepare images/builder/target.sh /opt/builder/
ARG TARGETARCH
RUN --mount=type=secret,id=authorities,target=/etc/ssl/certs/ca-certificates.crt /opt/builder/prepare

FROM toolchain AS builder
COPY . /source
ARG TARGETARCH
# `dev` is unoptimised and has no debug information. It builds much sooner.
ARG PROFILE=release
RUN --mount=type=cache,id=agora-cargo,target=/cache,sharing=locked \
    --mount=type=secret,id=authorities,target=/etc/ssl/certs/ca-certificates.crt \
    /source/images/builder/in-cache images/builder/compile

# Each stage from here on names its platform, because Buildah 1.28 would keep that of the stage before.

# `--build-context binaries=dist/bin` puts a folder in place of this stage, and then nothing is compiled.
FROM --platform=$TARGETPLATFORM scratch AS binaries
COPY --from=builder /binaries /

# Installing packages for another processor needs an emulator. This finds out before the long compile.
FROM --platform=$TARGETPLATFORM $BASE AS emulation
RUN true

# The controller and the gateway.
FROM --platform=$TARGETPLATFORM $BASE AS operator
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/*
USER 1000:1000
CMD ["agora-operator"]
COPY --from=binaries /agora-operator /agora-gateway /usr/local/bin/

# The `agent` container of a workspace pod.
# Debian's plugin sets depend on every codec there is. H.264 over WebRTC needs only these few plugins,
# so they are unpacked on their own, and ldd proves that their libraries are all there.
FROM --platform=$TARGETPLATFORM $BASE AS pod-agent
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      ca-certificates gstreamer1.0-nice libgstreamer-plugins-base1.0-0 libgstreamer-plugins-bad1.0-0 \
      libsrtp2-1 '?name(^libx264-[0-9]+$)' \
 && cd "$(mktemp -d)" \
 && apt-get download gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-bad gstreamer1.0-plugins-ugly \
 && for package in *.deb; do dpkg --extract "$package" .; done \
 && for plugin in app x264 rtp rtpmanager webrtc dtls srtp sctp; do \
      cp --parents usr/lib/*/gstreamer-1.0/libgst$plugin.so / || exit 1; \
    done \
 && ! ldd /usr/lib/*/gstreamer-1.0/*.so | grep 'not found' \
 && useradd --uid 1000 --user-group --home-dir /tmp agora \
 && rm -rf /var/lib/apt/lists/* /tmp/*
USER 1000:1000
ENV GST_REGISTRY=/tmp/gst-registry.bin
CMD ["agora-pod-agent", "serve"]
# The pattern lets tests of an upgrade build this image from a release that had no keeper.
COPY --from=binaries /agora-pod-agent /agora-keepe[r] /usr/local/bin/

# The `desktop` container of a workspace pod. To offer more apps, build on it and name the result in `spec.image`.
FROM --platform=$TARGETPLATFORM $BASE AS desktop
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      xvfb chromium xterm git curl ca-certificates procps poppler-utils dbus-daemon at-spi2-core libegl1 libgl1-mesa-dri \
      fonts-dejavu-core fonts-liberation fonts-noto-cjk fonts-noto-color-emoji \
 && useradd --uid 1000 --user-group --create-home --shell /bin/bash agora \
 && rm -rf /var/lib/apt/lists/*
# xterm's default bitmap font has only Latin letters.
RUN printf '*%s\n' 'faceName: monospace' 'faceSize: 10' 'utf8Title: true' 'metaSendsEscape: true' >>/etc/X11/app-defaults/XTerm
# Gives a name to whichever user a pod runs as. The runner writes the entries, since /etc is read-only.
RUN apt-get update \
 && apt-get install -y --no-install-recommends libnss-extrausers \
 && sed -i -E 's/^(passwd|group):.*/& extrausers/' /etc/nsswitch.conf \
 && rm -rf /var/lib/extrausers /var/lib/apt/lists/* \
 && ln -s /tmp/.agora-account /var/lib/extrausers
# The addresses that the pod-agent blocks in the profile. As a policy, they also hold in a profile that an app has made.
RUN mkdir -p /etc/chromium/policies/managed \
 && printf '%s\n' '{"URLAllowlist": [], "IncognitoModeUrlAllowlist": [], "URLBlocklist": [' \
      '"javascript://*", "chrome://extensions", "chrome://memory-internals", "chrome://net-export", "chrome://traces",' \
      '"chrome://traces-internals", "chrome://tracing"]}' \
      >/etc/chromium/policies/managed/00-agora.json
# An app that the workspace's Chromium opens for a link or a download gets its home back, in a user namespace of its own.
# It could otherwise read Chromium's memory.
RUN mkdir -p /usr/local/lib/agora-openers \
 && for opener in xdg-open xdg-email; do \
      printf '%s\n' '#!/bin/sh' 'export HOME="$AGORA_APPS_HOME" PATH="${PATH#*:}"' \
        'unset AGORA_APPS_HOME BREAKPAD_DUMP_LOCATION GSETTINGS_BACKEND' \
        "exec unshare --map-current-user $opener \"\$@\"" >/usr/local/lib/agora-openers/$opener; \
    done \
 && chmod 755 /usr/local/lib/agora-openers/* \
 && echo '[ -z "$AGORA_APPS_HOME" ] || PATH=/usr/local/lib/agora-openers:$PATH' >/etc/chromium.d/agora-openers
USER 1000:1000
ENV HOME=/home/agora LANG=C.UTF-8
CMD ["agora-runner"]
COPY --from=binaries /agora-runner /usr/local/bin/

FROM packages AS example-scripts
COPY e2e/example/*.ts /opt/packages/
RUN cd /opt/packages && node_modules/.bin/esbuild ./*.ts --bundle --platform=node --format=esm --out-extension:.js=.mjs --outdir=/app

# The example's site and agent.
FROM --platform=$TARGETPLATFORM $NODE_IMAGE AS example
USER 1000:1000
COPY --from=example-scripts /app /app

# The `agent` container of a workspace pod. The build context is a folder of binaries, such as dist/bin.
ARG BASE=docker.io/library/debian:bookworm-slim

# Debian's plugin sets depend on every codec there is. H.264 over WebRTC needs only these few plugins,
# so they are unpacked on their own, and ldd proves that their libraries are all there.
FROM $BASE AS runtime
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

FROM runtime
USER 1000:1000
ENV GST_REGISTRY=/tmp/gst-registry.bin
CMD ["agora-pod-agent", "serve"]
COPY agora-pod-agent /usr/local/bin/

# A stand-in for Docker's `node` image, which the modules' images start from, since no image registry is reachable here.
# `build` prepares the context.
FROM localhost/debian
COPY node /usr/local
# This Node.js would look for OpenSSL's settings where it was installed on the host.
ENV OPENSSL_CONF=/dev/null

# shellcheck shell=bash
# Builds images with buildah, without a daemon, in a store of our own. Source it after e2e/env.sh.

IMAGES=$AGORA_CACHE/images
mkdir -p "$IMAGES"

buildah() {
  command buildah --root "$IMAGES/store" --runroot "$IMAGES/run" "$@"
}

# build_image NAME CONTAINERFILE CONTEXT [OPTION...]: unchanged layers come from the store.
build_image() {
  local name=$1 file=$2 context=$3 log=$IMAGES/build.log
  shift 3
  echo "building $name"
  buildah bud --layers --isolation chroot --network host --tag "$name" --file "$file" "$@" "$context" >"$log" 2>&1 ||
    fail "could not build $name:"$'\n'"$(tail -n 30 "$log")"
}

# Makes localhost/debian from Debian's packages, for machines that reach no image registry.
# It is the host's own release, so that binaries built on the host find the libraries they were linked to.
bootstrap_base() {
  buildah inspect --type image localhost/debian >/dev/null 2>&1 && return
  echo "bootstrapping localhost/debian"
  local release container
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  mmdebstrap --quiet --variant=minbase \
    --aptopt="$(apt-config dump Acquire::Check-Valid-Until Acquire::Check-Date; echo 'Acquire::Retries "3";')" \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --dpkgopt=force-unsafe-io "$release" "$IMAGES/debian.tar"
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$IMAGES/debian.tar" / >/dev/null
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --quiet --rm "$container" localhost/debian >/dev/null
  rm "$IMAGES/debian.tar"
}

#!/bin/bash
# Takes the place of Debian's command while packages are installed, so that a new package's init script stays disabled.
set -euo pipefail

if [[ " $AGORA_NEW_PACKAGES " = *" $DPKG_MAINTSCRIPT_PACKAGE "* && ${2:-} = defaults ]]; then
  # A package that was once removed has left its links behind.
  /usr/sbin/update-rc.d -f "$1" remove
  exec /usr/sbin/update-rc.d "$1" defaults-disabled
fi
exec /usr/sbin/update-rc.d "$@"

# shellcheck shell=bash
# Gets Debian packages without removing any, and without starting or enabling a service. Source it after e2e/env.sh.

as_root() {
  if [ "$EUID" = 0 ]; then
    "$@"
  else
    command -v sudo >/dev/null || fail "installing Debian packages needs root: run this as root, or install sudo"
    sudo "$@"
  fi
}

is_installed() {
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) = installed* ]]
}

refresh_lists() {
  [ -z "${lists_are_fresh:-}" ] || return 0
  as_root apt-get -qq update || echo "some package lists could not be refreshed; going on with the others" >&2
  lists_are_fresh=1
}

# Prints a line for each step that apt would take to install the packages: `add`, `upgrade` or `remove`, and a name.
plan_install() {
  local steps
  steps=$(LC_ALL=C apt-get --simulate --no-install-recommends install "$@" 2>&1) || fail "apt cannot install $*:"$'\n'"$steps"
  # Only an upgrade has the old version, in square brackets, after its name.
  awk '$1 == "Remv" { print "remove", $2 } $1 == "Inst" { print ($3 ~ /^\[/ ? "upgrade" : "add"), $2 }' <<<"$steps"
}

# names_in PLAN STEP: prints on one line the packages for which PLAN has that step.
names_in() {
  sed -n "s/^$2 //p" <<<"$1" | sort | xargs
}

# Installs on the host those of the packages that it lacks.
install_packages() {
  local package plan added upgraded removed missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  [ ${#missing[@]} != 0 ] || return 0
  refresh_lists
  plan=$(plan_install "${missing[@]}")
  # GTK needs a session bus. apt's first choice of one brings the system bus, which cannot be left disabled.
  if grep -qx 'add dbus' <<<"$plan"; then
    missing+=(dbus-x11)
    plan=$(plan_install "${missing[@]}")
  fi
  added=$(names_in "$plan" add)
  upgraded=$(names_in "$plan" upgrade)
  removed=$(names_in "$plan" remove)
  [ -z "$removed" ] ||
    fail "installing ${missing[*]} would remove $removed, so nothing was installed; remove that yourself, or use a Debian virtual machine"

  echo "installing on this host, with no service started or enabled: $added"
  [ -z "$upgraded" ] || echo "upgrading, since those need it, with no service restarted: $upgraded"
  # Packages' scripts reach services through four commands, and find the ones in no-services/ first.
  # The two variables hold back those that call systemctl themselves, and the needrestart hook.
  as_root env SYSTEMD_OFFLINE=1 NEEDRESTART_SUSPEND=1 DEBIAN_FRONTEND=noninteractive AGORA_NEW_PACKAGES="$added" \
    apt-get -qq --yes --no-remove --no-install-recommends \
    --option "DPkg::Path=$REPO/e2e/debian/no-services:/usr/sbin:/usr/bin:/sbin:/bin" \
    --option DPkg::Options::=--force-confold install "${missing[@]}" >/dev/null
}

# Puts the packages' programs in $TOOLS/bin and leaves the host as it is, so they can conflict with nothing there.
unpack_packages() {
  local package folder partial
  for package in "$@"; do
    folder=$TOOLS/debian/$package
    [ ! -d "$folder" ] || continue
    refresh_lists
    echo "unpacking into $folder: $package"
    mkdir -p "$TOOLS/debian" "$TOOLS/bin"
    partial=$(mktemp --directory "$folder.XXXXXX")
    (cd "$partial" && apt-get -qq --option APT::Sandbox::User=root download "$package") || fail "apt could not download $package"
    dpkg-deb --extract "$partial"/*.deb "$partial/files"
    # The folder comes last, since it is the sign that the package is complete.
    find "$partial/files" -type f -path "$partial/files/*bin/*" -printf "$folder/%P\0" |
      xargs --null ln --symbolic --force --target-directory "$TOOLS/bin"
    mv "$partial/files" "$folder"
    rm -r "$partial"
  done
}

// A throwaway Debian host: this machine's programs under an overlay, with a package database and an archive of its own.
// Its apt, dpkg and service helpers are the real ones. Nothing that they write reaches this machine.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export interface Package {
  name: string;
  version?: string;
  /** More fields of its control file, such as `Depends`. */
  fields?: Record<string, string>;
  /** Executable files, by path. */
  files?: Record<string, string>;
}

/** The files of a package whose service is enabled and started in the way of Debian's debhelper. */
export const service = (name: string): Record<string, string> => ({
  [`lib/systemd/system/${name}.service`]:
    "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n",
  [`etc/init.d/${name}`]: `#!/bin/sh
### BEGIN INIT INFO
# Provides: ${name}
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
echo "init $1 ${name}" >>/run/service-calls
`,
  "DEBIAN/postinst": `#!/bin/sh -e
action=start
[ -z "$2" ] || action=restart
update-rc.d ${name} defaults
invoke-rc.d ${name} $action
if deb-systemd-helper --quiet was-enabled ${name}.service; then
  deb-systemd-helper enable ${name}.service
else
  deb-systemd-helper update-state ${name}.service
fi
deb-systemd-invoke $action ${name}.service
`,
});

/** The scratch host has no init, so these record what would be asked of one. */
const STAND_INS = {
  systemctl: `case "$*" in *is-enabled*) echo enabled ;; *start*) echo "systemctl $*" >>/run/service-calls ;; esac`,
  runlevel: "echo N 2",
  cargo: "",
  micromamba: 'mkdir -p "$AGORA_CACHE/tools/conda-meta"',
};

/** Runs in new mount, network and PID namespaces. `$1` is the scratch folder, and `$2` the script for the host. */
const ENTER = `
cd "$1"
mount -t tmpfs tmpfs layers
mkdir layers/upper layers/work layers/root
mount -t overlay -o lowerdir=/,upperdir=layers/upper,workdir=layers/work overlay layers/root
cd layers/root
for folder in etc/apt etc/dpkg etc/systemd/system etc/init.d etc/rc?.d run tmp var/cache var/lib var/log; do
  mkdir -p "$folder"
  mount -t tmpfs tmpfs "$folder"
done
mkdir -p etc/apt/apt.conf.d etc/apt/preferences.d var/cache/apt var/lib/apt/lists var/lib/dpkg var/log/apt
mount --rbind /dev dev
mount -t proc proc proc
cp -r "$1/files/." tmp
cp tmp/status var/lib/dpkg/status
echo 'deb [trusted=yes] copy:/tmp/archive ./' >etc/apt/sources.list
exec chroot . bash -euc '
  rm -f /usr/sbin/policy-rc.d /usr/bin/systemctl /bin/systemctl /sbin/runlevel
  cp /tmp/bin/runlevel /sbin/runlevel
  cp /tmp/bin/systemctl /usr/sbin/systemctl
  touch /run/service-calls
  apt-get -qq update
  cd /tmp/repo
  '"$2"
`;

function write(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode: 0o755 });
}

function control({ name, version = "1", fields }: Package): string {
  const all = {
    Package: name,
    Version: version,
    Architecture: "all",
    Maintainer: "Test",
    Description: "Test",
    ...fields,
  };
  return Object.entries(all)
    .map(([field, value]) => `${field}: ${value}\n`)
    .join("");
}

/** Builds the package in `archive`, and returns its entry for the archive's index. */
function build(scratch: string, archive: string, spec: Package): string {
  const tree = mkdtempSync(join(scratch, "package-"));
  const file = `${spec.name}_${spec.version ?? "1"}.deb`;
  for (const [path, text] of Object.entries({ ...spec.files, "DEBIAN/control": control(spec) }))
    write(join(tree, path), text);
  execFileSync("dpkg-deb", ["--root-owner-group", "-Znone", "--build", tree, join(archive, file)]);
  const [digest] = execFileSync("sha256sum", [join(archive, file)], { encoding: "utf8" }).split(
    " ",
  );
  return `${control(spec)}Filename: ./${file}\nSize: ${statSync(join(archive, file)).size}\nSHA256: ${digest}\n`;
}

/**
 * Runs a Bash script as root on a new scratch host, in a folder that has this checkout's install scripts.
 * The packages named in `installed` count as installed, and apt can fetch those in `available`.
 */
export function onScratchHost(installed: string[], available: Package[], script: string): string {
  const scratch = mkdtempSync(join(tmpdir(), "scratch-debian-"));
  try {
    const files = join(scratch, "files");
    const archive = join(files, "archive");
    mkdirSync(archive, { recursive: true });
    mkdirSync(join(scratch, "layers"));
    write(
      join(archive, "Packages"),
      available.map((spec) => build(scratch, archive, spec)).join("\n"),
    );
    write(
      join(files, "status"),
      installed
        .map((name) => control({ name, fields: { Status: "install ok installed" } }))
        .join("\n"),
    );
    for (const [name, body] of Object.entries(STAND_INS))
      write(join(files, "bin", name), `#!/bin/sh\n${body}\n`);
    for (const path of ["install", "env.sh", "debian"]) {
      cpSync(join(import.meta.dirname, "..", path), join(files, "repo/e2e", path), {
        recursive: true,
        verbatimSymlinks: true,
      });
    }

    const root = process.getuid!() === 0 ? "env" : "sudo";
    const env = [
      "env",
      "-i",
      "PATH=/tmp/bin:/usr/sbin:/usr/bin:/sbin:/bin",
      "AGORA_CACHE=/tmp/cache",
    ];
    const unshare = ["unshare", "--mount", "--net", "--pid", "--fork"];
    const { status, stdout, stderr } = spawnSync(
      root,
      [...env, ...unshare, "bash", "-euc", ENTER, "bash", scratch, script],
      { encoding: "utf8" },
    );
    if (status !== 0) throw new Error(`the script failed on the scratch host:\n${stdout}${stderr}`);
    return stdout.trimEnd();
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

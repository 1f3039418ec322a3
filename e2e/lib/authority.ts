// A private certificate authority, as a company has one.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const NEW_CERTIFICATE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";

export class Authority {
  readonly #folder = mkdtempSync(join(tmpdir(), "authority-"));
  /** The path of its certificate. */
  readonly file = join(this.#folder, "authority.crt");
  /** Its certificate, as PEM. */
  readonly certificate: string;

  constructor(name: string) {
    this.certificate = this.#create("authority", name, [
      "basicConstraints=critical,CA:TRUE",
      "keyUsage=critical,keyCertSign",
    ]).cert;
  }

  /** A key and a certificate for a server named `host`. */
  issue(host: string): { key: string; cert: string } {
    const extensions = [
      "basicConstraints=critical,CA:FALSE",
      "extendedKeyUsage=serverAuth",
      `subjectAltName=DNS:${host}`,
    ];
    return this.#create(host, host, extensions, ["-CA", this.file, "-CAkey", "authority.key"]);
  }

  #create(stem: string, subject: string, extensions: string[], signer: string[] = []) {
    const args = [
      ...NEW_CERTIFICATE.split(" "),
      ...["-subj", `/CN=${subject}`, "-keyout", `${stem}.key`, "-out", `${stem}.crt`],
      ...extensions.flatMap((extension) => ["-addext", extension]),
      ...signer,
    ];
    execFileSync("openssl", args, { cwd: this.#folder, stdio: "pipe" });
    const read = (ending: string) => readFileSync(join(this.#folder, `${stem}.${ending}`), "utf8");
    return { key: read("key"), cert: read("crt") };
  }

  [Symbol.dispose](): void {
    rmSync(this.#folder, { recursive: true });
  }
}

// One GitHub App with one installation, and the check of the JWTs that it signs.
import { generateKeyPairSync, type KeyPairKeyObjectResult, verify } from "node:crypto";
import { Refusal } from "./replies.ts";
import { parseJson } from "./requests.ts";
import { now } from "./time.ts";
import { EVERYTHING, type Permissions } from "./tokens.ts";

const LONGEST_JWT_SECONDS = 600;

export class App {
  readonly id = 424_242;
  readonly clientId = "Iv23liStandIn0123456";
  readonly slug = "agora";
  /** The account that the installation's tokens act as. */
  readonly login = `${this.slug}[bot]`;
  /** An App that is installed again gets a new one. */
  installationId = 77_000_001;
  /** What the installation was granted. */
  permissions: Permissions = { ...EVERYTHING };
  /** The full names of the repositories that it is installed on, or nothing for all of them. */
  repositories: string[] | undefined;
  suspended = false;
  /** How many seconds a new token lasts. */
  tokenLifetime = 3600;
  #keys: KeyPairKeyObjectResult | undefined;

  /** The key in PKCS#1 PEM, as GitHub gives it. It is made on first use, since that is slow. */
  get privateKey(): string {
    this.#keys ??= generateKeyPairSync("rsa", { modulusLength: 2048 });
    return this.#keys.privateKey.export({ type: "pkcs1", format: "pem" }).toString();
  }

  /** Throws GitHub's refusal unless the header holds a JWT of this App that is valid now. */
  authenticate(authorization = ""): void {
    const [, header = "", payload = "", signature = ""] =
      /^bearer ([\w-]+)\.([\w-]+)\.([\w-]+)$/i.exec(authorization) ?? [];
    const decode = (part: string) => Buffer.from(part, "base64url");
    const claims = parseJson(decode(payload));
    const refusal = (message: string) => new Refusal(401, message);
    const unreadable = refusal("A JSON web token could not be decoded");
    if (!claims || parseJson(decode(header))?.alg !== "RS256") throw unreadable;

    const { iss, iat, exp } = claims;
    if (iss !== this.clientId && !/^\d+$/.test(`${iss}`))
      throw refusal("'Issuer' claim ('iss') must be an Integer");
    if (iss !== this.clientId && Number(iss) !== this.id)
      throw new Refusal(404, "Integration not found");
    const signed = Buffer.from(`${header}.${payload}`);
    if (!this.#keys || !verify("sha256", signed, this.#keys.publicKey, decode(signature)))
      throw unreadable;
    if (!Number.isInteger(iat) || iat > now())
      throw refusal(
        "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued",
      );
    if (!Number.isInteger(exp) || exp <= now())
      throw refusal(
        "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the assertion expires",
      );
    if (exp > now() + LONGEST_JWT_SECONDS)
      throw refusal("'Expiration time' claim ('exp') is too far in the future");
  }
}

// The secret that both ends of a connection prove to know: a private key with a certificate for it. Each end shows
// that certificate and trusts no other, so the runtime's TLS does all the proving and encrypting.
import { Buffer } from "node:buffer";
import { generateKeyPairSync, sign } from "node:crypto";
import { closeSync, constants, fstatSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import process from "node:process";
import { DroverError, trying } from "../../base/errors.ts";

/** Both in PEM. */
export interface Secret {
  readonly key: string;
  readonly cert: string;
}

/** The name in every certificate. It means nothing, since only one certificate is trusted. */
export const CERTIFICATE_NAME = "drover";
const SECRET_VERSION = 1;

const Tag = { integer: 2, bits: 3, octets: 4, oid: 6, text: 12, utcTime: 23, time: 24, list: 48, set: 49 } as const;
const ContextTag = { version: 0xa0, extensions: 0xa3, dnsName: 0x82 } as const;
const Oid = { ecdsaWithSha256: "2a8648ce3d040302", commonName: "550403", alternativeNames: "551d11" } as const;

/** One DER element of less than 64 KiB. */
function element(tag: number, ...parts: (Uint8Array | string)[]): Buffer {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const size = body.length;
  const length = size < 128 ? [size] : size < 256 ? [0x81, size] : [0x82, size >> 8, size & 255];
  return Buffer.concat([Buffer.from([tag, ...length]), body]);
}

/**
 * The runtime makes keys and signatures but no certificates, and a node may have no openssl program. So the fixed
 * fields of one (RFC 5280, section 4.1) are laid out here. It is valid at all times, because clocks may disagree.
 */
export function makeSecret(): Secret {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const oid = (hex: string): Buffer => element(Tag.oid, Buffer.from(hex, "hex"));
  const algorithm = element(Tag.list, oid(Oid.ecdsaWithSha256));
  const commonName = element(Tag.list, oid(Oid.commonName), element(Tag.text, CERTIFICATE_NAME));
  const name = element(Tag.list, element(Tag.set, commonName));
  const dnsNames = element(Tag.octets, element(Tag.list, element(ContextTag.dnsName, CERTIFICATE_NAME)));
  const fields = element(
    Tag.list,
    element(ContextTag.version, element(Tag.integer, Uint8Array.of(2))),
    element(Tag.integer, Uint8Array.of(1)),
    algorithm,
    name,
    element(Tag.list, element(Tag.utcTime, "700101000000Z"), element(Tag.time, "99991231235959Z")),
    name,
    publicKey.export({ type: "spki", format: "der" }),
    element(ContextTag.extensions, element(Tag.list, element(Tag.list, oid(Oid.alternativeNames), dnsNames))),
  );
  const signature = element(Tag.bits, Uint8Array.of(0), sign("sha256", fields, privateKey));
  const lines = element(Tag.list, fields, algorithm, signature).toString("base64").match(/.{1,64}/g)!.join("\n");
  return {
    key: privateKey.export({ type: "pkcs8", format: "pem" }) as string,
    cert: `-----BEGIN CERTIFICATE-----\n${lines}\n-----END CERTIFICATE-----\n`,
  };
}

function assertPrivate(fd: number, path: string): void {
  const { uid, mode } = fstatSync(fd);
  if (uid !== process.geteuid!()) throw new DroverError(`${path} belongs to another user`);
  if (mode & 0o077) throw new DroverError(`${path} is open to other users, so it cannot hold the run's secret`);
}

/** The file is always a new one, so nobody can have it open from before. */
export function writeSecret(path: string, secret: Secret): void {
  trying(`write ${path}`, () => {
    rmSync(path, { force: true });
    const fd = openSync(path, "wx", 0o600);
    try {
      assertPrivate(fd, path);
      writeFileSync(fd, `${JSON.stringify({ version: SECRET_VERSION, ...secret })}\n`);
    } finally {
      closeSync(fd);
    }
  });
}

/** A file that someone else could have read or planted is not accepted. */
export function readSecret(path: string): Secret {
  return trying(`read ${path}`, () => {
    const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      assertPrivate(fd, path);
      const { key, cert } = JSON.parse(readFileSync(fd, "utf8"));
      return { key, cert };
    } catch (error) {
      // The parser's own message would quote the key.
      throw error instanceof SyntaxError ? new DroverError(`${path} is damaged`) : error;
    } finally {
      closeSync(fd);
    }
  });
}

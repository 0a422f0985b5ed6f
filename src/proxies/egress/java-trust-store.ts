// Java reads no PEM bundle. This writes JKS, as OpenJDK's JavaKeyStore defines it, which every Java reads with no password.

import { createHash } from 'node:crypto';

const [MAGIC, VERSION, TRUSTED_CERTIFICATE] = [0xfeedfeed, 2, 2];
const NO_DATE = Buffer.alloc(8);
/** That of a JDK's own store, for programs that give one. It guards nothing. */
const PASSWORD = Buffer.from('changeit', 'utf16le').swap16();
const SALT = 'Mighty Aphrodite';

export function javaTrustStore(certificates: string[]): Buffer {
  const entries = certificates.flatMap((pem, index) => {
    const der = Buffer.from(pem.replace(/-----[A-Z ]+-----/g, ''), 'base64');
    return [
      integer(TRUSTED_CERTIFICATE),
      text(`ca-${index}`),
      NO_DATE,
      text('X.509'),
      integer(der.length),
      der,
    ];
  });
  const body = Buffer.concat([integer(MAGIC), integer(VERSION), integer(certificates.length), ...entries]);
  return Buffer.concat([body, createHash('sha1').update(PASSWORD).update(SALT).update(body).digest()]);
}

function integer(value: number, length = 4): Buffer {
  const bytes = Buffer.alloc(length);
  bytes.writeUIntBE(value, 0, length);
  return bytes;
}

function text(ascii: string): Buffer {
  return Buffer.concat([integer(ascii.length, 2), Buffer.from(ascii)]);
}

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { program } from './programs.js';

/** Writes a self-signed certificate for localhost and 127.0.0.1 into a folder, and returns the paths of it and its key. */
export function selfSigned(folder) {
  const [certFile, keyFile] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2'.split(' ');
  const names = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'];
  execFileSync(program('openssl'), [...request, ...names, '-keyout', keyFile, '-out', certFile], {
    stdio: 'pipe',
  });
  return { certFile, keyFile };
}

// Reads the URL that a team wants its notices at. The URL is a Secret's value, so no problem quotes it,
// not even its host.
import { matchesGlob } from '../base/glob.js';
import type { SourceObject } from '../base/objects.js';
import type { Problem } from '../policy/config-policy.js';
import type { KubeClient } from './client/client.js';
import { objectPath } from './client/paths.js';

/** Undefined unless the text is one http or https URL, without a user or a password. */
export function parseNotifyUrl(text: string): URL | undefined {
  const url = URL.canParse(text.trim()) ? new URL(text.trim()) : undefined;
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined;
}

/** `hosts` is `--notify-hosts`. */
export async function readChannelUrl(
  client: KubeClient,
  { namespace, secretName }: { namespace: string; secretName: string },
  hosts: readonly string[],
): Promise<URL | Problem> {
  const problem = (reason: string, cause: string) => ({
    reason,
    message: `no notice is posted, since ${cause}`,
  });
  const secret = await client.get<SourceObject>(objectPath('secret', namespace, secretName));
  if (!secret) return problem('SecretNotFound', `there is no secret/${secretName}`);
  const url = parseNotifyUrl(Buffer.from(secret.data?.url ?? '', 'base64').toString());
  if (!url)
    return problem(
      'InvalidURL',
      `secret/${secretName} needs the key "url" with one http or https URL, without a user or a password`,
    );
  if (hosts.some((host) => matchesGlob(host, url.hostname))) return url;
  return problem(
    'HostNotAllowed',
    `the host in secret/${secretName} is not in the server's --notify-hosts`,
  );
}

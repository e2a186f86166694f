import { randomBytes } from 'node:crypto';
import type { SourceObject } from '../../src/base/objects.js';
import { readManifests } from '../../src/cli/input.js';
import { configStamp } from '../../src/index.js';
import { KEY_BYTES } from '../../src/sources/key.js';
import { CHANGES, EXAMPLES, SECRET, type Say } from './changes.js';

/** The same changes over the files in examples/, through the webhook's rule, with no cluster. */
export async function showOffline(say: Say): Promise<void> {
  const key = randomBytes(KEY_BYTES);
  const objects = (await readManifests({ filename: [EXAMPLES] })).all.map(
    ({ object }) => object as SourceObject,
  );

  const stamps = new Map<string, string>();
  const stampAll = (title: string) => {
    say(`\n${title}`);
    for (const object of objects) {
      const stamp = configStamp(object, objects, { key });
      if (stamp === undefined) continue;
      const name = object.metadata?.name ?? '';
      const effect = stamps.get(name) === stamp ? 'unchanged' : 'rolls';
      say(`  ${name.padEnd(8)}${stamp}  ${stamps.has(name) ? effect : 'stamped'}`);
      stamps.set(name, stamp);
    }
  };

  stampAll('Stamping the files in examples/');
  const secret = objects.find(({ metadata }) => metadata?.name === SECRET);
  for (const change of CHANGES) {
    if (secret) secret.stringData = { ...secret.stringData, [change.key]: change.value };
    stampAll(change.title);
  }
}

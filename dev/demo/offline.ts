import { randomBytes } from 'node:crypto';
import { readManifests } from '../../src/cli/manifests/read.js';
import { HashKey, KEY_BYTES } from '../../src/stamping/key.js';
import {
  isWorkloadKind,
  type SourceObject,
  type WorkloadObject,
} from '../../src/stamping/objects.js';
import { currentStamp } from '../../src/stamping/rule.js';
import { DEFAULT_SETTINGS } from '../../src/stamping/settings.js';
import { addressOf, digestSource, type SourceId } from '../../src/stamping/source.js';
import { describeWorkload } from '../../src/stamping/workload.js';
import { Write } from '../../src/stamping/write.js';
import { CHANGES, EXAMPLES, NAMESPACE, SECRET, type Say } from './changes.js';

/** The same changes over the files in examples/, through the webhook's rule, with no cluster. */
export async function showOffline(say: Say): Promise<void> {
  const key = new HashKey(randomBytes(KEY_BYTES));
  const objects = (await readManifests([EXAMPLES])).map(
    ({ object }) => object as SourceObject & WorkloadObject,
  );
  const find = (id: SourceId) =>
    objects.find(
      ({ kind = '', metadata }) => `${kind.toLowerCase()}/${metadata?.name ?? ''}` === id,
    );
  const read = (id: SourceId) => {
    const object = find(id);
    return [id, object ? digestSource(key, addressOf(id, NAMESPACE), object) : null] as const;
  };

  const stamps = new Map<string, string | undefined>();
  const stampAll = (title: string) => {
    say(`\n${title}`);
    for (const object of objects) {
      if (!isWorkloadKind(object.kind)) continue;
      const write = new Write(undefined, describeWorkload(object.kind, object), DEFAULT_SETTINGS);
      const stamp = currentStamp(write, { key, sources: new Map(write.sourcesToRead().map(read)) });
      const { name } = write.incoming;
      const effect = stamps.get(name) === stamp ? 'unchanged' : 'rolls';
      say(`  ${name.padEnd(8)}${stamp ?? 'none'}  ${stamps.has(name) ? effect : 'stamped'}`);
      stamps.set(name, stamp);
    }
  };

  stampAll('Stamping the files in examples/');
  for (const change of CHANGES) {
    const secret = find(`secret/${SECRET}`);
    if (secret) secret.stringData = { ...secret.stringData, [change.key]: change.value };
    stampAll(change.title);
  }
}

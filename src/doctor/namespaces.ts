import pMap from 'p-map';
import { ENABLED, HOLD } from '../base/names.js';
import { DEFAULT_SETTINGS } from '../base/settings.js';
import { servedKinds, type WorkloadKind } from '../kinds/table.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { objectPath } from '../kube/client/paths.js';
import { ok, some, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import { peersAskedBy, type PodOwner } from './leftovers.js';

const labelling = (name: string) => `kubectl label namespace ${name} ${ENABLED}=true`;

/** Where Reloader or Wave is at work, the hold comes first, or both tools would roll for one change. */
export async function enabling({ client }: Installation, name: string): Promise<string> {
  const asks = (kind: WorkloadKind) =>
    client.collect(
      objectPath(kind, name),
      {},
      (object: PodOwner) => peersAskedBy(object).length > 0,
    );
  const found = await Promise.all(servedKinds(DEFAULT_SETTINGS).map(asks)).catch(unlessForbidden);
  if (found && !found.flat().includes(true)) return labelling(name);
  return `kubectl annotate --overwrite namespace ${name} ${HOLD}=true && ${labelling(name)}`;
}

export async function checkNamespaces(installation: Installation): Promise<Finding[]> {
  const { enabled, excluded } = await installation.namespaces();
  const listed = (await installation.settings())?.namespaces ?? [];
  const unlabelled = listed.filter((name) => !enabled.includes(name) && !excluded.has(name));
  return [
    enabled.length > 0
      ? ok(`enabled in ${some(enabled)}`)
      : warning('no namespace is enabled', labelling('NAMESPACE')),
    ...(await pMap(
      unlabelled,
      async (name) =>
        warning(
          `${name} is in --namespaces but is not labelled`,
          await enabling(installation, name),
        ),
      { concurrency: 4 },
    )),
    ...[...excluded].map(([name, reason]) => {
      const unlabel = `kubectl label namespace ${name} ${ENABLED}-`;
      const fix = installation.isOffLimits(name)
        ? unlabel
        : `add it to watchNamespaces, or: ${unlabel}`;
      return warning(`the label on ${name} does nothing: ${reason}`, fix);
    }),
  ];
}

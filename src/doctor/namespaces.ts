import pMap from 'p-map';
import { ENABLED, HOLD } from '../base/names.js';
import { DEFAULT_SETTINGS } from '../base/settings.js';
import { servedKinds, type WorkloadKind } from '../kinds/table.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { objectPath } from '../kube/client/paths.js';
import { ok, listNames, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import { peersAskedBy, type PodOwner } from './leftovers.js';

const labelCommand = (name: string) => `kubectl label namespace ${name} ${ENABLED}=true`;

/**
 * The command that enables a namespace. If Reloader or Wave is in use there, it sets a hold first,
 * or both tools would restart the pods for one change.
 */
export async function enableCommand({ client }: Installation, name: string): Promise<string> {
  const usesPeer = (kind: WorkloadKind) =>
    client.collect(
      objectPath(kind, name),
      {},
      (object: PodOwner) => peersAskedBy(object).length > 0,
    );
  const found = await Promise.all(servedKinds(DEFAULT_SETTINGS).map(usesPeer)).catch(
    unlessForbidden,
  );
  if (found && !found.flat().includes(true)) return labelCommand(name);
  return `kubectl annotate --overwrite namespace ${name} ${HOLD}=true && ${labelCommand(name)}`;
}

export async function checkNamespaces(installation: Installation): Promise<Finding[]> {
  const { enabled, excluded } = await installation.namespaces();
  const listed = (await installation.settings())?.namespaces ?? [];
  const unlabelled = listed.filter((name) => !enabled.includes(name) && !excluded.has(name));
  return [
    enabled.length > 0
      ? ok(`enabled in ${listNames(enabled)}`)
      : warning('no namespace is enabled', labelCommand('NAMESPACE')),
    ...(await pMap(
      unlabelled,
      async (name) =>
        warning(
          `${name} is in --namespaces but is not labelled`,
          await enableCommand(installation, name),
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

import pMap from 'p-map';
import { isTidiedByFlux, SPARED_BY_FLUX } from '../base/flux.js';
import { ENABLED, HOLD, RECORD } from '../base/names.js';
import type { KubeObject } from '../base/objects.js';
import { DEFAULT_SETTINGS } from '../base/settings.js';
import { servedKinds } from '../kinds/table.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { namespacePath, objectPath } from '../kube/client/paths.js';
import { ok, listNames, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';
import { peersAskedBy, type PodOwner } from './leftovers.js';

const labelCommand = (name: string) => `kubectl label namespace ${name} ${ENABLED}=true`;

/** Whether any Deployment, StatefulSet or DaemonSet in a namespace passes a test. */
async function hasWorkload(
  { client }: Installation,
  namespace: string,
  passes: (object: PodOwner) => boolean,
): Promise<boolean> {
  const lists = servedKinds(DEFAULT_SETTINGS).map((kind) =>
    client.collect(objectPath(kind, namespace), {}, passes),
  );
  return (await Promise.all(lists)).flat().includes(true);
}

/**
 * The command that enables a namespace. If Reloader or Wave is in use there, it sets a hold first,
 * or both tools would restart the pods for one change.
 */
export async function enableCommand(installation: Installation, name: string): Promise<string> {
  const [usesPeer, namespace] = await Promise.all([
    hasWorkload(installation, name, (object) => peersAskedBy(object).length > 0).catch(
      unlessForbidden,
    ),
    installation.client.get<KubeObject>(namespacePath(name)).catch(unlessForbidden),
  ]);
  const hold = `kubectl annotate --overwrite namespace ${name} ${HOLD}=true`;
  const commands = [...(usesPeer === false ? [] : [hold]), labelCommand(name)];
  if (!isTidiedByFlux(namespace?.metadata)) return commands.join(' && ');
  const spared = commands.map((command) => `${command} ${SPARED_BY_FLUX}`).join(' && ');
  return `Flux manages it, so make this change in Git, or run: ${spared}`;
}

/** Finds the namespaces from which Flux will remove confighash's label or annotations, or has. */
async function checkUnderFlux(installation: Installation): Promise<Finding[]> {
  const { client, scope } = installation;
  const { enabled, removedByFlux } = await installation.namespaces();
  const findings = enabled.flatMap((name) =>
    (removedByFlux.get(name) ?? []).map((key) =>
      warning(`kubectl set ${key} on ${name}, and Flux will remove it`, 'set it in Git'),
    ),
  );
  const query = { labelSelector: `kustomize.toolkit.fluxcd.io/name,!${ENABLED}` };
  const unlabelled = await client.collect(
    namespacePath(),
    { query, metadataOnly: true },
    ({ metadata }: KubeObject) =>
      isTidiedByFlux(metadata) && (scope ?? metadata?.name) === metadata?.name
        ? metadata?.name
        : undefined,
  );
  const isRecorded = ({ metadata }: PodOwner) => RECORD in (metadata?.annotations ?? {});
  const lost = async (name: string) =>
    (await hasWorkload(installation, name, isRecorded).catch(unlessForbidden))
      ? warning(
          `${name} was enabled and no longer is, so changes there roll nothing. Flux removes a label that kubectl has set`,
          await enableCommand(installation, name),
        )
      : [];
  return [...findings, ...(await pMap(unlabelled, lost, { concurrency: 4 })).flat()];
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
    ...(await checkUnderFlux(installation)),
  ];
}

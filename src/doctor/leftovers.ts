import type { NamespacedName, PodTemplate, WorkloadObject } from '../base/objects.js';
import type { Peer } from '../base/settings.js';
import { isReloaderVariable, MARK_ANNOTATIONS, WAVE_SCHEDULER } from '../compat/marks.js';
import { WAVE } from '../compat/pusher-wave.js';
import { RELOADER } from '../compat/reloader.js';
import { findProviderClasses } from '../sources/csi.js';
import { describeObject, failed, warning, type Finding } from './finding.js';

/** A workload, a Job, an Argo Rollout or a CronJob. */
export type PodOwner = WorkloadObject & {
  spec?: { jobTemplate?: { spec?: { template?: PodTemplate } } };
};

/** Identifies an object. The kind is in lower case, as kubectl takes it. */
type ObjectAddress = NamespacedName & { kind: string };

const RELOADER_TRIGGER = /^(?:[a-z]+\.)?reloader\.stakater\.com\/(?:auto|reload|search)$/;

const podTemplateOf = ({ spec }: PodOwner) => spec?.template ?? spec?.jobTemplate?.spec?.template;

/** The annotations that ask Reloader to act. */
function reloaderTriggers(object: PodOwner): string[] {
  const all = { ...podTemplateOf(object)?.metadata?.annotations, ...object.metadata?.annotations };
  return Object.keys(all).filter((name) => RELOADER_TRIGGER.test(name) && all[name] !== 'false');
}

/** Which of Reloader and Wave an object is annotated for. */
export function peersAskedBy(object: PodOwner): Peer[] {
  const wave = object.metadata?.annotations?.[`${WAVE}/update-on-config-change`] === 'true';
  return [
    ...(reloaderTriggers(object).length > 0 ? (['reloader'] as const) : []),
    ...(wave ? (['wave'] as const) : []),
  ];
}

/** Whether the pod template has a hash from Reloader or Wave. Removing it would restart the pods. */
export function hasOldHash(object: PodOwner): boolean {
  const { metadata, spec } = podTemplateOf(object) ?? {};
  const variables = [spec?.containers, spec?.initContainers].flat().flatMap((c) => c?.env ?? []);
  return (
    variables.some(isReloaderVariable) ||
    Object.values(MARK_ANNOTATIONS).some((name) => metadata?.annotations?.[name] !== undefined)
  );
}

/** Changes that Reloader or Wave made to a workload, and that nothing else will undo. */
export function stuckStates(object: PodOwner, address: ObjectAddress): Finding[] {
  const { metadata, spec } = object;
  const kubectl = (verb: string) =>
    `kubectl -n ${address.namespace} ${verb} ${address.kind}/${address.name}`;
  const findings: Finding[] = [];
  if (spec?.paused && metadata?.annotations?.[`deployment.${RELOADER}/paused-at`] !== undefined) {
    const message = `${describeObject(address)} was paused by Reloader, and confighash will not resume it`;
    findings.push(failed(message, kubectl('rollout resume')));
  }
  if (podTemplateOf(object)?.spec?.schedulerName === WAVE_SCHEDULER) {
    const message = `${describeObject(address)} has Wave's invalid scheduler, so its pods stay Pending`;
    const fix = `create its missing config, then restore schedulerName with: ${kubectl('edit')}`;
    findings.push(failed(message, fix));
  }
  if (metadata?.finalizers?.includes(`${WAVE}/finalizer`)) {
    const message = `${describeObject(address)} has Wave's finalizer, which blocks its deletion`;
    const patch = { metadata: { '$deleteFromPrimitiveList/finalizers': [`${WAVE}/finalizer`] } };
    findings.push(failed(message, `${kubectl('patch')} -p '${JSON.stringify(patch)}'`));
  }
  return findings;
}

/** Warns, where `--csi` is off, of SecretProviderClasses that Reloader followed, even by `auto`. */
export function providerClasses(object: PodOwner, address: ObjectAddress): Finding[] {
  const triggers = reloaderTriggers(object);
  const isAuto =
    triggers.includes(`${RELOADER}/auto`) &&
    findProviderClasses(podTemplateOf(object)?.spec).length > 0;
  if (!isAuto && !triggers.some((name) => name.startsWith('secretproviderclass.'))) return [];
  const message = `${describeObject(address)} follows a SecretProviderClass, which confighash does not watch`;
  return [warning(message, "set the chart's csi (--csi)")];
}

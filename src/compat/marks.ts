// What Reloader and Wave write on a pod template to restart its pods. A mark holds an unkeyed digest of
// a Secret, so its value must never leave this process.
import { at, withValue, type Json } from '../base/json.js';
import type { ContainerSpec, PodTemplate, WorkloadObject } from '../base/objects.js';
import type { Peer } from '../base/settings.js';
import { workloadRow, type WorkloadKind } from '../kinds/table.js';
import { describeWorkload, templateOf, type Workload } from '../kinds/workload.js';
import { WAVE } from './pusher-wave.js';
import { RELOADER } from './reloader.js';

export const MARK_ANNOTATIONS: Record<Peer, string> = {
  reloader: `${RELOADER}/last-reloaded-from`,
  wave: `${WAVE}/config-hash`,
};

/** While a source is missing, Wave gives pods this scheduler, and keeps theirs in an annotation. */
export const WAVE_SCHEDULER = `${WAVE}/invalid`;
const OWN_SCHEDULER = `${WAVE}/scheduling-disabled`;

export const isReloaderVariable = ({ name }: { name?: string }) =>
  name?.startsWith('STAKATER_') ?? false;

/** Each tool's marks on a pod template, as text that changes when they do. */
function marksOn({ metadata, spec }: PodTemplate = {}): Record<Peer, string> {
  const variables = (spec?.containers ?? []).flatMap(({ env = [] }) =>
    env.filter(isReloaderVariable),
  );
  const annotation = (peer: Peer) => metadata?.annotations?.[MARK_ANNOTATIONS[peer]];
  return {
    reloader: JSON.stringify([annotation('reloader'), variables]),
    wave: JSON.stringify([annotation('wave'), spec?.schedulerName === WAVE_SCHEDULER]),
  };
}

/** For an observer: the workload as its owner wrote it, with the marks kept apart. */
export const describeUnmarked = (
  kind: WorkloadKind,
  object: WorkloadObject,
  namespace?: string,
): Workload => ({
  ...describeWorkload(kind, withoutMarks(kind, object), namespace),
  marks: marksOn(templateOf(kind, object)),
});

function withoutMarks(kind: WorkloadKind, object: WorkloadObject): WorkloadObject {
  const { spec } = templateOf(kind, object) ?? {};
  const unmarked = ({ env, ...container }: ContainerSpec) => {
    const own = env?.filter((each) => !isReloaderVariable(each));
    return own?.length ? { ...container, env: own } : container;
  };
  const schedulerName =
    spec?.schedulerName === WAVE_SCHEDULER
      ? at(object.metadata, 'annotations', OWN_SCHEDULER)
      : spec?.schedulerName;
  const edits: [string[], unknown][] = [
    ...Object.values(MARK_ANNOTATIONS).map((name): [string[], undefined] => [
      ['metadata', 'annotations', name],
      undefined,
    ]),
    [['spec', 'containers'], spec?.containers?.map(unmarked)],
    [['spec', 'schedulerName'], schedulerName],
  ];
  const { templatePath } = workloadRow(kind);
  return edits.reduce(
    (edited, [path, value]) => withValue(edited, [...templatePath, ...path], value as Json),
    object as Json,
  ) as WorkloadObject;
}

// What order, soak, fleets and `confighash roll` promise.
import { inNamespace, locateSource, NAMESPACES } from '../cluster/names.js';
import { NOTICE_MS, SLACK_MS } from './proof.js';
import { refusedSources } from './refusals.js';
import { areSame, from, readBy, sourceOf, valuesOf, without } from './values.js';

export const FLEET_SOURCE = 'configmap/flags';

const orderOf = (workload) => Number(workload.setting('order') ?? 0);

/** Notes since when its pods have run on their values. Returns whether that may count as proof by now. */
export function mayHaveSoaked(workload, now) {
  const id = workload.config.values.toSorted().join();
  if (workload.readyPods.length > 0 && !workload.readySince.has(id))
    workload.readySince.set(id, now);
  return now - workload.readySince.get(id) >= workload.soakMs - SLACK_MS;
}

/** Whether the workload is going back to values that it has run. */
const isFix = (workload) => workload.readySince.has(workload.config.values.toSorted().join());

/** No reader of a lower order may still owe one of these values, or be trying it out. */
export function checkOrder(oracle, workload, change, sources) {
  if (orderOf(workload) === 0 || isFix(workload)) return;
  const { now } = oracle.clock;
  for (const other of oracle.workloads.values()) {
    if (other.namespace !== workload.namespace || orderOf(other) >= orderOf(workload)) continue;
    const knownSince = Math.max(other.idleAt, oracle.undisturbedSince(other));
    if (now - knownSince < NOTICE_MS || !other.readySince.size) continue;
    const refused = refusedSources(other, sources);
    const values = readBy(other.config.reads, change).filter(
      (value) => !refused.includes(sourceOf(value)) && !other.unrecorded.has(sourceOf(value)),
    );
    if (values.length === 0) continue;
    const isTrying = (value) => other.trial?.deadline > now && other.trial.values.includes(value);
    const unproven = [...without(values, other.config.values), ...values.filter(isTrying)];
    oracle.expecting(workload, `a turn after a lower order${other.soakMs ? ' with a soak' : ''}`)(
      unproven.length === 0,
      `a roll for ${unproven} before ${other.name}, which has a lower order`,
    );
  }
}

/** Whether the workload's last Event of a wait names that reader of a lower order. */
export function isToldToFollow(workload, other) {
  const event = workload.events.findLast(({ reason }) => reason === 'RollDeferred');
  const isNamed = event?.message.includes(`/${other.name.split('/').at(-1)} has a lower order`);
  return isNamed && other.namespace === workload.namespace && orderOf(other) < orderOf(workload);
}

/** Whether it is told to follow a reader that does not run one of these values. */
export const followsAnother = (oracle, workload, values) =>
  [...oracle.workloads.values()].some((other) => {
    const read = readBy(other.config.reads, values);
    const lacks = without(read, other.config.values).length > 0 || !other.config.proof;
    return isToldToFollow(workload, other) && read.length > 0 && (lacks || other.isAdopted);
  });

/** The same value in the other namespace's copy, if there is a fleet. */
export function twinOf({ api }, value) {
  const id = sourceOf(value);
  const hasFleet = api.policies.some(({ spec }) => spec.fleetSources);
  if (!hasFleet || !id.startsWith('configmap/') || !id.endsWith('/flags')) return undefined;
  const namespace = NAMESPACES.find((each) => each !== locateSource(id).namespace);
  return value.replace(id, inNamespace(namespace, FLEET_SOURCE));
}

/** The twin of a value, if the two copies have had the same content for long enough to be seen. */
export function sameInFleet(oracle, value) {
  const twin = twinOf(oracle, value);
  if (!twin) return undefined;
  const [own, other] = [value, twin].map((each) => oracle.api.sources.get(sourceOf(each)));
  const isSame = own && other && JSON.stringify(own.data) === JSON.stringify(other.data);
  return isSame && valuesOf([sourceOf(twin)], oracle.api.sources).includes(twin) ? twin : undefined;
}

/** A person has run `confighash roll`. It counts for the content of that moment alone. */
export function urge(workload, { intent, seen }) {
  const ids = intent.sources.map((id) => inNamespace(workload.namespace, id));
  const live = workload.live(seen.sources);
  const named = ids.map((id) => [id, from(id, live)]);
  workload.urgent = {
    named: [...(workload.urgent?.named ?? []), ...named],
    allAtOnce: intent.allAtOnce || workload.urgent?.allAtOnce,
  };
}

/** The urgency that may hold for a roll on these sources, with the ids of those that it names. */
export function urgencyOf(workload, sources) {
  const live = workload.live(sources);
  const intact = workload.urgent?.named.filter(([id, values]) => areSame(from(id, live), values));
  return intact?.length ? { ...workload.urgent, ids: intact.map(([id]) => id) } : undefined;
}

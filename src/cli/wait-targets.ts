import pMap from 'p-map';
import type { Warn } from '../base/annotations.js';
import { UserError } from '../base/errors.js';
import { isObjectName } from '../base/names.js';
import { isHelmHook } from '../drift/tool-marks.js';
import { isWorkloadKind, workloadKindOf, workloadRow } from '../kinds/table.js';
import type { KubeClient } from '../kube/client/client.js';
import { makerNamed, makerOf } from '../makers/table.js';
import { PARALLEL } from '../operations/concurrency.js';
import { makerName, readMaker, type MakerAddress } from '../operations/makers.js';
import { uniqueTargets, type Target } from '../operations/wait.js';
import { sourceKindOf } from '../sources/kinds.js';
import { addressIn, readChange, type FileOptions } from './input.js';
import type { InspectOptions } from './options.js';
import { learnKinds, parseTargets } from './targets.js';
import { describeUnjudged } from './unjudged.js';

export type TargetOptions = InspectOptions & FileOptions;

interface Targets {
  targets: Target[];
  makers: MakerAddress[];
}

interface Cluster {
  client: KubeClient;
  namespace: string;
}

/** What the arguments and files name. Undefined if `-l` is to choose workloads in the cluster. */
export async function namedTargets(
  args: string[],
  options: TargetOptions,
  cluster: Cluster,
  note: Warn,
): Promise<Targets | undefined> {
  const hasFiles = (options.filename ?? options.kustomize) !== undefined;
  if (options.selector !== undefined && !hasFiles && args.length === 0) return undefined;
  if (options.selector !== undefined && !hasFiles)
    throw new UserError('-l chooses workloads by itself; leave out the names');
  if (options.allNamespaces && (hasFiles || args.length === 0))
    throw new UserError('-A takes ConfigMaps and Secrets by name, or -l');
  const found = [await inArguments(args, options, cluster)];
  if (hasFiles) found.push(await inFiles(options, cluster, note));
  if (options.allNamespaces && found.some(({ makers }) => makers.length > 0))
    throw new UserError('-A takes only ConfigMaps and Secrets');
  const targets = uniqueTargets(found.flatMap((each) => each.targets));
  const makers = new Map(
    found
      .flatMap((each) => each.makers)
      .map((each) => [`${each.namespace} ${makerName(each)}`, each]),
  );
  if (targets.length + makers.size > 0) return { targets, makers: [...makers.values()] };
  throw new UserError(
    hasFiles
      ? 'the input has no workload, ConfigMap or Secret'
      : 'name what to wait for, such as secret/db or deploy/web, or use -f',
  );
}

async function inArguments(
  args: string[],
  options: TargetOptions,
  { namespace }: Cluster,
): Promise<Targets> {
  const [first = '', ...names] = args;
  const words =
    makerNamed(first) && names.length > 0 ? names.map((name) => `${first}/${name}`) : args;
  const makerIn = (word: string) => {
    const [type = '', name = '', ...rest] = word.split('/');
    const row = makerNamed(type);
    return row && isObjectName(name) && rest.length === 0 ? [{ row, namespace, name }] : [];
  };
  const others = words.filter((word) => makerIn(word).length === 0);
  await learnKinds(others, options);
  return {
    targets: parseTargets(others).map((target) => ({ ...target, namespace })),
    makers: words.flatMap(makerIn),
  };
}

async function inFiles(
  options: TargetOptions,
  { client, namespace }: Cluster,
  note: Warn,
): Promise<Targets> {
  const { manifests } = await readChange(options, note);
  const custom = manifests
    .filter(({ object }) => object.apiVersion.includes('.') && object.spec && !makerOf(object))
    .map(({ object }) => `${object.kind}/`);
  await learnKinds(custom, options);

  const found: Targets = { targets: [], makers: [] };
  const skipped = [];
  for (const manifest of manifests) {
    const { object } = manifest;
    const [kind, row] = [workloadKindOf(object) ?? sourceKindOf(object), makerOf(object)];
    const address = () => addressIn(manifest, namespace, options.namespace);
    if (row) found.makers.push({ row, apiVersion: object.apiVersion, ...address() });
    else if (!kind) skipped.push(object);
    // A CronJob has no pod to wait for. A hook may be one that Helm has not run.
    else if (!isWorkloadKind(kind) || workloadRow(kind).action !== 'run')
      found.targets.push({ kind, ...address(), mayBeUnread: isHelmHook(object) });
  }
  for (const text of describeUnjudged(skipped)) note(text);

  const live = await pMap(found.makers, (maker) => readMaker(client, maker), PARALLEL);
  const makers = found.makers.filter((maker, index) => {
    if (live[index] !== 'forbidden') return true;
    note(
      `${makerName(maker)} in ${maker.namespace} may not be read, so its Secret may still be the old one; grant get on ${maker.row.resource}`,
    );
    return false;
  });
  return { ...found, makers };
}

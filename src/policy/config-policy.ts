// A ConfigPolicy or a ClusterConfigPolicy, parsed once so that the resolver only has to pick from it.
import * as v from 'valibot';
import { quote } from '../base/annotations.js';
import { parseDuration } from '../base/duration.js';
import type { KubeObject, Strings } from '../base/objects.js';
import { selects } from '../base/selector.js';
import { parseSourcePatterns } from '../sources/lists.js';
import type { Resolved, RollValues, WatchValues } from './policy.js';
import { SPECS, type PolicyKind, type PolicySpec } from './spec.js';
import { parseWindow } from './window.js';

/** Why a policy is not ready, as its `Ready` condition says it. */
export interface Problem {
  reason: string;
  message: string;
}

export interface PolicyObject extends KubeObject {
  spec?: unknown;
}

export interface ConfigPolicy {
  kind: PolicyKind;
  name: string;
  /** Empty if the schema refuses it. */
  spec: PolicySpec;
  /** What it sets. A field that can't be used is left out, and the others still count. */
  values: Partial<Resolved<WatchValues & RollValues>>;
  problems: Problem[];
}

/** What a namespace gives its workloads. */
export interface Inherited {
  annotations: Strings;
  /** Its own policies and the cluster's that select it, each sorted by name. */
  policies?: readonly ConfigPolicy[];
  /** The policies could not be listed, so `policies` has the last that were known, if any. */
  isUnreadable?: boolean;
}

export const NOTHING_INHERITED: Inherited = { annotations: {} };

/** In one namespace, or in the cluster, only this many policies count: the first by name. */
export const MAX_POLICIES = 100;

export function describeConfigPolicy(kind: PolicyKind, object: PolicyObject): ConfigPolicy {
  const name = object.metadata?.name ?? '';
  const parsed = v.safeParse(SPECS[kind], object.spec ?? {});
  if (!parsed.success) {
    const message = `spec.${v.getDotPath(parsed.issues[0]) ?? ''} is invalid, so the policy has no effect`;
    return { kind, name, spec: {}, values: {}, problems: [{ reason: 'InvalidSpec', message }] };
  }
  const spec: PolicySpec = parsed.output;
  const problems = Object.keys(object.spec ?? {})
    .filter((field) => !Object.hasOwn(SPECS[kind].entries, field))
    .map((field) => ({
      reason: 'UnknownField',
      message: `spec has the field ${quote(field)}, which this release does not know`,
    }));
  return { kind, name, spec, values: valuesOf(spec, `${kind}/${name}`, problems), problems };
}

function valuesOf(spec: PolicySpec, from: string, problems: Problem[]): ConfigPolicy['values'] {
  const plain = <T>(value: T | undefined) => (value === undefined ? undefined : { value, from });
  const parsed = <T>(
    text: string | undefined,
    parse: (text: string) => T | undefined,
    problem?: Problem,
  ) => {
    if (text === undefined) return undefined;
    const value = parse(text);
    if (value === undefined && problem) problems.push(problem);
    return value === undefined ? undefined : { value, text, from };
  };
  const warn = (message: string) => problems.push({ reason: 'InvalidSource', message });
  const patterns = (field: string) => (text: string) =>
    parseSourcePatterns(text, { annotation: `spec.${field}`, warn });
  const { notify, maxConcurrentRollouts: limit = 0 } = spec;
  return {
    hold: plain(spec.hold),
    window: parsed(spec.window, parseWindow, {
      reason: 'InvalidWindow',
      message: 'spec.window has no effect: its zone is unknown, or its schedule never opens',
    }),
    minInterval: parsed(spec.minInterval, parseDuration, {
      reason: 'InvalidMinInterval',
      message: 'spec.minInterval has no effect, since it is over a year',
    }),
    order: plain(spec.order),
    soak: parsed(spec.soak, parseDuration, {
      reason: 'InvalidSoak',
      message: 'spec.soak has no effect, since it is over a year',
    }),
    fleetSources: parsed(spec.fleetSources?.join(','), (text) => ({
      patterns: patterns('fleetSources')(text),
      limit,
    })),
    pin: plain(spec.pin),
    onFailure: plain(spec.onFailure),
    maxConcurrentRollouts: plain(spec.maxConcurrentRollouts),
    ignoreSources: parsed(spec.ignoreSources?.join(','), patterns('ignoreSources')),
    reloadSources: parsed(spec.reloadSources?.join(','), patterns('reloadSources')),
    notify: plain(notify && { secretName: notify.secretName, format: notify.format ?? 'json' }),
  };
}

/** The policies that apply in a namespace with these labels. */
export const policiesFor = (labels: Strings | undefined, all: readonly ConfigPolicy[]) =>
  all.filter(({ spec }) => selects(spec.namespaceSelector, labels));

/** Whether an origin, such as `ConfigPolicy/api`, is a policy. */
export const isPolicy = (from: string) => /^(?:Cluster)?ConfigPolicy\//.test(from);

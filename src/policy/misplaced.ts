// Finds annotations that were meant for confighash and that it would never read, such as
// `confighash.dev/windw`, or `confighash.dev/ignore` on a pod template.
import { diffChars } from 'diff';
import { relevantAnnotations, type Warn } from '../base/annotations.js';
import * as names from '../base/names.js';
import type { Strings } from '../base/objects.js';
import type { Settings } from '../base/settings.js';
import type { Workload } from '../kinds/workload.js';
import { ROLL_TABLE, WATCH_TABLE } from './table.js';

const isOurs = (name: string) => name.startsWith('confighash');
const annotationsIn = (rows: { annotations?: object }[]) =>
  rows.flatMap(({ annotations = {} }) => Object.keys(annotations)).filter(isOurs);

const ROWS = Object.values({ ...WATCH_TABLE, ...ROLL_TABLE });
const SETTINGS = annotationsIn(ROWS);
const INHERITED = annotationsIn(ROWS.filter(({ isInherited }) => isInherited));
const KNOWN = new Set<unknown>(Object.values(names));

/** How a ConfigPolicy says the same. */
const IN_A_POLICY: Record<string, string> = {
  [names.IGNORE]: "ignoreSources: ['*/*']",
  [names.IGNORE_SOURCES]: 'ignoreSources',
  [names.RELOAD_SOURCES]: 'reloadSources',
  [names.ORDER]: 'order',
  [names.SOAK]: 'soak',
  [names.HOLD]: 'hold',
  [names.WINDOW]: 'window',
  [names.MIN_INTERVAL]: 'minInterval',
  [names.PIN]: 'pin',
  [names.ON_FAILURE]: 'onFailure',
};

/** Each unknown name costs a comparison with every real one. */
const MAX_CHECKED = 5;

function warnOfUnknown(annotations: Strings, where: string, settings: Settings, warn: Warn) {
  const unknown = Object.keys(annotations).filter(
    (name) => isOurs(name) && !KNOWN.has(name) && name !== settings.annotation,
  );
  for (const name of unknown.slice(0, MAX_CHECKED)) {
    const shown = name.slice(0, 80);
    warn(`${shown}${where} is unknown, and has no effect; the nearest is ${nearestTo(shown)}`);
  }
}

function nearestTo(name: string): string {
  const distance = (real: string) =>
    diffChars(name.toLowerCase(), real)
      .filter(({ added, removed }) => added || removed)
      .reduce((sum, { count }) => sum + count, 0) /
    (name.length + real.length);
  const distances = SETTINGS.map(distance);
  return SETTINGS[distances.indexOf(Math.min(...distances))] ?? '';
}

export function warnOfMisplaced(
  { kind, annotations, templateAnnotations }: Workload,
  namespace: Strings,
  settings: Settings,
  warn: Warn,
): void {
  warnOfUnknown(annotations, '', settings, warn);
  warnOfUnknown(namespace, ' on the Namespace', settings, warn);
  // Many charts put one set of annotations in both places.
  const onTemplate = Object.entries(relevantAnnotations(templateAnnotations)).filter(
    ([name]) => !(name in annotations),
  );
  // The stamp may be under an earlier value of --annotation.
  const others = onTemplate.filter(([, value]) => !/^h[0-9a-f]{23}$/.test(value));
  warnOfUnknown(Object.fromEntries(others), ' on the pod template', settings, warn);
  for (const [name] of onTemplate.filter(([name]) => SETTINGS.includes(name))) {
    const policy = IN_A_POLICY[name] ? `, or write a ConfigPolicy with ${IN_A_POLICY[name]}` : '';
    warn(`${name} has no effect on the pod template; put it on the ${kind} itself${policy}`);
  }
  for (const name of SETTINGS.filter((each) => each in namespace && !INHERITED.includes(each)))
    warn(
      `${name} has no effect as an annotation of the Namespace; ${name === names.ENABLED ? 'it is a label there' : 'put it on each workload'}`,
    );
}

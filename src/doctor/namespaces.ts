import { ENABLED } from '../base/names.js';
import { ok, some, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';

export const enabling = (name: string) => `kubectl label namespace ${name} ${ENABLED}=true`;

export async function checkNamespaces(installation: Installation): Promise<Finding[]> {
  const { enabled, excluded } = await installation.namespaces();
  const listed = (await installation.settings())?.namespaces ?? [];
  const unlabelled = listed.filter((name) => !enabled.includes(name) && !excluded.has(name));
  return [
    enabled.length > 0
      ? ok(`enabled in ${some(enabled)}`)
      : warning('no namespace is enabled', enabling('NAMESPACE')),
    ...unlabelled.map((name) =>
      warning(`${name} is in --namespaces but is not labelled`, enabling(name)),
    ),
    ...[...excluded].map(([name, reason]) => {
      const unlabel = `kubectl label namespace ${name} ${ENABLED}-`;
      const fix = installation.isOffLimits(name)
        ? unlabel
        : `add it to watchNamespaces, or: ${unlabel}`;
      return warning(`the label on ${name} does nothing: ${reason}`, fix);
    }),
  ];
}

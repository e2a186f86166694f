// On an object that it applies, Flux removes whatever kubectl has added, such as the label from
// `kubectl label namespace shop confighash.dev/enabled=true`. It spares other field managers.
import { ownersOf } from './managers.js';
import { DUE, RECORD, REFUSED } from './names.js';
import type { ObjectMeta } from './objects.js';

/** The kubectl flag that Flux's docs give for a change that is to stay. */
export const SPARED_BY_FLUX = '--field-manager=flux-client-side-apply';

/** `kubectl rollout undo` copies these back, and the webhook restores them if Flux removes them. */
const NOT_SETTINGS = [RECORD, REFUSED, DUE];

/** Any value of these two settings that is not the default makes Flux leave kubectl's fields alone. */
const FLUX_DEFAULTS = {
  'kustomize.toolkit.fluxcd.io/ssa': 'override',
  'kustomize.toolkit.fluxcd.io/reconcile': 'enabled',
};

export function isTidiedByFlux(metadata: ObjectMeta | undefined): boolean {
  if (!metadata?.managedFields?.some(({ manager }) => manager === 'kustomize-controller'))
    return false;
  return Object.entries(FLUX_DEFAULTS).every(([name, usual]) =>
    [metadata.annotations, metadata.labels].every(
      (set) => (set?.[name] ?? usual).toLowerCase() === usual,
    ),
  );
}

/** The names of confighash's labels and annotations that Flux will remove at its next sync. */
export function removedByFlux(metadata: ObjectMeta | undefined): string[] {
  if (!isTidiedByFlux(metadata)) return [];
  return (['labels', 'annotations'] as const).flatMap((field) =>
    Object.keys(metadata?.[field] ?? {}).filter((name) => {
      if (!name.startsWith('confighash.dev/') || NOT_SETTINGS.includes(name)) return false;
      const owners = ownersOf(metadata, ['metadata', field, name]);
      return owners.length > 0 && owners.every(({ manager }) => manager?.startsWith('kubectl'));
    }),
  );
}

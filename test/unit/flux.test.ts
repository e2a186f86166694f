import { expect, test } from '@jest/globals';
import { removedByFlux } from '../../src/base/flux.js';
import { HOLD, RECORD } from '../../src/base/names.js';

const owning = (manager, ...names) => ({
  manager,
  fieldsV1: {
    'f:metadata': { 'f:annotations': Object.fromEntries(names.map((name) => [`f:${name}`, {}])) },
  },
});
const flux = owning('kustomize-controller');
const kubectl = owning('kubectl-annotate', HOLD, 'example.com/note');

test.each([
  ['set by kubectl', [flux, kubectl], {}, [HOLD]],
  ['set by kubectl edit', [flux, owning('kubectl-edit', HOLD)], {}, [HOLD]],
  ['without Flux', [kubectl], {}, []],
  ['also in Git', [owning('kustomize-controller', HOLD), kubectl], {}, []],
  ['set by the manager that Flux spares', [flux, owning('flux-client-side-apply', HOLD)], {}, []],
  ['that Flux merges', [flux, kubectl], { 'kustomize.toolkit.fluxcd.io/ssa': 'Merge' }, []],
  ['that Flux skips', [flux, kubectl], { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' }, []],
  ['beside a record that an undo owns', [flux, owning('kubectl', RECORD)], { [RECORD]: '{}' }, []],
])('a hold %s', (_, managedFields, more, removed) => {
  const annotations = { [HOLD]: 'true', 'example.com/note': 'x', ...more };
  expect(removedByFlux({ managedFields, annotations })).toEqual(removed);
});

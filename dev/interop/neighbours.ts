import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { find, Unavailable } from '../cluster/binaries.js';
import { hasOnlyLoopback } from './loopback.js';

const VARIABLE = 'CONFIGHASH_TEST_INTEROP';

/** The projects that `npm run test:interop` runs: their programs in the folder, and those on PATH. */
const NEIGHBOURS = {
  'argo-cd': { programs: ['argocd', 'git-verify-wrapper.sh'], onPath: ['git', 'redis-server'] },
  'argo-rollouts': { programs: ['rollouts-controller', 'kubectl-argo-rollouts'], onPath: [] },
  'cert-manager': {
    programs: ['cert-manager-controller', 'cert-manager-cainjector', 'cert-manager-webhook'],
    onPath: [],
  },
  'external-secrets': { programs: ['external-secrets'], onPath: [] },
  flux: { programs: ['source-controller', 'kustomize-controller'], onPath: ['git'] },
  kruise: { programs: ['kruise-manager'], onPath: [] },
  reloader: { programs: ['reloader'], onPath: [], hasNoCrds: true },
  wave: { programs: ['wave'], onPath: [], hasNoCrds: true },
};

export type Neighbour = keyof typeof NEIGHBOURS;
export const NEIGHBOUR_NAMES = Object.keys(NEIGHBOURS) as Neighbour[];

/** A file in the folder that the variable names, such as `argocd` or `crds/flux`. */
export const interopPath = (...parts: string[]) => resolve(process.env[VARIABLE] ?? '', ...parts);

/** Throws `Unavailable`, naming all that is lacking to run this project. */
export function findNeighbour(name: Neighbour): void {
  if (!process.env[VARIABLE]) {
    throw new Unavailable(`Set ${VARIABLE} to a folder of programs; see docs/development.md.`);
  }
  const { programs, onPath } = NEIGHBOURS[name];
  const crds = 'hasNoCrds' in NEIGHBOURS[name] ? [] : [join('crds', name)];
  const files = [...programs, ...crds].map((file) => interopPath(file));
  const lacking = [
    ...files.filter((file) => !existsSync(file)),
    ...onPath.filter((program) => !find(program)).map((program) => `${program} on PATH`),
  ];
  if (lacking.length > 0) throw new Unavailable(`It lacks ${lacking.join(', ')}.`);
  // Several of these programs listen on every address, whatever their flags say.
  if (!hasOnlyLoopback()) {
    throw new Unavailable('It needs a network of its own: run npm run test:interop.');
  }
}

/** Runs other projects' real programs against a control plane, for test/interop. */
import { mkdtempSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { waitFor } from '../../dev/cluster/process.js';
import { interopPath } from '../../dev/interop/neighbours.js';

/** Installs all of a project's CRDs, and returns once they are served. */
export async function installCrdsOf(plane, neighbour) {
  const files = ['-f', interopPath('crds', neighbour)];
  await plane.kubectl(['create', '--validate=false', ...files]);
  // kubectl fails on a CRD that has no conditions yet.
  await waitFor('the CRDs', () => plane.kubectl(['wait', '--for=condition=Established', ...files]));
}

/** An administrator's kubeconfig, a home of its own, and the folder of programs on PATH. */
const environment = (plane, env) => ({
  ...plane.env,
  HOME: mkdtempSync(join(plane.folder, 'home-')),
  TMPDIR: mkdtempSync(join(plane.folder, 'tmp-')),
  PATH: interopPath() + delimiter + process.env.PATH,
  ...env,
});

/** Starts one of their programs, which ends with the control plane. `output()` has its log. */
export const startProgram = (plane, program, args, env = {}) =>
  plane.spawn(program, interopPath(program), args, environment(plane, env));

/** Runs one of their commands to its end, and returns its result even if it fails. */
export const runProgram = (plane, program, args, env = {}) =>
  plane.run(interopPath(program), args, { env: environment(plane, env) });

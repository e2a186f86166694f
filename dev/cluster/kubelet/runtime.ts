import type { Values } from './config.js';
import type { Container, Pod } from './types.js';

/** One start of a container, with the config that it read then. */
export interface ContainerStart {
  pod: Pod;
  container: Container;
  env: Values;
  /** By their full paths. */
  files: Values;
}

/** After `hang` a container runs, but never passes its readiness probe. */
export type Outcome = 'ready' | 'crash' | 'hang';

/** Stands in for the container runtime, and for the programs in the images. */
export interface Runtime {
  /** The container runs, unready, until this answers. By default it is `outcomeByValues`. */
  start?: (started: ContainerStart) => Outcome | Promise<Outcome>;
  /** A deleted pod stays terminating until this answers. */
  stop?: (pod: Pod) => unknown;
}

/** A container that reads the value `bad` in any variable or file crashes, and with `hang` it hangs. */
export function outcomeByValues({ env, files }: ContainerStart): Outcome {
  const values = [...Object.values(env), ...Object.values(files)];
  if (values.includes('bad')) return 'crash';
  return values.includes('hang') ? 'hang' : 'ready';
}

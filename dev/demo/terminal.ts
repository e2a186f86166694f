import type { ControlPlane } from '../cluster/control-plane.js';
import { CONFIGHASH } from '../cluster/replica.js';
import { NAMESPACE, type Say } from './changes.js';

/** The commands that the demo runs, and a way to show what they print. */
export function terminal(plane: ControlPlane, say: Say) {
  const kubectl = async (...args: string[]) =>
    (await plane.kubectl(['-n', NAMESPACE, ...args])).stdout;
  const confighash = async (...args: string[]) => {
    const { stdout, stderr } = await plane.run(process.execPath, [
      CONFIGHASH,
      ...args,
      '-n',
      NAMESPACE,
    ]);
    return stdout + stderr;
  };
  const show = (output: string) => say(output.trimEnd().replace(/^(?=.)/gm, '  '));
  const demonstrate = async (...args: string[]) => {
    say(`\nconfighash ${args.join(' ')}`);
    show(await confighash(...args));
  };
  return { kubectl, confighash, show, demonstrate };
}

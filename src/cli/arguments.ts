/** The flags that may come before the command, and that take the next word as their value. */
export const WITH_VALUE = [
  '--kubeconfig',
  '--context',
  '--as',
  '--as-group',
  '-n',
  '--namespace',
  '--confighash-namespace',
  '-o',
  '--output',
  '-l',
  '--selector',
];

/** Moves the command to the front, so that `-n shop status` is `status -n shop`. */
export function commandFirst(args: readonly string[]): string[] {
  for (let index = 0; index < args.length; index++) {
    const arg = args[index] ?? '';
    if (WITH_VALUE.includes(arg)) index++;
    else if (!arg.startsWith('-')) return [arg, ...args.toSpliced(index, 1)];
  }
  return [...args];
}

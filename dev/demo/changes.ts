import { fileURLToPath } from 'node:url';

export const EXAMPLES = fileURLToPath(new URL('../../examples', import.meta.url));
export const NAMESPACE = 'shop';
export const SECRET = 'credentials';

export type Say = (line: string) => void;

/** The edits that both demos make to the Secret in examples/. */
export const CHANGES = [
  {
    title: 'Rotating db-password, which only web reads',
    key: 'db-password',
    value: 'example-three',
  },
  { title: 'Editing runbook, which nothing reads', key: 'runbook', value: 'Rotate monthly.' },
];

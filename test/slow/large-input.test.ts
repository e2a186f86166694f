import { expect, test } from '@jest/globals';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';

const podWith = (items) =>
  `apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\nspec:\n  containers:\n  - name: a\n    image: a\n    args: [${Array(items).fill('a')}]\n`;

needs('control-plane')('a very long list in a manifest', () => {
  const cluster = useCluster({ controllers: false });
  const inHeapOf = (megabytes, command, items) =>
    cluster.confighash([command, '-f', cluster.plane.write('pod.yaml', podWith(items))], {
      env: { NODE_OPTIONS: `--max-old-space-size=${megabytes}` },
    });

  test.each([
    ['stamp', 0, /manifest-hash/],
    ['diff', 1, /^missing/],
  ])(
    '%s answers for 200,000 items, and refuses 2,000,000 that would not fit',
    async (command, code, answer) => {
      expect(await inHeapOf(256, command, 200_000)).toEqual({
        code,
        stdout: expect.stringMatching(answer),
        stderr: '',
      });
      expect(await inHeapOf(256, command, 2_000_000)).toEqual({
        code: 2,
        stdout: '',
        stderr: expect.stringMatching(/pod\.yaml, document 1.*too large/),
      });
    },
  );
});

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ControlPlane } from '../../dev/cluster/control-plane.js';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { sleep } from '../../src/support/time.js';
import { CORPUS } from '../support/corpus.js';
import { median } from './stage.js';

const MANIFESTS = join(CORPUS, 'argo-cd/ha-namespace-install.yaml');
const ROUNDS = 25;
const BAR = 1;
const LONG_LIST = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{args: [${Array(200_000).fill('a')}]}]}}`;

/** Whole runs of `confighash diff` and `kubectl diff --server-side`, in turn, on synced objects. */
export async function benchDiff() {
  if (!existsSync(MANIFESTS)) return [];
  const plane = await ControlPlane.start({ controllers: false });
  try {
    await plane.kubectl(['apply', '--server-side', '-f', MANIFESTS]);
    // Node would parse this bundle at start-up, and neither program needs it for a kubeconfig's CA.
    const env = { NODE_EXTRA_CA_CERTS: undefined };
    const time = async (program, args, codes) => {
      // The server goes on collecting one program's garbage after it has exited.
      await sleep(500);
      const start = performance.now();
      const { code, stderr } = await plane.run(program, [...args, '-f', MANIFESTS], { env });
      if (!codes.includes(code ?? -1)) throw new Error(`${program} exited with ${code}: ${stderr}`);
      return performance.now() - start;
    };
    const [ours, theirs] = [[], []];
    for (let round = 0; round <= ROUNDS; round++) {
      ours.push(await time(process.execPath, [CONFIGHASH, 'diff'], [0]));
      // 1 is a finished comparison too: a dry run can raise an object's generation and nothing else.
      theirs.push(await time(plane.binaries.kubectl, ['diff', '--server-side'], [0, 1]));
    }
    // The first round fills the caches of both programs and of the server.
    const [own, kubectl] = [median(ours.slice(1)), median(theirs.slice(1))];
    const long = plane.write('long.yaml', LONG_LIST);
    const peakOf = async (command) => {
      const report =
        'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';
      const { stderr } = await plane.run(process.execPath, [
        '--import',
        report,
        CONFIGHASH,
        command,
        '-f',
        long,
      ]);
      const peak = Math.round((Number(stderr) * 1024) / 1e6);
      return {
        measure: `Peak memory of \`${command}\` for a list of 200,000 items`,
        result: `${peak} MB`,
        bar: '200 MB',
        met: peak <= 200,
      };
    };
    return [
      await peakOf('stamp'),
      await peakOf('diff'),
      {
        measure: `\`diff\` of Argo CD's HA manifests against \`kubectl diff --server-side\`, median of ${ROUNDS}`,
        result: `${(kubectl / own).toFixed(2)} times as fast (${own.toFixed(0)} ms against ${kubectl.toFixed(0)} ms)`,
        bar: 'no slower',
        met: kubectl / own >= BAR,
      },
    ];
  } finally {
    await plane.stop();
  }
}

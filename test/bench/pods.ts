import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { consumerOf, median, range, seconds, sourceOf, Stage, timed, times } from './stage.js';

const PODS = 5000;
const COMMANDS = ['status', 'wait deploy/web --timeout=0s', 'why secret/db'];
const REPORT_PEAK = `--import=data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))`;

/** The commands over one Deployment with 5,000 pods, against kubectl reading the same pods. */
export const benchPods = () =>
  Stage.run([], async (stage) => {
    const { plane } = stage;
    const scene = await stage.scene();
    await scene.kubectl(['create', 'serviceaccount', 'default']);
    const web = consumerOf('web', ['secret/db']);
    const { metadata, spec } = (await scene.put(sourceOf('secret/db'), web)).spec.template;
    const shared = {
      ...metadata,
      labels: { ...metadata.labels, 'pod-template-hash': 'abc' },
      ownerReferences: [
        { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web-abc', uid: '1', controller: true },
      ],
    };
    const pod = (index) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { ...shared, name: `web-${index}` },
      spec,
    });
    await stage.create(scene, range(PODS).map(pod));
    const here = ['-n', scene.namespace];

    const measure = async (line, state) => {
      const rounds = [];
      while (rounds.length < 3) {
        const base = await timed(() => plane.kubectl(['get', 'pods', '-ojson', ...here]));
        let result;
        const args = [REPORT_PEAK, CONFIGHASH, ...line.split(' '), ...here];
        const ms = await timed(async () => (result = await plane.run(process.execPath, args)));
        if (!result.stdout.includes(String(PODS)))
          throw new Error(`${line} missed pods: ${result.stderr}`);
        rounds.push([ms, base, Number(result.stderr.trim().split('\n').at(-1)) * 1024]);
      }
      const [ms, base, bytes] = range(3).map((column) => median(rounds.map((row) => row[column])));
      return {
        measure: `${line}, ${state}, against kubectl get pods -o json`,
        result: `${times(ms / base)} (${seconds(ms)} against ${seconds(base)}), ${Math.round(bytes / 1e6)} MB`,
        bar: '',
        met: true,
      };
    };

    const { generation } = (await scene.patch(web, { spec: { replicas: PODS } })).metadata;
    const updated = { observedGeneration: generation, replicas: PODS, updatedReplicas: PODS };
    // While a workload is unavailable, the commands read its pods whole to tell which are failing.
    const rows = [];
    for (const [state, ready] of Object.entries({ available: PODS, unavailable: PODS - 1 })) {
      const status = { ...updated, readyReplicas: ready, availableReplicas: ready };
      await scene.patch(web, { status }, '/status');
      for (const line of COMMANDS) rows.push(await measure(line, state));
    }
    return rows;
  });

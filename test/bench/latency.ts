import { registerWebhook } from '../../dev/cluster/registration.js';
import { consumerOf, range, sourceOf, Stage, times } from './stage.js';

/** Every third is a Secret. */
const mixed = (count) =>
  range(count).map((index) => `${index % 3 === 2 ? 'secret' : 'configmap'}/source-${index}`);

export const benchLatency = () =>
  Stage.run([], async (stage) => {
    const deploy = async (server, ids, others = 0) => {
      const scene = await stage.scene(server);
      const unrelated = range(others).map(
        (index) => `${index % 2 ? 'secret' : 'configmap'}/other-${index}`,
      );
      await stage.create(
        scene,
        [...ids, ...unrelated].map((id) => sourceOf(id)),
      );
      await stage.create(scene, [consumerOf('web', ids)]);
      return scene;
    };
    const [idle, ours] = [await deploy('idle', mixed(3)), await deploy('confighash', mixed(3))];
    const wide = [await deploy('idle', mixed(36)), await deploy('confighash', mixed(36))];
    const crowded = await deploy('confighash', mixed(3), 5000);
    await stage.startBaseline('idle');

    const floors = [await deploy('floor', mixed(3)), await deploy('patching', mixed(3))];
    await stage.startBaseline('floor');
    await stage.startBaseline('patching');
    const [floor, least, patched, three, wideFloor, many, among] = await stage.interleave(
      [idle, ...floors, ours, ...wide, crowded],
      'web',
      600,
    );
    for (const scene of [idle, ours])
      await scene.annotate(consumerOf('web', []), { note: 'first' });
    const [editFloor, edit] = await stage.interleave(
      [idle, ours],
      'web',
      600,
      '/metadata/annotations/note',
    );

    // No condition is cheaper than one that is always false, so this is the most that any could save.
    const [bare, filtered] = [await deploy('confighash', []), await deploy('filtered', [])];
    await registerWebhook(stage.plane, {
      name: 'filtered',
      label: 'filtered',
      url: stage.replica.webhookUrl,
      matchConditions: [{ name: 'never', expression: 'false' }],
    });
    const [called, skipped] = await stage.interleave([bare, filtered], 'web', 600);
    const degraded = await stage.replica.metric('confighash_admissions_total{outcome="degraded"}');
    const stamped = await stage.replica.metric('confighash_admissions_total{outcome="stamped"}');
    if (degraded > 0 || stamped < 2700) throw new Error('confighash did not stamp every update');
    const row = (measure, ms, base, bar?) => ({
      measure,
      result: `${times(ms / base)} (${ms.toFixed(2)} ms against ${base.toFixed(2)} ms)`,
      bar: bar ? `${bar}x` : '',
      met: !bar || ms / base <= bar,
    });
    return [
      row(
        'Deploy with 2 ConfigMaps and a Secret, against the fresh-read floor',
        three,
        least,
        1.15,
      ),
      row('The same, against a floor that also patches an annotation', three, patched),
      row('The same, against the idle webhook', three, floor),
      row('A change of an annotation, against the idle webhook', edit, editFloor, 1.2),
      row('Deploy without sources, against one that matchConditions keep away', called, skipped),
      row('Update with 36 sources, against the idle webhook', many, wideFloor, 3),
      row('3 sources among 5,000 other objects, against 3 alone', among, three, 1.2),
    ];
  });

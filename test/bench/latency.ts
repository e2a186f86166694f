import { consumerOf, range, sourceOf, Stage, times } from './stage.js';

/** Every third is a Secret. */
const mixed = (count) =>
  range(count).map((index) => `${index % 3 === 2 ? 'secret' : 'configmap'}/source-${index}`);
const CONFIG_MAPS = range(3).map((index) => `configmap/source-${index}`);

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
    const [idle, ours, cached] = [
      await deploy('idle', mixed(3)),
      await deploy('confighash', mixed(3)),
      await deploy('informer', mixed(3)),
    ];
    const wide = [await deploy('idle', mixed(36)), await deploy('confighash', mixed(36))];
    const crowded = await deploy('confighash', mixed(3), 5000);
    const oneKind = await deploy('confighash', CONFIG_MAPS);
    await stage.startBaseline('idle');
    await stage.startBaseline('informer', [cached]);

    const [floor, three, stale, wideFloor, many, among, alike] = await stage.interleave(
      [idle, ours, cached, ...wide, crowded, oneKind],
      'web',
      600,
    );
    const degraded = await stage.replica.metric('confighash_admissions_total{outcome="degraded"}');
    const stamped = await stage.replica.metric('confighash_admissions_total{outcome="stamped"}');
    if (degraded > 0 || stamped < 3600) throw new Error('confighash did not stamp every update');
    const row = (measure, ms, base, bar?) => ({
      measure,
      result: `${times(ms / base)} (${ms.toFixed(2)} ms against ${base.toFixed(2)} ms)`,
      bar: bar ? `${bar}x` : '',
      met: !bar || ms / base <= bar,
    });
    return [
      row('Update with 2 ConfigMaps and a Secret, against the idle webhook', three, floor, 1.6),
      row('Update with 3 ConfigMaps, against the idle webhook', alike, floor, 1.6),
      row('The informer design, which can be stale', stale, floor),
      row('Update with 36 sources, against the idle webhook', many, wideFloor, 3),
      row('3 sources among 5,000 other objects, against 3 alone', among, three, 1.2),
    ];
  });

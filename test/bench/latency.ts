import { consumerOf, range, sourceOf, Stage, times } from './stage.js';

const idsOf = (count) =>
  range(count).map((index) => `${index % 3 === 2 ? 'secret' : 'configmap'}/source-${index}`);

export const benchLatency = () =>
  Stage.run([], async (stage) => {
    const deploy = async (server, sources, others = 0) => {
      const scene = await stage.scene(server);
      const unrelated = range(others).map(
        (index) => `${index % 2 ? 'secret' : 'configmap'}/other-${index}`,
      );
      await stage.create(
        scene,
        [...idsOf(sources), ...unrelated].map((id) => sourceOf(id)),
      );
      await stage.create(scene, [consumerOf('web', idsOf(sources))]);
      return scene;
    };
    const [idle, ours, cached] = [
      await deploy('idle', 3),
      await deploy('confighash', 3),
      await deploy('informer', 3),
    ];
    const wide = [await deploy('idle', 36), await deploy('confighash', 36)];
    const crowded = await deploy('confighash', 3, 5000);
    await stage.startBaseline('idle');
    await stage.startBaseline('informer', [cached]);

    const [floor, three, stale, wideFloor, many, among] = await stage.interleave(
      [idle, ours, cached, ...wide, crowded],
      'web',
      600,
    );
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
      row('Update with 3 sources, against the idle webhook', three, floor, 1.6),
      row('The informer design, which can be stale', stale, floor),
      row('Update with 36 sources, against the idle webhook', many, wideFloor, 3),
      row('3 sources among 5,000 other objects, against 3 alone', among, three, 1.2),
    ];
  });

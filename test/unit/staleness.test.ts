import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { formatTime } from '../../src/base/duration.js';
import { HOLD, RECORD } from '../../src/base/names.js';
import { describePod, ownerKey } from '../../src/kinds/pod.js';
import { ageOf, isStaleByAge, isStaleByStamp } from '../../src/status/staleness.js';
import { allOf, keyOf, reading, secret, workload } from '../support/objects.js';
import { copy, testKey, World } from '../support/world.js';

/** A Deployment with three pods, each of which holds what the Secret had when its container started. */
class App {
  world = new World({ flapLimit: { rolls: 0, periodMs: 0 } });
  value = 'a';
  images = 0;
  keys = 1;

  constructor(isAdopted) {
    this.world.setBy('helm', secret('db', { p: 'a' })).later(5000);
    const web = workload('Deployment', 'web', { ...reading('secret/db'), spec: { replicas: 3 } });
    if (isAdopted) this.world.existing(web);
    else this.world.write(web);
    this.isServed = !isAdopted;
    this.pods = [0, 1, 2].map(() => this.newPod(this.template));
    this.do('wait');
  }

  get template() {
    return JSON.stringify(this.world.stored.spec.template);
  }

  newPod(template) {
    return { template, createdAt: this.world.now, startedAt: this.world.now, value: this.value };
  }

  /** Does one thing, checks before the controller has acted and after, and lets time pass. */
  do(action, argument?) {
    const { world } = this;
    this[action](argument);
    for (const act of [
      () => this.isServed && world.nudge({ type: 'go' }),
      () => world.later(5000),
    ]) {
      const updated = this.pods.filter(({ template }) => template === this.template).length;
      world.stored.status = { replicas: 3, updatedReplicas: updated, availableReplicas: 3 };
      const wrong = this.pods.filter((pod) => !this.isStale(pod) && pod.value !== this.value);
      expect(wrong).toEqual([]);
      act();
    }
    return this;
  }

  isStale({ template, createdAt, startedAt }) {
    const { metadata, spec } = JSON.parse(template);
    const containerStatuses = [
      { name: 'app', state: { running: { startedAt: formatTime(startedAt) } } },
    ];
    const pod = {
      metadata: { ...metadata, creationTimestamp: formatTime(createdAt) },
      spec,
      status: { containerStatuses },
    };
    return isStaleByStamp(this.world.status, describePod(pod));
  }

  get stale() {
    return this.pods.map((pod) => Number(this.isStale(pod))).join('');
  }

  wait() {}
  enable() {
    this.isServed = true;
  }
  set(value) {
    if (value !== this.value) this.world.setBy('helm', secret('db', { p: (this.value = value) }));
  }
  hold(isOn) {
    if (this.isServed) this.world.annotate({ [HOLD]: String(isOn) });
  }
  deploy(image = `app:new-${++this.images}`) {
    const next = copy(this.world.stored);
    next.spec.template.spec.containers[0].image = image;
    if (this.isServed) this.world.write(next);
  }
  newKey() {
    this.world.key = testKey(++this.keys);
  }
  restartContainer(index) {
    Object.assign(this.pods[index], { startedAt: this.world.now, value: this.value });
  }
  recreatePod(index) {
    this.pods[index] = this.newPod(this.pods[index].template);
  }
  updatePod(index) {
    if (this.pods[index].template !== this.template) this.pods[index] = this.newPod(this.template);
  }
  finish() {
    for (const index of [0, 1, 2]) this.updatePod(index);
  }
}

describe('by its stamp', () => {
  test('no pod with an old value ever counts as current, and a restart leaves none stale', () => {
    const action = (name, ...values) =>
      fc.tuple(fc.constant(name), fc.constantFrom(...(values.length ? values : [undefined])));
    const actions = fc.oneof(
      { weight: 4, arbitrary: action('set', 'a', 'b', 'c') },
      { weight: 2, arbitrary: action('hold', true, false) },
      action('deploy', 'app:1', 'app:2'),
      ...['restartContainer', 'recreatePod', 'updatePod'].map((name) => action(name, 0, 1, 2)),
      ...['enable', 'newKey', 'finish'].map((name) => action(name)),
    );
    const property = fc.property(
      fc.boolean(),
      fc.array(actions, { maxLength: 20, size: 'max' }),
      (isAdopted, steps) => {
        const app = new App(isAdopted);
        for (const step of steps) app.do(...step);
        expect(app.do('enable').do('deploy').do('finish').stale).toBe('000');
      },
    );
    fc.assert(property, { seed: 12, numRuns: 150 });
  });

  test('pods turn current one by one, and a new image alone makes none stale', () => {
    const app = new App(false);
    expect(app.do('deploy').stale).toBe('000');
    expect(app.do('set', 'b').stale).toBe('111');
    expect(app.do('updatePod', 1).stale).toBe('101');
  });

  test.each([
    ['held', (app) => app.do('hold', true)],
    ['rolling', (app) => app],
  ])(
    'a change that is taken back while %s leaves stale only what started meanwhile',
    (_, begin) => {
      const app = begin(new App(false))
        .do('set', 'b')
        .do('restartContainer', 0)
        .do('recreatePod', 1);
      expect(app.do('set', 'a').stale).toBe('110');
      expect(app.do('restartContainer', 0).stale).toBe('010');
    },
  );

  test('adoption and a new key doubt only the pods that are older than the config', () => {
    const adopted = new App(true).do('set', 'b').do('restartContainer', 2).do('enable');
    expect(adopted.stale).toBe('110');
    expect(new App(true).do('enable').do('newKey').stale).toBe('000');
    expect(new App(false).do('hold', true).do('set', 'b').do('newKey').stale).toBe('111');
  });

  test('a record from before there were notes is trusted only if the stamp agrees with it', () => {
    const stripped = (app) => {
      const { annotations } = app.world.stored.metadata;
      annotations[RECORD] = JSON.stringify({ ...app.world.record, notes: undefined });
      return app.stale;
    };
    expect(stripped(new App(true).do('set', 'b').do('enable'))).toBe('111');
    expect(stripped(new App(false).do('set', 'b').do('finish'))).toBe('000');
  });
});

describe('by its age', () => {
  const time = (second) => formatTime(second * 1000);
  const entry = (manager, second, ...keys) => ({
    manager,
    time: time(second),
    fieldsV1:
      keys.length > 0
        ? { 'f:data': Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) }
        : { 'f:metadata': {} },
  });
  const ROTATED = [entry('helm', 100, 'user'), entry('vault', 1000, 'password')];
  const READS = {
    all: { envFrom: [allOf('secret/db')] },
    user: { env: [keyOf('secret/db', 'user')] },
    files: { volumeMounts: [{ name: 'v' }] },
    nothing: {},
  };
  function isStale({
    reads = 'all',
    created = 500,
    started = created,
    version = 30,
    writes = ROTATED,
    born = 100,
    ...rest
  }) {
    const running = (second) => ({ running: { startedAt: time(second) } });
    const pod = describePod({
      metadata: { creationTimestamp: time(created), resourceVersion: String(version) },
      spec: {
        nodeName: 'node',
        containers: [{ name: 'app', ...READS[reads] }],
        initContainers: [{ name: 'init', ...READS[rest.init ?? 'nothing'] }],
        volumes: [{ name: 'v', secret: { secretName: 'db' } }],
      },
      status: { containerStatuses: [{ name: 'app', state: running(started) }] },
    });
    const age = ageOf('secret', {
      creationTimestamp: time(born),
      resourceVersion: '20',
      managedFields: writes,
    });
    return isStaleByAge(pod, new Map([['secret/db', age]]));
  }

  test.each([
    ['started before the change', {}, true],
    ['started in the second of the change', { started: 1000 }, true],
    ['restarted after it', { started: 1001 }, false],
    [
      'restarted after it, but its init container read the old value',
      { started: 1001, init: 'all' },
      true,
    ],
    ['started after it by a clock that is ahead', { started: 1001, version: 19 }, true],
    ["reads only another manager's key", { reads: 'user', version: 19 }, false],
    ['has the volume but does not mount it', { reads: 'nothing' }, false],
    ['restarted before its files can have been updated', { reads: 'files', started: 1060 }, true],
    ['restarted well after that', { reads: 'files', started: 1200 }, false],
    ['waited for the source to be created', { reads: 'files', started: 1001, born: 1000 }, false],
    ['is older than a source that was created anew', { born: 1000 }, true],
    [
      'is older than a label on the source',
      { created: 2000, version: 19, writes: [...ROTATED, entry('kubectl-label', 3000)] },
      false,
    ],
    ['is older than a write that left no time', { created: 2000, version: 19 }, true],
    ['reads a source that has no managers', { created: 2000, writes: [] }, true],
  ])('a container that %s', (_, facts, expected) => expect(isStale(facts)).toBe(expected));
});

test('a pod belongs to its Deployment, even one whose name was cut short', () => {
  const ownerOf = (kind, name) =>
    ownerKey(
      describePod({
        metadata: {
          name: 'p',
          labels: { 'pod-template-hash': '5d59d67564' },
          ownerReferences: [{ kind, name, controller: true }],
        },
      }).owner,
    );
  const long = 'w'.repeat(253);
  expect(ownerOf('ReplicaSet', 'web-5d59d67564')).toBe('Deployment/web');
  expect(ownerOf('ReplicaSet', `${long.slice(0, 242)}-5d59d67564`)).toBe(
    ownerKey({ kind: 'Deployment', name: long }),
  );
  expect(ownerOf('ReplicaSet', 'by-hand')).toBe('ReplicaSet/by-hand');
});

// What pods should be running. It shares no code with confighash and knows nothing of digests.
// Each allowance that is marked "limit" is one that docs/reference/limits.md states.

const MISSING = Symbol('missing');

/** What a reference `{ id, key?, optional }` shows to a pod. */
function valueOf({ id, key, optional }, config) {
  const data = config.get(id);
  const value = key ? data?.[key] : data && JSON.stringify(Object.entries(data).sort());
  return value ?? (optional ? 'absent' : MISSING);
}

/** One workload, fed with what happened to it in the order in which etcd stored it. */
export class Expectation {
  references = [];
  ignored = false;
  enabled = true;
  /** Each change to what it reads pays for one roll. */
  #credit = 0;
  /** Nothing has happened since it was known that it must not roll. */
  #frozen = false;
  /** By source: the last value, the values since pods were last known, and those they may have. */
  #sources = new Map();
  /** The sources that may be on record. */
  #everRead = new Set();

  /** `certain` is false if confighash may not have seen the write, or not have been able to read. */
  deployed(references, config, certain) {
    const before = new Map(this.references.map((each) => [each.id, JSON.stringify(each)]));
    this.references = references;
    if (certain) return this.#synchronize(config);
    for (const reference of references) {
      const { id } = reference;
      // Limit: a source that is first read while confighash is away is adopted as found.
      if (before.get(id) !== JSON.stringify(reference)) {
        const source = this.#track(reference, config);
        source.unknown = true;
        // Limit: if it was read in another way before, its old digest no longer compares.
        if (this.#everRead.has(id)) this.#credit += 1;
      }
      this.#everRead.add(id);
      if (valueOf(reference, config) === MISSING) this.#sources.get(id).unknown = true;
    }
    this.#frozen = false;
    this.#started();
  }

  ignore(ignored, config, certain) {
    this.ignored = ignored;
    if (certain) this.#synchronize(config);
    else this.forget();
  }

  /** Limit: adoption, and a new key, take it that pods have the config of that moment. */
  forget() {
    for (const source of this.#sources.values()) source.unknown = true;
    this.#frozen = false;
  }

  /** Its namespace's label was changed. */
  thaw() {
    this.#frozen = false;
  }

  configChanged(config) {
    for (const reference of this.references) {
      const source = this.#sources.get(reference.id);
      const value = valueOf(reference, config);
      if (value === MISSING) continue;
      // Limit: a source that arrives late is recorded a moment after it does.
      if (source.last === MISSING) source.unknown = true;
      else if (value !== source.last) this.#credit += 1;
      source.last = value;
      source.since.add(value);
    }
    if (!this.ignored && !this.#isBlocked(config)) this.#frozen &&= !this.enabled;
  }

  /** Returns what is wrong with a roll that nobody asked for, if anything. */
  rolled() {
    this.#started();
    if (this.#frozen) return 'a roll while it was ignored, disabled or missing a source';
    return this.#credit-- > 0 ? undefined : 'a needless roll';
  }

  /** Returns what is wrong now that confighash is idle, if anything. */
  settled(config, enabled) {
    this.enabled = enabled;
    if (!enabled || (!this.ignored && this.#isBlocked(config))) {
      this.#frozen = true;
      return undefined;
    }
    const stale = this.references.find((reference) => {
      const { unknown, pods } = this.#sources.get(reference.id);
      return !this.ignored && !unknown && !pods.has(valueOf(reference, config));
    });
    this.#synchronize(config);
    return stale && `a missed change of ${stale.id}`;
  }

  /** Limit: a change that is reverted before its roll is no roll, so any of these may be on record. */
  #started() {
    for (const source of this.#sources.values()) source.pods = new Set(source.since);
  }

  #synchronize(config) {
    for (const reference of this.references) this.#track(reference, config);
    this.#everRead = new Set(this.references.map(({ id }) => id));
    this.#credit = 0;
    this.#frozen = this.ignored;
    this.enabled = true;
  }

  #track(reference, config) {
    const last = valueOf(reference, config);
    const source = { last, since: new Set([last]), pods: new Set([last]), unknown: false };
    this.#sources.set(reference.id, source);
    return source;
  }

  #isBlocked(config) {
    return this.references.some((reference) => valueOf(reference, config) === MISSING);
  }
}

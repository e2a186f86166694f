const IN_WAVES = /a second canary|more rollouts than the limit/;

/**
 * Each takes one fix out of the source, and names the violation that must follow. `firstEpisode` only
 * saves time: if that episode no longer finds it, a later one does.
 */
export const MUTANTS = {
  'a paused canary counts as gone': {
    file: 'src/pacing/wave-rollout.ts',
    from: "status.reason === 'NoPods'",
    to: "status.reason === 'NoPods' || progress.frozen",
    violation: IN_WAVES,
    firstEpisode: 4,
  },
  'a restarted canary is forgotten': {
    file: 'src/stamping/deploy.ts',
    from: 'if (unfinished && takesTurns',
    to: 'if (false && takesTurns',
    violation: IN_WAVES,
    firstEpisode: 2,
  },
  'an old failure halts nothing': {
    file: 'src/pacing/waves.ts',
    from: 'rollout.failed &&\n',
    to: 'rollout.failed && rollout.at >= waiting.since - 60 &&\n',
    violation: /a second canary|which \S+ refuses/,
    firstEpisode: 1,
  },
  'a rollout proves keys that it does not read': {
    file: 'src/controller/waves/readers.ts',
    from: '!hasChanged(observed, value) && this.#reads(observed, value)',
    to: '!hasChanged(observed, value)',
    violation: IN_WAVES,
    firstEpisode: 1,
  },
  'the way back is guessed from the status at the next roll': {
    file: 'src/stamping/proof.ts',
    from: 'return isProven && ',
    to: 'return isProven && update.stored?.progress.isAvailable && ',
    violation: /a rollback to .* not the last proven|a rollback by hand to|a rollback is due/,
    firstEpisode: 31,
  },
  'a rollout that had no pods counts as complete': {
    file: 'src/rollout/status.ts',
    from: 'proof.unproven || !isUniform(progress) || available === 0 ||',
    to: '!isUniform(progress) ||',
    violation: /no pod has ever been ready|a rollback is due|not the last proven/,
    firstEpisode: 15,
  },
  'a new key voids the proof': {
    file: 'src/stamping/proof.ts',
    from: 'isStored && (proof.proven ?? proof.unproven) ?',
    to: '!context.isRecorded ? {} : isStored && (proof.proven ?? proof.unproven) ?',
    violation: /a rollback is due|not the last proven/,
    firstEpisode: 16,
  },
  'a new key voids the canary': {
    file: 'src/stamping/context.ts',
    from: ', rollout: update.record?.rollout }',
    to: ' }',
    violation: IN_WAVES,
    firstEpisode: 21,
  },
  'an innocent ConfigMap stays refused when the bad one is fixed': {
    file: 'src/stamping/refusal.ts',
    from: '.filter((group) => group.every(isAsRefused))',
    to: '.map((group) => group.filter(isAsRefused))',
    violation: /neither refused nor halted|never came/,
    firstEpisode: 8,
  },
  'a later order does not wait': {
    file: 'src/pacing/waves.ts',
    from: 'candidate.order === 0 ||',
    to: 'true ||',
    violation: /has a lower order/,
    firstEpisode: 3,
  },
  'config is proven without its soak': {
    file: 'src/rollout/status.ts',
    from: 'proof.unproven ? policy.soak.value : 0',
    to: '0',
    violation: /second canary|has a lower order|more rollouts than/,
    firstEpisode: 1,
  },
  'each copy in a fleet has its own canary': {
    file: 'src/controller/fleets/job.ts',
    from: '`${name} ${content}`',
    to: '`${name} ${content} ${workload.namespace}`',
    violation: /in the fleet/,
    firstEpisode: 5,
  },
  'an urgent roll brings every pinned ConfigMap': {
    file: 'src/stamping/effective-sources.ts',
    from: '(id) => urgent &&',
    to: '(id) => urgent === null &&',
    violation: /an urgent roll/,
    firstEpisode: 20,
  },
};

import { relative } from 'node:path';

const SKIPPED = /\[skipped: ([^\]]+)\]/;

/** Says loudly what `needs` skipped. In CI that fails the run, unless only the corpus is absent. */
export default class SkipReporter {
  #error;

  onRunComplete(_contexts, { testResults }) {
    const files = new Map();
    for (const { testFilePath, testResults: tests } of testResults) {
      for (const { fullName } of tests) {
        const need = SKIPPED.exec(fullName)?.[1];
        if (need) files.set(need, (files.get(need) ?? new Set()).add(relative('', testFilePath)));
      }
    }
    const advice = {
      ...JSON.parse(process.env.CONFIGHASH_TEST_UNAVAILABLE),
      corpus: 'Set CONFIGHASH_TEST_CORPUS to a folder of manifests; see docs/development.md.',
    };
    const rule = '!'.repeat(78);
    for (const [need, skipped] of files) {
      const list = [...skipped].sort().join('\n  ');
      console.error(`\n${rule}\nSKIPPED for want of ${need}:\n  ${list}\n${advice[need]}\n${rule}`);
      if (process.env.CI && need !== 'corpus') this.#error = new Error('CI may skip no suite');
    }
  }

  getLastError() {
    return this.#error;
  }
}

import config from './jest.config.js';

// The other projects' programs have fixed ports, so one suite runs at a time.
export default {
  ...config,
  testMatch: ['<rootDir>/test/interop/*.test.ts'],
  maxWorkers: 1,
  maxConcurrency: 6,
  testTimeout: 300_000,
};

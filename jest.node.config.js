import config from './jest.config.js';

// An emulated node takes both cores.
export default {
  ...config,
  testMatch: ['<rootDir>/test/node/*.test.ts'],
  maxWorkers: 1,
  testTimeout: 420_000,
};

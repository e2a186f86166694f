import config from './jest.config.js';

export default {
  ...config,
  testMatch: ['<rootDir>/test/slow/*.test.ts'],
  // Stories that run side by side mostly wait for pods and timers.
  maxConcurrency: 10,
};

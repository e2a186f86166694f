export default {
  testMatch: ['<rootDir>/test/(unit|e2e)/*.test.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  transform: { '\\.ts$': ['ts-jest', { useESM: true }] },
  globalSetup: '<rootDir>/test/support/global-setup.js',
  reporters: ['default', '<rootDir>/test/support/skip-reporter.js'],
  // Each worker has a control plane, which keeps about one core busy.
  maxWorkers: 2,
  testTimeout: 180_000,
};

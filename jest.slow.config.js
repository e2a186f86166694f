import config from './jest.config.js';

export default { ...config, testMatch: ['<rootDir>/test/slow/*.test.ts'] };

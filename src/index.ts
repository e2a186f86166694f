export { compare, type CompareOptions, type Verdict } from './drift/compare.js';
export { configStamp, type StampOptions } from './drift/config-stamp.js';
export { manifestHash } from './drift/manifest-hash.js';
export { findReferences, type KeyUse, type Reference } from './sources/references.js';

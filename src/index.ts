export { findReferences, type KeyUse, type Reference } from './stamping/references.js';

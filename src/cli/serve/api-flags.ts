import { flag, port } from '../options.js';

export interface ApiOptions {
  apiPort: number;
}

export const API_FLAGS = [
  flag('--api-port <port>', 'the HTTPS port of the hash API', port, '8443'),
];

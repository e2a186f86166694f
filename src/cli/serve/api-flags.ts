import { InvalidArgumentError, Option } from 'commander';
import { flag, listOf, port } from '../options.js';

export interface ApiOptions {
  apiPort: number;
  disableApi: boolean;
  apiAudiences: string[];
}

function truth(text: string): boolean {
  if (text === 'true' || text === 'false') return text === 'true';
  throw new InvalidArgumentError('Use true or false.');
}

export const API_FLAGS = [
  flag('--api-port <port>', 'the HTTPS port of the hash API', port, '8443'),
  // A plain switch would read CONFIGHASH_DISABLE_API=false as true.
  new Option('--disable-api [boolean]', 'do not serve the hash API')
    .env('CONFIGHASH_DISABLE_API')
    .preset('true')
    .argParser(truth)
    .default(false),
  flag(
    '--api-audiences <names>',
    "accept tokens for these audiences, in place of the API server's",
    listOf((text) => text),
    '',
  ),
];

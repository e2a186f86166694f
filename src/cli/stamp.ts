import type { Command } from 'commander';
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { codeOf, messageOf, UserError } from '../base/errors.js';
import { withValue, type JsonObject } from '../base/json.js';
import { STAMP, MANIFEST_HASH } from '../base/names.js';
import { KeyNeeded, Stamper } from '../drift/config-stamp.js';
import { ANNOTATIONS, manifestHash, TEMPLATE_ANNOTATIONS } from '../drift/manifest-hash.js';
import { editDocument } from '../manifests/edit.js';
import { joinFiles } from '../manifests/join.js';
import { manifestsOf, mapManifests, type Manifest } from '../manifests/objects.js';
import { KEY_BYTES } from '../sources/key.js';
import { addFileOptions, readDocuments, type FileOptions } from './input.js';
import { namespaceName } from './options.js';
import { warn } from './output.js';

interface StampFlags extends FileOptions {
  configHash?: boolean;
  keyFile?: string;
  namespace?: string;
}

export function register(program: Command): void {
  addFileOptions(program.command('stamp'))
    .description('print manifests with a hash of each added; needs no cluster')
    .option('--config-hash', 'also stamp pod templates from the config in the same input')
    .option('--key-file <file>', 'the key for --config-hash, which Secrets need')
    .option(
      '-n, --namespace <name>',
      'for --config-hash, the namespace of objects that name none (default: "default")',
      namespaceName,
    )
    .action(stamp);
}

/** Prints nothing unless every document can be stamped, so a pipe never applies half the input. */
async function stamp(flags: StampFlags): Promise<void> {
  const { configHash, keyFile, namespace } = flags;
  if (keyFile !== undefined && !configHash) {
    throw new UserError('--key-file is for --config-hash; the manifest hash needs no key');
  }
  const key = keyFile === undefined ? undefined : await readKeyFile(keyFile);
  const files = await readDocuments(flags);
  const objects = manifestsOf(files.flat()).map(({ object }) => object);
  const stamper = configHash ? new Stamper(objects, { key, namespace }) : undefined;
  const stamped = files.map((documents) =>
    documents.map((document) => {
      const value = mapManifests(document, (manifest) => annotated(manifest, stamper));
      return { ...document, text: editDocument(document, value) };
    }),
  );
  process.stdout.write(joinFiles(stamped));
}

function annotated(manifest: Manifest, stamper: Stamper | undefined): JsonObject {
  const { object } = manifest;
  const hashed = withValue(object, [...ANNOTATIONS, MANIFEST_HASH], manifestHash(object));
  const value = stamper && stampOf(manifest, stamper);
  return value === undefined ? hashed : withValue(hashed, [...TEMPLATE_ANNOTATIONS, STAMP], value);
}

function stampOf({ object, origin }: Manifest, stamper: Stamper): string | undefined {
  const subject = `${object.kind} ${object.metadata.name ?? ''}`;
  try {
    return stamper.stamp(object, (message) => warn(`${subject}: ${message}`));
  } catch (error) {
    const advice = error instanceof KeyNeeded ? '; pass --key-file' : '';
    throw new UserError(`${origin}: ${subject}: ${messageOf(error)}${advice}`);
  }
}

/** The most that a Secret can hold. */
const MAX_BYTES = 2 ** 20;

/** The file's bytes as they are: a final newline is part of the key, as it is in a Secret. */
async function readKeyFile(file: string): Promise<Buffer> {
  const bytes = await buffer(createReadStream(file, { end: MAX_BYTES })).catch((error: unknown) => {
    throw new UserError(`cannot read the key file ${file}: ${codeOf(error)}`);
  });
  if (bytes.length >= KEY_BYTES && bytes.length <= MAX_BYTES) return bytes;
  throw new UserError(`the key file ${file} must hold from ${KEY_BYTES} random bytes to 1 MiB`);
}

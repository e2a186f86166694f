import { KeyNeeded, Stamper } from '../../drift/config-stamp.js';
import { withValue, type JsonObject } from '../../drift/json.js';
import {
  ANNOTATIONS,
  MANIFEST_HASH,
  manifestHash,
  TEMPLATE_ANNOTATIONS,
} from '../../drift/manifest-hash.js';
import { STAMP } from '../../stamping/names.js';
import { messageOf, UserError } from '../../support/errors.js';
import { editDocument } from '../manifests/edit.js';
import { manifestsOf, mapManifests, readDocuments, type Manifest } from '../manifests/read.js';
import { joinFiles } from '../manifests/stream.js';
import { printable } from '../output.js';
import type { StampFlags } from '../stamp.js';
import { readKeyFile } from './key-file.js';

/** Prints nothing unless every document can be stamped, so a pipe never applies half the input. */
export async function stamp(flags: StampFlags): Promise<void> {
  const { configHash, keyFile, namespace } = flags;
  if (keyFile !== undefined && !configHash) {
    throw new UserError('--key-file is for --config-hash; the manifest hash needs no key');
  }
  const key = keyFile === undefined ? undefined : await readKeyFile(keyFile);
  const files = await readDocuments(flags.filename, flags);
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
  const warn = (message: string) =>
    process.stderr.write(`warning: ${printable(`${subject}: ${message}`)}\n`);
  try {
    return stamper.stamp(object, warn);
  } catch (error) {
    const advice = error instanceof KeyNeeded ? '; pass --key-file' : '';
    throw new UserError(`${origin}: ${subject}: ${messageOf(error)}${advice}`);
  }
}

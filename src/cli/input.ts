import { Option, type Command } from 'commander';
import type { Warn } from '../base/annotations.js';
import { UserError } from '../base/errors.js';
import { isNamespaceName, isObjectName } from '../base/names.js';
import type { KubeObject } from '../base/objects.js';
import { compileSelector } from '../base/selector.js';
import { DEFAULT_MANAGER } from '../drift/ownership.js';
import { isHelmHook } from '../drift/tool-marks.js';
import { KubeClient } from '../kube/client/client.js';
import { findOrphans, type Orphan } from '../operations/orphans.js';
import { makerOf } from '../makers/table.js';
import { parseDocuments, type Document } from '../manifests/documents.js';
import { deployHookOf } from '../manifests/hooks.js';
import { manifestsOf, type Manifest } from '../manifests/objects.js';
import { isWhollyEncrypted, WHOLLY_ENCRYPTED } from '../manifests/sops.js';
import { sourceKindOf } from '../sources/kinds.js';
import { readFiles } from '../support/files.js';
import { keepHeapSmall } from '../support/heap.js';
import { buildKustomization } from '../support/kustomize.js';
import { repeated, selectorOption, type ClusterOptions } from './options.js';
import { note } from './output.js';
import { listObjects } from './unjudged.js';

/** Parsing a YAML document takes some hundred times its size in memory. */
const LARGE_FILE = 256 * 1024;

export interface FileOptions {
  filename?: string[];
  kustomize?: string;
  recursive?: boolean;
}

/** kubectl's flags for naming manifests. */
export function addFileOptions(command: Command): Command {
  return command
    .option(
      '-f, --filename <path>',
      'a YAML or JSON file, a folder, or - for standard input; repeatable',
      repeated,
    )
    .addOption(
      new Option(
        '-k, --kustomize <folder>',
        'a kustomization, built by your kubectl or kustomize',
      ).conflicts(['filename', 'recursive']),
    )
    .option('-R, --recursive', 'also read the folders inside folders');
}

/** The documents of each file that the flags name. */
export async function readDocuments({ filename, kustomize, recursive = false }: FileOptions) {
  if (!filename && kustomize === undefined)
    throw new UserError('name the manifests with -f, --filename or -k, --kustomize');
  const files: Document[][] = [];
  for await (const file of kustomize === undefined
    ? readFiles(filename ?? [], recursive)
    : [await buildKustomization(kustomize)]) {
    if (file.text.length > LARGE_FILE) keepHeapSmall();
    files.push(parseDocuments(file));
  }
  return files;
}

type ManifestOptions = FileOptions & { selector?: string };

/** Every object in the input, with Lists flattened. Helm's hooks are left out, and so is what `-l` doesn't select. */
export async function readManifests(options: ManifestOptions) {
  const all = manifestsOf((await readDocuments(options)).flat());
  const applied = all.filter(({ object }) => !isHelmHook(object));
  if (applied.length < all.length) note("Helm's hooks are left out");
  return { manifests: selected(applied, options), all };
}

/** The same for `plan` and `wait`, to which a hook that makes config counts. They name what they leave out. */
export async function readChange(options: ManifestOptions, addNote: Warn) {
  const all = manifestsOf((await readDocuments(options)).flat());
  const isLeftOut = ({ object }: Manifest) =>
    isHelmHook(object) && !(deployHookOf(object) && (sourceKindOf(object) ?? makerOf(object)));
  const hooks = all.filter(isLeftOut).map(({ object }) => object);
  if (hooks.length > 0) addNote(`Helm's hooks are left out: ${listObjects(hooks)}`);
  for (const { origin } of all.filter(({ object }) => isWhollyEncrypted(object)))
    addNote(`${origin} is not judged: ${WHOLLY_ENCRYPTED}`);
  const applied = all.filter((each) => !isLeftOut(each) && !isWhollyEncrypted(each.object));
  return { manifests: selected(applied, options), all };
}

function selected(all: Manifest[], { selector }: ManifestOptions): Manifest[] {
  if (selector === undefined) return all;
  const matches = compileSelector(selector);
  const manifests = all.filter(
    ({ object }) => matches?.((object as KubeObject).metadata?.labels) ?? true,
  );
  // A gate must not pass for a misspelt selector.
  if (manifests.length === 0 && matches)
    throw new UserError('no object in the input has the labels of -l');
  return manifests;
}

export interface PruneOptions extends FileOptions, ClusterOptions {
  prune?: boolean;
  helmRelease?: string;
  selector?: string;
  fieldManager: string;
}

export function addPruneOptions(command: Command): Command {
  return command
    .addOption(selectorOption('only the objects with these labels'))
    .option(
      '--prune',
      'also the live objects with the labels of -l that the manifests no longer have',
    )
    .option(
      '--helm-release <name>',
      'also the live objects of this release that the manifests no longer have; the field manager is then helm',
    )
    .option(
      '--field-manager <name>',
      'the manager that applies the manifests, such as helm',
      DEFAULT_MANAGER,
    )
    .hook('preAction', () => {
      const { prune, selector, helmRelease } = command.opts<PruneOptions>();
      if (helmRelease !== undefined && command.getOptionValueSource('fieldManager') === 'default')
        command.setOptionValue('fieldManager', 'helm');
      if (prune && (selector ?? helmRelease) === undefined)
        throw new UserError('--prune needs -l, to tell which live objects are yours');
    });
}

/** What `--prune` or Helm would delete, in the default namespace and in those that the manifests name. */
export async function orphansOf(
  client: KubeClient,
  manifests: Manifest[],
  fallback: string,
  { prune, selector, helmRelease, fieldManager }: PruneOptions,
  warn: Warn,
): Promise<Orphan[] | undefined> {
  if (!prune && helmRelease === undefined) return undefined;
  const encrypted = manifests.find(({ object }) => isWhollyEncrypted(object));
  // Its live object would be taken for an orphan.
  if (encrypted) throw new UserError(`${encrypted.origin}: ${WHOLLY_ENCRYPTED}`);
  const declared = manifests.map(({ object: { apiVersion, kind, metadata } }) => ({
    apiVersion,
    kind,
    namespace: metadata.namespace || fallback,
    name: metadata.name ?? '',
  }));
  return findOrphans(
    client,
    {
      selector,
      release: helmRelease === undefined ? undefined : { name: helmRelease, namespace: fallback },
      fieldManager,
      declared,
      namespaces: [...new Set([fallback, ...declared.map(({ namespace }) => namespace)])],
    },
    warn,
  );
}

/** Where a manifest's object goes. `flag` is `-n`, which must agree with the manifest. */
export function addressIn(
  { object, origin }: Manifest,
  fallback: string,
  flag: string | undefined,
) {
  const [namespace, name] = [object.metadata.namespace || fallback, object.metadata.name ?? ''];
  if (!isObjectName(name) || !isNamespaceName(namespace))
    throw new UserError(`${origin}: its name or namespace is not valid`);
  if (flag !== undefined && flag !== namespace)
    throw new UserError(`${origin}: its namespace is ${namespace}, but -n says ${flag}`);
  return { namespace, name };
}

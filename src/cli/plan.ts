import type { Command } from 'commander';
import { messageOf, UserError } from '../base/errors.js';
import { checkedSource } from '../drift/declared.js';
import { nameOf } from '../kinds/names.js';
import { previewApply } from '../kube/plan.js';
import type { Manifest } from '../manifests/objects.js';
import { sourceKindOf, type SourceKind } from '../sources/kinds.js';
import { inspecting } from './connect.js';
import { addFileOptions, addressIn, readManifests, type FileOptions } from './input.js';
import { addInspectOptions, type InspectOptions } from './options.js';
import { formatJson, formatTable } from './output.js';

interface PlanOptions extends InspectOptions, FileOptions {
  fieldManager: string;
}

export function register(program: Command): void {
  addInspectOptions(addFileOptions(program.command('plan')))
    .description('show which workloads would roll if these ConfigMaps and Secrets were applied')
    .option('--field-manager <name>', 'who would apply them; its keys that they omit go', 'kubectl')
    .action(plan);
}

async function plan(options: PlanOptions): Promise<void> {
  const manifests = await readManifests(options);
  const items = await inspecting(options, (inspector, fallback) => {
    const sources = manifests.flatMap(({ object, origin }) => {
      const kind = sourceKindOf(object);
      return kind ? declaredSource(kind, { object, origin }, fallback, options.namespace) : [];
    });
    if (sources.length === 0) throw new UserError('the input has no ConfigMap or Secret');
    if (sources.length < manifests.length) {
      process.stderr.write('note: only the ConfigMaps and Secrets in the input are considered\n');
    }
    return previewApply(inspector, sources, options.fieldManager);
  });

  if (options.output === 'json') process.stdout.write(formatJson({ items }));
  else if (items.length === 0) process.stdout.write('No workload would roll.\n');
  else {
    const rows = items.map((item) => [
      item.namespace,
      nameOf(item),
      item.effect,
      item.sources
        .map((each) => nameOf(each) + (each.keys.length > 0 ? ` (${each.keys.join(', ')})` : ''))
        .join(', '),
      [item.reason, item.pinned && 'pinned, so old pods keep the old config']
        .filter(Boolean)
        .join('; '),
    ]);
    process.stdout.write(
      formatTable([['NAMESPACE', 'WORKLOAD', 'EFFECT', 'CHANGES', 'REASON'], ...rows]),
    );
  }
}

function declaredSource(
  kind: SourceKind,
  { object, origin }: Manifest,
  fallback: string,
  flag: string | undefined,
) {
  const address = { kind, ...addressIn({ object, origin }, fallback, flag) };
  try {
    return { address, manifest: checkedSource(address, object) };
  } catch (error) {
    throw new UserError(`${origin}: ${messageOf(error)}`);
  }
}

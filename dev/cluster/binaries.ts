import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

const KUBERNETES = process.env.CONFIGHASH_TEST_KUBERNETES ?? '1.34.3';

const CONTROL_PLANE = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'] as const;

/** A program on PATH would lack what its other packages bring. */
const NEVER = /(?!)/;

/** Each tool: its conda-forge packages, its program, and what `version` must print if on PATH. */
const TOOLS = {
  helm3: { packages: ['kubernetes-helm=3.19.0'], program: 'helm', version: /v3\.\d+\.\d+/ },
  helm4: { packages: ['kubernetes-helm=4.2.0'], program: 'helm', version: /v4\.\d+\.\d+/ },
  kustomize: { packages: ['kustomize=5.8.1'], program: 'kustomize', version: /v5\./ },
  lua: { packages: ['lua=5.1.5'], program: 'lua', version: undefined },
  opentofu: {
    packages: ['opentofu=1.11.5', 'terraform-provider-kubernetes=3.1.0'],
    program: 'tofu',
    version: NEVER,
  },
  promtool: { packages: ['prometheus=2.34.0'], program: 'promtool', version: undefined },
  actionlint: { packages: ['actionlint=1.7.12'], program: 'actionlint', version: undefined },
};

export type ControlPlaneBinaries = Record<(typeof CONTROL_PLANE)[number], string>;
export type Tool = keyof typeof TOOLS;
export const TOOL_NAMES = Object.keys(TOOLS) as Tool[];

/** There is no way to get a program. The message says how to provide it. */
export class Unavailable extends Error {}

export function find(program: string): string | undefined {
  const folders = [process.env.KUBEBUILDER_ASSETS, ...(process.env.PATH ?? '').split(delimiter)];
  return folders.flatMap((folder) => (folder ? join(folder, program) : [])).find(existsSync);
}

export const cacheFolder = () =>
  join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'confighash');

/** Installs packages into a folder of their own in the cache, once. Returns its `bin`. */
function install(packages: string[], wanted: string): string {
  const prefix = join(cacheFolder(), packages.join('+').replaceAll('=', '-'));
  const complete = join(prefix, '.complete');
  if (existsSync(complete)) return join(prefix, 'bin');

  const advice = `Put ${wanted} on PATH or in $KUBEBUILDER_ASSETS`;
  const installer = ['micromamba', 'mamba', 'conda'].map(find).find(Boolean);
  if (!installer) {
    throw new Unavailable(`${advice}, or install micromamba, mamba or conda to have it fetched.`);
  }
  console.error(`Installing ${packages.join(', ')} from conda-forge into ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  mkdirSync(dirname(prefix), { recursive: true });
  try {
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    execFileSync(
      installer,
      ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, ...packages],
      {
        stdio: ['ignore', 'ignore', 'inherit'],
      },
    );
  } catch {
    throw new Unavailable(`${advice}: ${installer} could not install it.`);
  }
  writeFileSync(complete, '');
  return join(prefix, 'bin');
}

/** From `KUBEBUILDER_ASSETS` or PATH if all four are there, else from conda-forge. */
export function controlPlaneBinaries(): ControlPlaneBinaries {
  const usable = !process.env.CONFIGHASH_TEST_KUBERNETES && CONTROL_PLANE.every(find);
  const packages = [
    `kubernetes-server=${KUBERNETES}`,
    `kubernetes-client=${KUBERNETES}`,
    'etcd=3.4.16',
  ];
  const folder = usable ? undefined : install(packages, CONTROL_PLANE.join(', '));
  const paths = CONTROL_PLANE.map((name) => [name, folder ? join(folder, name) : find(name)]);
  return Object.fromEntries(paths) as ControlPlaneBinaries;
}

export function toolBinary(tool: Tool): string {
  const { packages, program, version } = TOOLS[tool];
  const found = find(program);
  if (found && (version?.test(execFileSync(found, ['version'], { encoding: 'utf8' })) ?? true)) {
    return found;
  }
  return join(install(packages, tool.replace(/(\d)$/, ' $1')), program);
}

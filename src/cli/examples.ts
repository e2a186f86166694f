/** For the end of each command's `--help`: its arguments, and what that does. */
const EXAMPLES: Record<string, [args: string, does: string][]> = {
  serve: [
    [
      '--namespace confighash-system --tls-cert-file tls.crt --tls-key-file tls.key',
      'Serve with a certificate from files',
    ],
  ],
  doctor: [
    ['', 'Check the whole installation'],
    ['-n shop', 'Try the webhook in one namespace, and look at the workloads there'],
    ['--uninstall', 'See what would break without confighash, before you remove it'],
  ],
  status: [
    ['-A', 'Show every workload in the cluster'],
    ['-l app=web -o wide --watch', 'Follow some, with their stamps and sources'],
  ],
  why: [
    ['deploy/web', 'Show what a workload reads, and why it last rolled'],
    ['secret/db', 'Show who reads a Secret, and which pods are stale'],
  ],
  wait: [
    ['secret/db --timeout 15m', 'Wait until the old password can be revoked'],
    ['-k overlays/prod', 'Wait for all that was just applied'],
  ],
  history: [
    ['deploy/web', 'Show what changed in each revision, and who changed it'],
    ['deploy/web --diff 3,4', 'Show how pinned ConfigMaps differ between two revisions'],
  ],
  changes: [
    ['-A --since 12h', 'Show what changed last night, who changed it, and whether it arrived'],
    ['secret/db --phase Failed,RolledBack', 'Show the changes of one Secret that went wrong'],
  ],
  report: [
    ['-A', 'Sum up a week of observing'],
    ['-n shop --since 14d -o markdown', "Write one team's report for a ticket"],
  ],
  plan: [
    ['-f secret.yaml', 'Show what a change of config would roll'],
    [
      '-k overlays/prod --prune -l app=shop --fail-on missing -o markdown',
      'Gate a pull request, and write a comment for it',
    ],
  ],
  release: [
    ['secret/db', 'Let the consumers of one source go on'],
    ['-A', 'Let all go on that a failure holds back'],
  ],
  roll: [
    ['secret/db --reason "it has leaked"', 'Roll its consumers now, in spite of holds and windows'],
    [
      'secret/db --reason "it has leaked" -A --dry-run',
      'Show what that would do in every namespace',
    ],
  ],
  rollback: [
    ['deploy/web', "Put one workload's last good config back"],
    ['configmap/app --dry-run', 'Show what taking a change back from every consumer would do'],
  ],
  hash: [
    ['clusters --server https://localhost:8443', 'List the hashes of cluster Secrets'],
    ['deploy/web --watch --server https://localhost:8443', 'Follow one workload'],
  ],
  stamp: [
    ['-f manifests/', 'Add a hash to each manifest'],
    [
      '-k overlays/prod --config-hash --key-file confighash.key',
      'Also stamp pod templates, for a cluster without the webhook',
    ],
  ],
  diff: [
    ['-f manifests/ --prune -l app=shop', 'Show what differs, and what is left over'],
    ['-f - --field-manager helm', 'Compare the output of "helm template" with its release'],
  ],
  version: [['--client', 'Show the version without asking a cluster']],
  completion: [
    ['bash', 'Print the script for bash, to be loaded with: source <(confighash completion bash)'],
  ],
};

export const examplesFor = (command: string) =>
  `\nExamples:\n${(EXAMPLES[command] ?? []).map(([args, does]) => `  # ${does}\n  ${`confighash ${command} ${args}`.trim()}\n`).join('\n')}`;

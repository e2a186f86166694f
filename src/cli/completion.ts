// Each script asks `confighash __complete WORD...` for the candidates, one a line. A last line such as
// ":4" is for kubectl, which asks its plugins in the same way: 4 means "and no file names".

import { Argument, Command } from 'commander';
import type { KubeObject } from '../base/objects.js';
import { DEFAULT_SETTINGS } from '../base/settings.js';
import { kindNamed } from '../kinds/names.js';
import { servedKinds } from '../kinds/table.js';
import { contextNames } from '../kube/auth/kubeconfig.js';
import { namespacePath, objectPath } from '../kube/client/paths.js';
import { SOURCE_KINDS } from '../sources/kinds.js';
import { withDeadline } from '../support/time.js';
import { commandFirst } from './arguments.js';
import { connect } from './connect.js';
import { addInspectOptions, type ClusterOptions } from './options.js';

const SCRIPTS = {
  bash: `_confighash() {
  local IFS=$'\\n' lines
  lines=($(confighash __complete "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
  COMPREPLY=("\${lines[@]:0:\${#lines[@]}-1}")
}
complete -o default -F _confighash confighash
`,
  zsh: `#compdef confighash
_confighash() {
  local -a lines
  lines=("\${(@f)$(confighash __complete "\${(@)words[2,CURRENT]}" 2>/dev/null)}")
  if [[ $lines[-1] == :0 ]]; then _files; else compadd -- "\${(@)lines[1,-2]}"; fi
}
if [[ $funcstack[1] == _confighash ]]; then _confighash; else compdef _confighash confighash; fi
`,
  fish: `function __confighash
  set -l typed (commandline -ct)
  set -l lines (confighash __complete (commandline -opc)[2..] "$typed" 2>/dev/null)
  if test "$lines[-1]" = :0
    __fish_complete_path "$typed"
  else
    string match -v ':*' -- $lines
  end
end
complete -c confighash -f -a '(__confighash)'
`,
};

const TIMEOUT_MS = 3000;

export function register(program: Command): void {
  program
    .command('completion')
    .description('print the script that completes commands, flags and names in a shell')
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => void process.stdout.write(SCRIPTS[shell]));
}

/** The answer to `__complete`. The last word is the one that is being typed. */
export async function complete(program: Command, words: string[]): Promise<string> {
  const [typed = '', before] = [words.at(-1), commandFirst(words.slice(0, -1))];
  const found = await withDeadline(candidates(program, before, typed), TIMEOUT_MS).catch(() => []);
  // Offer only plain names, since a shell would interpret other characters.
  const safe = (found ?? []).filter((each) => each.startsWith(typed) && /^[\w./:@=-]+$/.test(each));
  return [...safe, found ? ':4' : ':0', ''].join('\n');
}

/** Undefined if a file's name is wanted. */
async function candidates(
  program: Command,
  before: string[],
  typed: string,
): Promise<string[] | undefined> {
  const command = program.commands.find((each) => each.name() === before[0]);
  const { options } = command ?? addInspectOptions(new Command());
  const given = (long: string) => {
    const flags = options
      .filter((each) => each.long === long)
      .flatMap(({ short }) => [long, short]);
    const index = before.findLastIndex((word) => flags.includes(word));
    return index >= 0
      ? before[index + 1]
      : before.findLast((word) => word.startsWith(`${long}=`))?.slice(long.length + 1);
  };
  const cluster = {
    kubeconfig: given('--kubeconfig'),
    context: given('--context'),
    namespace: given('--namespace'),
  };

  const option = options.find(
    ({ long, short, required }) => required && [long, short].includes(before.at(-1) ?? ''),
  );
  if (option && /<(?:file|path|folder)>/.test(option.flags)) return undefined;
  if (option?.long?.endsWith('namespace')) return namesAt(cluster, () => namespacePath());
  if (option?.long === '--context') return contextNames(cluster);
  if (option) return option.argChoices ?? [];
  if (typed.startsWith('-')) return [...options.flatMap(({ long }) => long ?? []), '--help'];
  if (!command) return program.commands.map((each) => each.name());

  return argumentsFor(command, cluster, typed);
}

async function argumentsFor(
  command: Command,
  cluster: ClusterOptions,
  typed: string,
): Promise<string[]> {
  const [argument] = command.registeredArguments;
  if (!argument?.name().startsWith('kind')) return argument?.argChoices ?? [];
  const [type = '', name] = typed.split('/');
  const kind = name === undefined ? undefined : kindNamed(type);
  if (kind)
    return (await namesAt(cluster, (namespace) => objectPath(kind, namespace))).map(
      (each) => `${type}/${each}`,
    );
  const kinds = [
    ...servedKinds(DEFAULT_SETTINGS),
    ...(['status', 'history'].includes(command.name()) ? [] : SOURCE_KINDS),
  ];
  const matching = kinds
    .map((each) => `${each.toLowerCase()}/`)
    .filter((each) => each.startsWith(typed));
  // If only one kind matches, offer its names: a shell would put a space after `deployment/`.
  return matching.length === 1 ? argumentsFor(command, cluster, matching[0] ?? '') : matching;
}

async function namesAt(
  cluster: ClusterOptions,
  pathIn: (namespace: string) => string,
): Promise<string[]> {
  const { client, namespace } = connect(cluster);
  return client.collect(
    pathIn(namespace),
    { metadataOnly: true },
    ({ metadata }: KubeObject) => metadata?.name ?? '',
  );
}

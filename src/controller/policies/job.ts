// Has the status of a namespace's policies written whenever something that it depends on has changed:
// a policy, the namespace's label, or a Secret that one of them names. A write to a status is no such
// change, so two installations that disagree about a policy don't keep overwriting each other.
import type { Host } from '../host.js';
import type { Job } from '../job.js';
import type { ControllerEvent } from '../messages.js';
import { backoffMs } from '../tasks.js';

/** After each round in a namespace, so that a team's edits can't keep the leader busy. */
const PAUSE_MS = 1000;

/** A namespace that has policies, or the cluster. */
interface Scope {
  /** The names of the Secrets that its policies name. */
  secrets: Set<string | undefined>;
  isEnabled?: boolean;
  isDue: boolean;
  /** A round, or the pause after it, is under way. */
  isBusy: boolean;
  failures: number;
}

export class PoliciesJob implements Job {
  readonly #scopes = new Map<string, Scope>();

  constructor(private readonly host: Host) {}

  onEvent(event: ControllerEvent): void {
    switch (event.type) {
      case 'policies': {
        if (event.policies.length === 0) return void this.#scopes.delete(event.scope);
        const known = this.#scopes.get(event.scope) ?? { isDue: false, isBusy: false, failures: 0 };
        const secrets = new Set(event.policies.map(({ spec }) => spec.notify?.secretName));
        this.#scopes.set(event.scope, { ...known, secrets });
        return this.#writeSoon(event.scope);
      }
      case 'namespace': {
        const [scope, isEnabled] = [this.#scopes.get(event.name), event.namespace !== undefined];
        if (!scope || scope.isEnabled === isEnabled) return;
        scope.isEnabled = isEnabled;
        return this.#writeSoon(event.name);
      }
      case 'source': {
        const { kind, namespace, name } = event.address;
        const isNamed = kind === 'secret' && this.#scopes.get(namespace)?.secrets.has(name);
        return isNamed ? this.#writeSoon(namespace) : undefined;
      }
      case 'policy-status-written':
        return this.#written(event.scope, event.hasFailed);
      case 'timer':
        return event.timer.name === 'policy-status' ? this.#resume(event.timer.scope) : undefined;
      default:
    }
  }

  #writeSoon(name: string): void {
    const scope = this.#scopes.get(name);
    if (!scope) return;
    scope.isDue = scope.isBusy;
    if (scope.isBusy) return;
    scope.isBusy = true;
    this.host.emit({ type: 'write-policy-status', scope: name });
  }

  #written(name: string, hasFailed: boolean): void {
    const scope = this.#scopes.get(name);
    if (!scope) return;
    scope.failures = hasFailed ? scope.failures + 1 : 0;
    scope.isDue ||= hasFailed;
    const at = this.host.now + Math.max(PAUSE_MS, backoffMs(scope.failures));
    this.host.emit({ type: 'timer', timer: { name: 'policy-status', scope: name }, at });
  }

  #resume(name: string): void {
    const scope = this.#scopes.get(name);
    if (!scope) return;
    scope.isBusy = false;
    if (scope.isDue) this.#writeSoon(name);
  }
}

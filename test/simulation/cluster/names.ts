// The simulation names a workload `web` and a source `secret/db`. In any other namespace than `shop`
// they are `lab/web` and `secret/lab/db`. A read is a source, or one key of it: `secret/db:password`.

export const HOME = 'shop';
export const NAMESPACES = [HOME, 'lab'];

export const nameOf = ({ namespace, name }) => (namespace === HOME ? name : `${namespace}/${name}`);

export function locate(qualified) {
  const [name, namespace = HOME] = qualified.split('/').reverse();
  return { namespace, name };
}

export const sourceIdOf = ({ kind, ...address }) => `${kind}/${nameOf(address)}`;

export function locateSource(id) {
  const [kind, ...rest] = id.split('/');
  return { kind, ...locate(rest.join('/')) };
}

/** `secret/db` as a workload of that namespace means it. */
export const inNamespace = (namespace, id) => sourceIdOf({ ...locateSource(id), namespace });

/** What a pod or a pod template reads, in the order of its references. */
export function readsOf({ spec }, namespace) {
  const [{ env = [], envFrom = [] }] = spec.containers;
  return [...env.flatMap(({ valueFrom }) => valueFrom ?? []), ...envFrom].map((reference) => {
    const [[field, { name, key }]] = Object.entries(reference);
    const kind = field.startsWith('secret') ? 'secret' : 'configmap';
    return sourceIdOf({ kind, namespace, name }) + (key ? `:${key}` : '');
  });
}

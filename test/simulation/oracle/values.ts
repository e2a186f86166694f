// The oracle knows config as a list of plain values, such as `secret/db:password=1`.

export const sourceOf = (value) => value.split(':')[0];
export const isSecret = (value) => value.startsWith('secret/');
export const inConfigMaps = (values) => values.filter((value) => !isSecret(value));
export const from = (source, values) => values.filter((value) => sourceOf(value) === source);
export const without = (values, others) => values.filter((value) => !others.includes(value));
export const areSame = (a, b) => a.length === b.length && without(a, b).length === 0;
export const sourcesOf = (values) => [...new Set(values.map(sourceOf))];

/** What these reads give. A read is a source such as `secret/db`, or one key: `secret/db:password`. */
export function valuesOf(reads, sources) {
  return reads.flatMap((read) => {
    const [id, key] = read.split(':');
    const data = Object.entries(sources.get(id)?.data ?? {});
    return data
      .filter(([name]) => (key ?? name) === name)
      .map(([name, value]) => `${id}:${name}=${value}`);
  });
}

/** The values that are among what these reads ask for. */
export const readBy = (reads, values) =>
  values.filter((value) => reads.includes(sourceOf(value)) || reads.includes(value.split('=')[0]));

/** Builders for the objects that tests write. */

export const KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];

export const base64 = (value) => Buffer.from(value).toString('base64');

export const configMap = (name, data, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, ...metadata },
  data,
});

export const secret = (name, values, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, ...metadata },
  data: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, base64(value)])),
});

/** `env`, `envFrom`, `volumeMounts` and `image` go on its one container. */
export function workload(kind, name, options = {}) {
  const { image = 'app:1', env, envFrom, volumeMounts, volumes, annotations, spec } = options;
  const labels = { app: name, kind };
  return JSON.parse(
    JSON.stringify({
      apiVersion: 'apps/v1',
      kind,
      metadata: { name, annotations, ...options.metadata },
      spec: {
        selector: { matchLabels: labels },
        ...(kind === 'StatefulSet' && { serviceName: name }),
        template: {
          metadata: { labels, annotations: options.templateAnnotations },
          spec: { containers: [{ name: 'app', image, env, envFrom, volumeMounts }], volumes },
        },
        ...spec,
      },
    }),
  );
}

const refOf = (id, suffix, fields) => {
  const [kind, name] = id.split('/');
  return { [`${kind === 'secret' ? 'secret' : 'configMap'}${suffix}`]: { name, ...fields } };
};

/** An `envFrom` entry for `configmap/name` or `secret/name`. */
export const allOf = (id, optional?) => refOf(id, 'Ref', { optional });

/** An `env` entry for one key. */
export const keyOf = (id, key, optional?) => ({
  name: `${id}_${key}`.replace(/\W/g, '_'),
  valueFrom: refOf(id, 'KeyRef', { key, optional }),
});

/** Workload options that read all of these sources. */
export const reading = (...ids) => ({ envFrom: ids.map((id) => allOf(id)) });

/** Workload options that mount a ConfigMap at `/etc/NAME`. */
export function mounting(id) {
  const [, name] = id.split('/');
  return {
    volumes: [{ name, configMap: { name } }],
    volumeMounts: [{ name, mountPath: `/etc/${name}` }],
  };
}

export const stampOf = (object) =>
  object.spec.template.metadata?.annotations?.['confighash.dev/config-hash'];

/** The snapshot that a workload or a pod names for a ConfigMap. */
export function snapshotIn(object, name = 'app') {
  const text = (object.spec.template ?? object).metadata?.annotations?.['confighash.dev/pins'];
  return text && JSON.parse(text).sources[`configmap/${name}`];
}

export const refusalOf = (object) => object?.metadata.annotations?.['confighash.dev/refused'];

export function recordOf(object) {
  const text = object.metadata.annotations?.['confighash.dev/sources'];
  return text === undefined ? undefined : JSON.parse(text);
}

/** A Deployment, a StatefulSet and a DaemonSet with the same name and options. */
export const eachKind = (name, options?) => KINDS.map((kind) => workload(kind, name, options));

import { podObject } from '../cluster/kubelet.js';
import { nameOf } from '../cluster/names.js';

/** Answers the GETs and LISTs of src/kube from the model, so that the real requests run. */
export function clientFor({ api, manager }) {
  const parse = (path) => /namespaces\/(\w+)\/(\w+)(?:\/(.+))?$/.exec(path).slice(1);

  function list(namespace, resource) {
    const objects = [...api.workloads.values()].filter(
      ({ metadata }) => metadata.namespace === namespace,
    );
    const templatesOf = ({ metadata }) =>
      manager.controllers.get(nameOf(metadata)).revisions.map(({ template }) => template);
    const isDeployment = ({ kind }) => kind === 'Deployment';
    switch (resource) {
      case 'pods':
        return objects.flatMap(({ metadata }) => api.podsOf(nameOf(metadata))).map(podObject);
      case 'replicasets':
        return objects
          .filter(isDeployment)
          .flatMap(templatesOf)
          .map((template) => ({ spec: { template } }));
      case 'controllerrevisions':
        return objects
          .filter((object) => !isDeployment(object))
          .flatMap(templatesOf)
          .map((template) => ({ data: { spec: { template } } }));
      default:
        return objects.filter(({ kind }) => `${kind.toLowerCase()}s` === resource);
    }
  }

  return {
    async request(_method, path) {
      const [namespace, , name] = parse(path);
      return api.get(nameOf({ namespace, name }));
    },
    collect: async (path, _options, take) =>
      list(...parse(path))
        .map((each) => take(each))
        .filter((each) => each !== undefined),
  };
}

import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Socket } from 'node:net';
import type { KubeObject } from '../../src/base/objects.js';
import type { KubeClient } from '../../src/kube/client/client.js';
import { resourcePath } from '../../src/kube/client/paths.js';

interface Service extends KubeObject {
  spec: { clusterIP: string; ports: { name?: string; port: number }[] };
}

interface EndpointSlice {
  ports?: { name?: string; port: number }[];
  endpoints?: { addresses: string[]; conditions: { ready?: boolean } }[];
}

/** Makes the API server send its traffic for Services through a Unix socket. */
export const egressConfiguration = (socket: string) => ({
  apiVersion: 'apiserver.k8s.io/v1beta1',
  kind: 'EgressSelectorConfiguration',
  egressSelections: [
    {
      name: 'cluster',
      connection: { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName: socket } } },
    },
  ],
});

/** Stands in for kube-proxy: forwards each connection for a Service to one of its ready pods. */
export async function proxyServices(
  socket: string,
  client: KubeClient,
  dial: (address: string, port: number) => Socket,
): Promise<Server> {
  let turn = 0;
  async function endpointOf(target: string) {
    const services = await client.collect<Service>(resourcePath('v1', 'services'));
    const portAt = ({ spec }: Service) =>
      spec.ports.find(({ port }) => `${spec.clusterIP}:${port}` === target);
    const service = services.find(portAt);
    if (!service) throw new Error(`${target} is no Service`);
    const { namespace, name = '' } = service.metadata ?? {};
    const query = { labelSelector: `kubernetes.io/service-name=${name}` };
    const slices = await client.collect<EndpointSlice>(
      resourcePath('discovery.k8s.io/v1', 'endpointslices', namespace),
      { query },
    );
    const ready = slices.flatMap(({ ports, endpoints }) => {
      const port = ports?.find((each) => each.name === portAt(service)?.name)?.port ?? 0;
      return (endpoints ?? []).flatMap(({ addresses, conditions }) =>
        conditions.ready ? addresses.map((address) => ({ address, port })) : [],
      );
    });
    const endpoint = ready[turn++ % ready.length];
    if (!endpoint) throw new Error(`${target} has no ready pod`);
    return endpoint;
  }

  const server = createServer().on('connect', ({ url = '' }, caller) => {
    caller.on('error', () => caller.destroy());
    endpointOf(url).then(
      ({ address, port }) => {
        const pod = dial(address, port).on('close', () => caller.destroy());
        caller.write('HTTP/1.1 200 OK\r\n\r\n');
        caller
          .on('close', () => pod.destroy())
          .pipe(pod)
          .pipe(caller);
      },
      () => caller.end('HTTP/1.1 503 Service Unavailable\r\n\r\n'),
    );
  });
  await once(server.listen(socket), 'listening');
  return server;
}

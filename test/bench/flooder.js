// Asks again as soon as it has an answer, on one connection for each token.
import { Agent, get } from 'node:https';
import { workerData } from 'node:worker_threads';

const { url, ca, tokens } = workerData;
for (const token of tokens) {
  const options = {
    agent: new Agent({ keepAlive: true, ca }),
    headers: { authorization: `Bearer ${token}` },
  };
  const ask = () => get(url, options, (response) => response.resume().on('end', ask));
  ask();
}

import type { Server } from 'node:https';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { StatusError } from './errors.js';
import { CONNECTION_RATE, MAX_CONNECTIONS, MAX_PIPELINED } from './limits.js';
import { RateLimit } from './quotas.js';

/**
 * Limits TLS handshakes, open sockets and pipelined requests, which all come before any token is
 * checked.
 */
export function limitConnections(server: Server, onDrop: () => void): void {
  const drop = (socket: Duplex) => {
    if (!socket.destroyed) onDrop();
    socket.destroy();
  };
  server.maxConnections = MAX_CONNECTIONS;
  server.on('drop', onDrop);
  const handshakes = new RateLimit(CONNECTION_RATE);
  server.on('connection', (socket) => {
    if (!handshakes.take('')) drop(socket);
  });
  const unanswered = new WeakMap<Socket, number>();
  server.prependListener('request', ({ socket }, response) => {
    const count = (change: number) => (unanswered.get(socket) ?? 0) + change;
    if (count(1) > MAX_PIPELINED) drop(socket);
    unanswered.set(socket, count(1));
    response.once('close', () => unanswered.set(socket, count(-1)));
  });
}

/** Answers a client whose bytes could not be parsed as an HTTP request. */
export function rejectMalformed({ code }: { code: string }, socket: Socket): void {
  const cause = code === 'HPE_HEADER_OVERFLOW' ? 'has over 16 KiB of headers' : 'is not valid HTTP';
  if (socket.writable && code.startsWith('HPE_')) {
    const body = JSON.stringify(new StatusError(400, `the request ${cause}`).status);
    const headers = `content-type: application/json\r\ncontent-length: ${body.length}`;
    socket.write(`HTTP/1.1 400 Bad Request\r\n${headers}\r\nconnection: close\r\n\r\n${body}`);
  }
  socket.destroy();
}

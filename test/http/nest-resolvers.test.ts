import 'reflect-metadata';
import { once } from 'node:events';
import { IncomingMessage } from 'node:http';
import { Socket } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import { lastValueFrom, of } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { RateLimit } from '../../src/adapters/nest/decorators.ts';
import { Gate } from '../../src/adapters/nest/gate.ts';

class Reports {}
RateLimit({ key: 'global', limit: { algorithm: 'concurrency', max: 1 } })(Reports);
function report() {}

/** A call of the resolver, with the context that graphql-ws gives it. */
function callOver(socket: Socket) {
  const context = { extra: { request: Object.assign(new IncomingMessage(socket), { method: 'GET', url: '/' }) } };
  const call = new ExecutionContextHost([{}, {}, context, {}], Reports, report);
  call.setType('graphql');
  return call;
}

const newGate = () => new Gate({ address: () => '192.0.2.1' }, undefined as never);

describe(`a resolver's own rules, over a WebSocket`, () => {
  it('keep nothing of a call that has ended', async () => {
    const [gate, socket] = [newGate(), new Socket()];
    for (let index = 0; index < 20; index++) {
      const call = callOver(socket);
      await gate.admit(call);
      expect(await lastValueFrom(await gate.intercept(call, { handle: () => of(index) }))).toBe(index);
    }
    expect(socket.listenerCount('close')).toBe(0);
  });

  it.each(['before', 'after'])('free the slot of a call that never ran, if the socket closes %s it', async (when) => {
    const [gate, socket] = [newGate(), new Socket()];
    if (when === 'before') await once(socket.destroy(), 'close');
    await gate.admit(callOver(socket));
    if (when === 'after') await once(socket.destroy(), 'close');
    await setImmediate();
    await expect(gate.admit(callOver(new Socket()))).resolves.toBeUndefined();
  });

  it('hold the slot of a call that runs on after the socket has closed', async () => {
    const [gate, socket] = [newGate(), new Socket()];
    await gate.intercept(callOver(socket), { handle: () => of(1) });
    await once(socket.destroy(), 'close');
    await setImmediate();
    await expect(gate.admit(callOver(new Socket()))).rejects.toThrow('used up');
  });
});

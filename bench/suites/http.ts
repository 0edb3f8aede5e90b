import { median, perSecond, type Row } from '../harness.ts';
import { race } from '../http/race.ts';
import { KEYS } from '../http/workload.js';

/** The time that weirgate and the peer add to a request, each against the `bare` server of the same round. */
function compare(rates: Record<string, number[]>, title: string, bare: string, own: string, peer: string): Row {
  const [ours, theirs] = [rates[own], rates[`${bare} peer`]].map((rounds) => {
    const added = median(rounds.map((rate, round) => 1e6 / rate - 1e6 / rates[bare][round]));
    return { added, text: `${added < 0 ? '' : '+'}${added.toFixed(1)} µs (${perSecond(median(rounds))})` };
  });
  return {
    work: `${title}: time added to a request (bare: ${perSecond(median(rates[bare]))})`,
    weirgate: ours.text,
    peer: `${peer} ${theirs.text}`,
    ratio: ours.added / theirs.added,
  };
}

export default async function* (): AsyncGenerator<Row> {
  const shots = Array.from({ length: KEYS }, (_, index) => ({ path: '/api', headers: { 'x-user': `user-${index}` } }));

  const express = await race(['express', 'express weirgate', 'express peer'], shots, ['express']);
  yield {
    ...compare(express, 'Express + Redis', 'express', 'express weirgate', 'express-rate-limit'),
    target: { atMost: 1 / 3 },
  };

  const fastify = await race(['fastify', 'fastify weirgate', 'fastify peer'], shots, ['fastify']);
  yield {
    ...compare(fastify, 'Fastify + Redis', 'fastify', 'fastify weirgate', '@fastify/rate-limit'),
    target: { atMost: 1 / 3 },
  };
}

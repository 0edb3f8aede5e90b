import { Transform } from 'node:stream';

const EVENT_END = /\r?\n\r?\n/g;
/** A longer event is passed on as it comes. */
const LONGEST_EVENT = 65_536;

/** In a model's own text the quotes would be escaped, so these find only fields. */
const NO_CHOICES = /"choices": ?(\[\]|null)/;
const SOME_USAGE = /"usage": ?\{/;
const NULL_USAGE = /, ?"usage": ?null|"usage": ?null, ?/;

/** Takes out of an OpenAI stream what `include_usage` has added to it. Each event goes on as soon as it is whole. */
export function withoutUsage(): Transform {
  let held = '';
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const text = held + chunk.toString('latin1');
      let passed = '';
      let start = 0;
      for (const { index, 0: ending } of text.matchAll(EVENT_END)) {
        const event = text.slice(start, (start = index + ending.length));
        if (!NO_CHOICES.test(event) || !SOME_USAGE.test(event)) passed += event.replace(NULL_USAGE, '');
      }
      held = text.slice(start);
      if (held.length > LONGEST_EVENT) [passed, held] = [passed + held, ''];
      done(null, passed === '' ? undefined : Buffer.from(passed, 'latin1'));
    },
    flush: (done) => done(null, held === '' ? undefined : Buffer.from(held, 'latin1')),
  });
}

// Writes dist/schema.json, the JSON Schema of the config file, from the schema that reads the file.
import { writeFileSync } from 'node:fs';
import { toJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { configSchema } from '../dist/server/config/schema.js';

const VARIABLE = { type: 'string', pattern: '\\$\\{' };

function overrideSchema({ valibotSchema: { type, options, wrapped, default: fallback }, jsonSchema }) {
  // A schema that chooses by the input's shape lists its choices as `options`.
  if (type === 'lazy' && options) return convert(options.length === 1 ? options[0] : v.union(options));
  if (type === 'nullish') return { anyOf: [convert(wrapped), { type: 'null' }], default: fallback };
  return jsonSchema;
}

function convert(schema) {
  const {
    $schema: _,
    $defs: __,
    ...converted
  } = toJsonSchema(schema, { typeMode: 'input', ignoreActions: ['raw_check'], overrideSchema });
  return converted;
}

/** Lets a variable stand for any single value. */
function finish(schema) {
  for (const field of ['items', 'additionalProperties']) if (schema[field]) schema[field] = finish(schema[field]);
  if (schema.anyOf) schema.anyOf = schema.anyOf.map(finish);
  for (const [name, property] of Object.entries(schema.properties ?? {})) schema.properties[name] = finish(property);
  const { description, ...rest } = schema;
  const types = [schema.type ?? []].flat();
  const takesVariables = types.includes('string') && !schema.pattern;
  const isValue = schema.enum || types.some((type) => ['string', 'integer', 'number', 'boolean'].includes(type));
  return isValue && !takesVariables ? { description, anyOf: [rest, VARIABLE] } : schema;
}

const schema = finish(convert(configSchema({})));
// A top-level field is null while everything under it is commented out.
for (const [name, { description, ...property }] of Object.entries(schema.properties)) {
  schema.properties[name] = { description, anyOf: [property, { type: 'null' }] };
}
const head = {
  $schema: 'http://json-schema.org/draft-07/schema#',
  title: 'weirgate config file',
  patternProperties: { '^(x-|\\.)': { description: 'Holds YAML anchors.' } },
};
writeFileSync('dist/schema.json', `${JSON.stringify({ ...head, ...schema }, null, 2)}\n`);

/** Text that is known to be HTML. */
export class Markup {
  constructor(readonly source: string) {}
}

export type Content = Markup | string | number | false | undefined | readonly Content[];

function sourceOf(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (typeof content === 'object') return content.map(sourceOf).join('');
  if (content === false || content === undefined) return '';
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template in which every value is escaped, unless it is itself the result of one. */
export function markup(template: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(template.reduce((source, text, index) => source + sourceOf(values[index - 1]) + text));
}

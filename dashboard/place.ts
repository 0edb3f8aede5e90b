// The page and its settings stand in the address, as in `#overview?rule=login`, so that a reload or a link keeps them.
import { useEffect, useState } from 'preact/hooks';

function place(): { page: string; settings: URLSearchParams } {
  const [page, query] = location.hash.slice(1).split('?');
  return { page, settings: new URLSearchParams(query) };
}

export const pageInAddress = (): string => place().page;

export function useWindowEvent<Name extends keyof WindowEventMap>(
  name: Name,
  listener: (event: WindowEventMap[Name]) => void,
) {
  useEffect(() => {
    addEventListener(name, listener);
    return () => removeEventListener(name, listener);
  }, []);
}

/** Like `useState`, but kept in the address. Never use it for what may be a credential. */
export function useSetting(name: string): [value: string | undefined, set: (value?: string) => void] {
  const read = () => place().settings.get(name) ?? undefined;
  const [value, setValue] = useState(read);
  useWindowEvent('hashchange', () => setValue(read()));
  function set(next?: string) {
    const { page, settings } = place();
    if (next === undefined) settings.delete(name);
    else settings.set(name, next);
    history.replaceState(null, '', settings.size > 0 ? `#${page}?${settings}` : `#${page}`);
    setValue(next);
  }
  return [value, set];
}

/** A setting with a usual value, which is left out of the address. Any other must be among `choices`, if they are given. */
export function useChoice<T extends string>(name: string, usual: T, choices?: readonly T[]): [T, (value: T) => void] {
  const [value, set] = useSetting(name);
  const isGood = value !== undefined && (choices?.includes(value as T) ?? true);
  return [isGood ? (value as T) : usual, (next) => set(next === usual ? undefined : next)];
}

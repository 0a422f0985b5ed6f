import { type InputHTMLAttributes, type ReactNode, useEffect, useRef } from 'react';

const PAUSE_MS = 200;

interface Props extends Omit<InputHTMLAttributes<HTMLInputElement>, 'onChange'> {
  value: string;
  onChange(value: string): void;
}

/** A field whose value lives in the URL. It tells of what was typed after a pause, or when it is left. */
export function TextFilter({ value, onChange, ...field }: Props): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const pause = useRef<number>(undefined);
  useEffect(() => {
    if (input.current && pause.current === undefined) input.current.value = value;
  }, [value]);
  useEffect(() => () => clearTimeout(pause.current), []);

  const tell = (): void => {
    if (pause.current === undefined) return;
    clearTimeout(pause.current);
    pause.current = undefined;
    onChange(input.current?.value ?? '');
  };
  const wait = (): void => {
    clearTimeout(pause.current);
    pause.current = window.setTimeout(tell, PAUSE_MS);
  };
  return <input {...field} ref={input} type="search" defaultValue={value} onChange={wait} onBlur={tell} />;
}

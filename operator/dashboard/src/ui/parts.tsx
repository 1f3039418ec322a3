// Small pieces that every page uses.
import { Check, Copy, type LucideIcon, TriangleAlert } from "lucide-preact";
import type { ComponentChildren, InputHTMLAttributes } from "preact";
import { useErrorBoundary, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import icon from "../icon.svg";
import { edits, type Query, useNow } from "../state/query.ts";
import { writeClipboard } from "../viewer/input/clipboard.ts";
import { Button, Spinner } from "./Button.tsx";
import { duration, explain } from "./format.ts";

export type Tone = "good" | "info" | "urgent" | "bad" | "plain";

export function Badge({
  tone,
  busy,
  children,
}: {
  tone: Tone;
  busy?: boolean;
  children: ComponentChildren;
}) {
  return (
    <span class="badge" data-tone={tone} data-busy={busy}>
      {children}
    </span>
  );
}

export const Logo = () => <img class="logo" src={icon} alt="" />;

export function Ago({ time }: { time: string }) {
  const ms = useNow(15_000) - Date.parse(time);
  return (
    <time datetime={time} title={new Date(time).toLocaleString()}>
      {ms < 60_000 ? "just now" : `${duration(ms)} ago`}
    </time>
  );
}

interface EmptyProps {
  icon: LucideIcon | typeof Spinner;
  title: string;
  tone?: Tone;
  action?: ComponentChildren;
  children?: ComponentChildren;
}

export function Empty({ icon: Icon, title, tone = "plain", action, children }: EmptyProps) {
  return (
    <div class="empty">
      <span class="tile" data-tone={tone}>
        <Icon />
      </span>
      <strong>{title}</strong>
      {children && <p class="text muted">{children}</p>}
      {action && <div class="buttons">{action}</div>}
    </div>
  );
}

export const Loading = () => (
  <div class="empty loading" role="status" aria-label="Loading">
    <Spinner />
  </div>
);

export function Failure({
  title = "This could not be loaded",
  error,
  retry,
}: {
  title?: string;
  error: unknown;
  retry?: () => unknown;
}) {
  const action = <Button onClick={retry ?? (() => edits.value++)}>Try again</Button>;
  return (
    <Empty icon={TriangleAlert} tone="bad" title={title} action={action}>
      {explain(error)}
    </Empty>
  );
}

export function Loaded<T>({
  query: { data, error },
  children,
}: {
  query: Query<T>;
  children: (data: T) => ComponentChildren;
}) {
  if (data === undefined) return error ? <Failure error={error} /> : <Loading />;
  return (
    <>
      {Boolean(error) && (
        <p class="notice text" data-tone="urgent" role="status">
          This may be out of date. {explain(error)}
        </p>
      )}
      {children(data)}
    </>
  );
}

/** A pod runs untrusted programs, so a reply of the wrong shape must cost one part of the page and not all of it. */
export function Contained({ children }: { children: ComponentChildren }) {
  const [error, reset] = useErrorBoundary();
  return error ? (
    <Failure title="This could not be shown" error={error} retry={reset} />
  ) : (
    <>{children}</>
  );
}

export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string | undefined;
  children: ComponentChildren;
}) {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}

/** A field for a name, token or address, which a phone must not correct. */
export function Input({
  label,
  hint,
  ...input
}: { label: string; hint?: string } & InputHTMLAttributes<HTMLInputElement>) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        id={id}
        aria-describedby={hint && `${id}-hint`}
        autocomplete="off"
        autocapitalize="none"
        spellcheck={false}
        {...(input as object)}
      />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Checkbox({
  name,
  value,
  checked,
  onChange,
  children,
}: {
  name: string;
  value?: string;
  checked?: boolean;
  onChange?: (isChecked: boolean) => void;
  children: ComponentChildren;
}) {
  return (
    <label class="checkbox">
      <input
        type="checkbox"
        name={name}
        value={value ?? "on"}
        defaultChecked={checked}
        onChange={(event) => onChange?.(event.currentTarget.checked)}
      />
      <span>{children}</span>
    </label>
  );
}

export function Segments<T extends string>({
  label,
  options,
  value,
  pick,
}: {
  label: string;
  options: Record<T, string>;
  value: T;
  pick: (value: T) => void;
}) {
  return (
    <div class="segments" role="group" aria-label={label}>
      {(Object.keys(options) as T[]).map((key) => (
        <button key={key} type="button" aria-pressed={key === value} onClick={() => pick(key)}>
          {options[key]}
        </button>
      ))}
    </div>
  );
}

export function Copyable({ label, text }: { label: string; text: string }) {
  const shown = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState<string>();
  const copy = async () => {
    if (shown.current) getSelection()?.selectAllChildren(shown.current);
    await writeClipboard(text);
    setCopied(text);
  };
  return (
    <div class="copyable">
      <pre ref={shown} role="group" aria-label={label}>
        {text}
      </pre>
      <Button class="small" icon={copied === text ? Check : Copy} onClick={copy}>
        {copied === text ? "Copied" : "Copy"}
      </Button>
    </div>
  );
}

/** An address from a pod is a link only if it is one to the web. */
export function WebLink({
  url,
  class: look,
  children,
}: {
  url: string;
  class?: string;
  children: ComponentChildren;
}) {
  if (!/^https?:$/.test(URL.parse(url)?.protocol ?? ""))
    return <span class="text">{children}</span>;
  return (
    <a class={look} href={url} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

/** Keeps its end in sight as it grows, unless the person has scrolled up to read. */
export function Tail({
  class: look,
  label,
  children,
}: {
  class: string;
  label: string;
  children: ComponentChildren;
}) {
  const element = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) element.current?.scrollTo({ top: element.current.scrollHeight });
  });
  const scrolled = (box: HTMLElement) =>
    (atEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 48);
  return (
    <div
      ref={element}
      class={look}
      role="log"
      aria-label={label}
      tabindex={0}
      onScroll={(event) => scrolled(event.currentTarget)}
    >
      {children}
    </div>
  );
}

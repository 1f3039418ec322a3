// Buttons and forms that call the API: each is busy while it waits, and says why it failed.
import { LoaderCircle, type LucideIcon } from "lucide-preact";
import { type ComponentChildren, createContext } from "preact";
import { useContext, useRef, useState } from "preact/hooks";
import { edits } from "../state/query.ts";
import { explain } from "./format.ts";
import { toast } from "./Toasts.tsx";

/** Runs something that the person asked for. A failure goes to `report`. */
export async function act(
  action: () => unknown,
  report = (problem: string) => toast(problem, "bad"),
): Promise<void> {
  const outcome = action();
  if (!(outcome instanceof Promise)) return;
  await outcome.catch((error) => report(explain(error)));
  edits.value++;
}

export function useAction(report?: (problem: string) => void) {
  const [busy, setBusy] = useState(false);
  const run = async (action: () => unknown) => {
    if (busy) return;
    setBusy(true);
    await act(action, report).finally(() => setBusy(false));
  };
  return [busy, run] as const;
}

export const Spinner = () => <LoaderCircle class="spin" />;

interface Props {
  /** Without it, the button submits its form. */
  onClick?: () => unknown;
  /** Any of `primary`, `urgent`, `danger` or `quiet`, and `small` or `large`. */
  class?: string;
  icon?: LucideIcon;
  /** The name of a button that shows only its icon, or whose words do not say what it acts on. */
  label?: string;
  busy?: boolean;
  disabled?: boolean;
  pressed?: boolean;
  /** Each click of a double click counts, as on a button that turns pages. */
  repeats?: boolean;
  children?: ComponentChildren;
}

export function Button({
  onClick,
  class: look = "",
  icon: Icon,
  label,
  busy,
  disabled,
  pressed,
  repeats,
  children,
}: Props) {
  const [running, run] = useAction();
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={`button ${look} ${children ? "" : "square"}`}
      title={label}
      aria-label={label}
      aria-pressed={pressed}
      aria-busy={busy || running}
      data-repeats={repeats || undefined}
      disabled={disabled}
      onClick={onClick && (() => run(onClick))}
    >
      {busy || running ? <Spinner /> : Icon && <Icon />}
      {children && <span>{children}</span>}
    </button>
  );
}

/** A form's values, by their fields' names. */
export interface Values {
  text(name: string): string;
  all(name: string): string[];
  has(name: string): boolean;
}

/** Tells the dialog around a form when the form's request begins and ends. */
export const UnderWay = createContext<(isUnderWay: boolean) => void>(() => {});

interface FormProps {
  /** Enter in a field does not submit it: that takes a press of its button. */
  deliberate?: boolean | undefined;
  submit: (values: Values) => Promise<unknown>;
  buttons: (busy: boolean) => ComponentChildren;
  children?: ComponentChildren;
}

/** A form at the foot of a panel would otherwise show its problem below the edge. */
function bringIntoSight(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}

function ignoreEnterInField(event: KeyboardEvent): void {
  const isField = (event.target as Element).matches("input, select");
  if (event.key === "Enter" && isField) event.preventDefault();
}

export function Form({ submit, buttons, deliberate, children }: FormProps) {
  const element = useRef<HTMLFormElement>(null);
  const [problem, setProblem] = useState<string>();
  // The person may have left the page meanwhile, and must still hear of a failure.
  const [busy, run] = useAction((text) =>
    element.current ? setProblem(text) : toast(text, "bad"),
  );
  const setUnderWay = useContext(UnderWay);
  const submitted = (event: SubmitEvent) => {
    event.preventDefault();
    const data = new FormData(event.currentTarget as HTMLFormElement);
    const all = (name: string) => data.getAll(name).map((value) => String(value).trim());
    setProblem(undefined);
    return run(async () => {
      setUnderWay(true);
      try {
        await submit({ all, text: (name) => all(name)[0] ?? "", has: (name) => data.has(name) });
      } finally {
        setUnderWay(false);
      }
    });
  };
  return (
    <form
      ref={element}
      class="stack"
      onSubmit={submitted}
      onKeyDown={deliberate ? ignoreEnterInField : undefined}
    >
      {children}
      {problem && (
        <p ref={bringIntoSight} class="notice text" data-tone="bad" role="alert">
          {problem}
        </p>
      )}
      <div class="buttons">{buttons(busy)}</div>
    </form>
  );
}

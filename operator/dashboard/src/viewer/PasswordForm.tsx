// A real form for a password manager to fill, as it cannot see the fields in a picture.
//
// The value goes to the workspace as keys, so it is on neither clipboard. It is never kept outside the form's inputs.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Keyboard } from "./input/keyboard.ts";
import "./password-form.css";
import type { Field } from "./protocol.ts";

const MAX_LENGTH = 1024;
const AGORA_TOKEN = /^ag[acv]_[\w-]+\.[\w-]+$/;
const ROWS = [
  { kind: "username", label: "Username", type: "text", autocomplete: "username" },
  { kind: "password", label: "Password", type: "password", autocomplete: "current-password" },
  { kind: "code", label: "One-time code", type: "text", autocomplete: "one-time-code" },
] as const;
const FIELD_NAMES = {
  text: "a text field",
  username: "the username field",
  password: "the password field",
  code: "the code field",
};

interface Props {
  /** The workspace's focused field, if a web page has it. */
  field: Field | undefined;
  keyboard: Keyboard;
  /** The credential of this page, if it has one that scripts can see. */
  token: string | undefined;
  closed: () => void;
}

export function PasswordForm({ field, keyboard, token, closed }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const form = useRef<HTMLFormElement>(null);
  const [isRefused, setRefused] = useState(false);
  const inputOf = (kind: string) =>
    form.current?.querySelector<HTMLInputElement>(`[name="${kind}"]`);
  const known = field?.kind === "text" ? undefined : field?.kind;
  const likeliest = known ?? (field ? "username" : "password");

  useLayoutEffect(() => {
    dialog.current?.showModal();
    inputOf(likeliest)?.focus();
  }, []);
  // What was chosen for one site must not be typed into another.
  useLayoutEffect(() => form.current?.reset(), [field?.origin]);

  const close = () => {
    // An empty form also gives the browser nothing to save under this page's address.
    form.current?.reset();
    dialog.current?.close();
  };
  const type = (kind: string) => {
    const input = inputOf(kind);
    if (!input?.value) return input?.focus();
    // A browser fills in what it has saved for this page's own address without being asked.
    if (input.value === token || AGORA_TOKEN.test(input.value)) {
      form.current?.reset();
      return setRefused(true);
    }
    // Any other field may hold a document, which must not be replaced.
    if (known) keyboard.selectAll();
    keyboard.type(input.value);
    close();
  };
  // A password manager fills several inputs and may press Enter itself, so the workspace's field decides.
  const submit = (event: Event) => {
    event.preventDefault();
    const filled = ROWS.filter(({ kind }) => inputOf(kind)?.value);
    const only = filled.length === 1 ? filled[0]?.kind : undefined;
    type(known ?? only ?? likeliest);
  };

  return (
    <dialog
      ref={dialog}
      class="viewer-password"
      aria-label="Fill in from your password manager"
      onCancel={close}
      onClose={closed}
    >
      <form ref={form} onSubmit={submit}>
        <Destination field={field} />
        {isRefused && <p role="alert">That was a token for Agora itself, so it was not typed.</p>}
        {ROWS.map(({ kind, label, type: inputType, autocomplete }) => (
          <div key={kind}>
            <label>
              {label}
              <input
                name={kind}
                {...{ type: inputType as "text" }}
                autocomplete={autocomplete}
                autocapitalize="off"
                spellcheck={false}
                maxLength={MAX_LENGTH}
              />
            </label>
            <button
              type="button"
              aria-label={`Type the ${label.toLowerCase()}`}
              data-likeliest={kind === likeliest}
              onClick={() => type(kind)}
            >
              Type
            </button>
          </div>
        ))}
        <button type="submit" hidden />
        <button type="button" onClick={close}>
          Cancel
        </button>
      </form>
    </dialog>
  );
}

function Destination({ field }: { field: Field | undefined }) {
  if (!field)
    return (
      <p>
        No field of a web page is known to have the focus. Check where your keys go before you type
        a password.
      </p>
    );
  const site = field.origin === "null" ? "a page with no address" : field.origin;
  return (
    <p>
      This types into {FIELD_NAMES[field.kind]} of <strong>{site}</strong>. Choose that site's entry
      in your password manager.
    </p>
  );
}

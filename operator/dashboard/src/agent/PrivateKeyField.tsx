// A GitHub App's private key, pasted or read from its file. The file is read in the browser.
import { FileKey } from "lucide-preact";
import { useId, useRef, useState } from "preact/hooks";
import { Button } from "../ui/Button.tsx";

/** A key is a few kilobytes, so a larger file was picked by mistake and is not read. */
const LARGEST_FILE = 64 << 10;

export function PrivateKeyField() {
  const id = useId();
  const picker = useRef<HTMLInputElement>(null);
  const [key, setKey] = useState("");
  const [problem, setProblem] = useState<string>();
  const read = async (input: HTMLInputElement) => {
    const file = input.files?.[0];
    if (!file) return;
    const text = file.size > LARGEST_FILE ? "" : await file.text().catch(() => "");
    // Otherwise picking the same file again would raise no event.
    input.value = "";
    const isKey = text.includes("PRIVATE KEY-----");
    if (isKey) setKey(text);
    setProblem(isKey ? undefined : `No private key could be read from ${file.name}.`);
  };
  return (
    <div class="field">
      <div class="row apart">
        <label for={id}>Private key</label>
        <Button class="small" icon={FileKey} onClick={() => picker.current?.click()}>
          Choose a .pem file
        </Button>
      </div>
      <input
        ref={picker}
        type="file"
        accept=".pem"
        hidden
        onChange={(event) => read(event.currentTarget)}
      />
      <textarea
        id={id}
        name="private_key"
        class="private-key"
        rows={2}
        placeholder="Or paste the file's text"
        aria-describedby={`${id}-hint`}
        autocomplete="off"
        autocapitalize="none"
        spellcheck={false}
        required
        value={key}
        onInput={(event) => {
          setKey(event.currentTarget.value);
          setProblem(undefined);
        }}
      />
      {problem && (
        <p class="notice text" data-tone="bad" role="alert">
          {problem}
        </p>
      )}
      <small id={`${id}-hint`}>It is kept in the workspace, and never shown again.</small>
    </div>
  );
}

// Short reports on what the person just did.
import { signal } from "@preact/signals";
import { CircleAlert, CircleCheck, X } from "lucide-preact";

const SHOWN = 3;
const LIFE_MS = { good: 4000, bad: 15_000 };

interface Toast {
  text: string;
  tone: keyof typeof LIFE_MS;
}

const toasts = signal<Toast[]>([]);
const dismiss = (toast: Toast) => (toasts.value = toasts.value.filter((other) => other !== toast));

export function toast(text: string, tone: Toast["tone"] = "good"): void {
  const added = { text, tone };
  toasts.value = [...toasts.value, added].slice(-SHOWN);
  setTimeout(() => dismiss(added), LIFE_MS[tone]);
}

export function Toasts() {
  return (
    <div class="toasts" aria-live="polite">
      {toasts.value.map((shown) => (
        <div key={shown} class="toast" data-tone={shown.tone}>
          {shown.tone === "good" ? <CircleCheck /> : <CircleAlert />}
          <p class="text grow">{shown.text}</p>
          <button
            class="button quiet square small"
            aria-label="Dismiss"
            onClick={() => dismiss(shown)}
          >
            <X />
          </button>
        </div>
      ))}
    </div>
  );
}

// The workspace's sessions, each of which can be read or resumed.
import type { Api } from "../api/types.ts";
import { Button } from "../ui/Button.tsx";
import { LongText } from "../ui/LongText.tsx";
import { Ago, Badge } from "../ui/parts.tsx";
import { agentName, isOpen, type Overview, ResumeButton, titleOf } from "./sessions.tsx";

interface Props {
  overview: Overview;
  read: (saved: Api["SavedSession"]) => void;
  /** Shows the current session. */
  opened: () => void;
}

export function History({ overview, read, opened }: Props) {
  if (overview.history.length === 0) return null;
  const row = (saved: Api["SavedSession"]) => {
    const isCurrent = isOpen(overview, saved.id);
    return (
      <li key={saved.id}>
        <div class="grow">
          <p>
            <strong>
              <LongText lines={2}>{titleOf(saved)}</LongText>
            </strong>
          </p>
          <p class="muted small-print text">
            {agentName(overview, saved.agent)} · {saved.branch && `${saved.branch} · `}
            <Ago time={saved.updated_at} />
          </p>
          {saved.credentials && (
            <p class="muted small-print">
              <LongText lines={2}>{`Credentials: ${saved.credentials.join(", ")}`}</LongText>
            </p>
          )}
        </div>
        {isCurrent && <Badge tone="good">Current</Badge>}
        <ResumeButton class="small" overview={overview} id={saved.id} opened={opened} />
        <Button class="small" onClick={isCurrent ? opened : () => read(saved)}>
          Read
        </Button>
      </li>
    );
  };
  return (
    <>
      <h2>History</h2>
      <ul class="list" aria-label="History">
        {overview.history.map(row)}
      </ul>
    </>
  );
}

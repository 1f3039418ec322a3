// An earlier session's transcript. Reading it starts no agent, and leaves the current session alone.
import { ArrowLeft } from "lucide-preact";
import type { Api } from "../api/types.ts";
import { Button } from "../ui/Button.tsx";
import { moment } from "../ui/format.ts";
import { LongText } from "../ui/LongText.tsx";
import { Tail } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";
import { DownloadButton } from "./download.tsx";
import { usePastFeed } from "./feed.ts";
import { agentName, type Overview, ResumeButton, titleOf } from "./sessions.tsx";
import { TranscriptView } from "./TranscriptView.tsx";

interface Props {
  overview: Overview;
  saved: Api["SavedSession"];
  back: () => void;
  opened: () => void;
}

export function PastSession({ overview, saved, back, opened }: Props) {
  const feed = usePastFeed(usePage().workspace.id, saved.id);
  const about = [agentName(overview, saved.agent), saved.branch, moment(saved.updated_at)];
  return (
    <div class="session">
      <div class="row session-head">
        <div class="grow">
          <h2>
            <LongText lines={1}>{titleOf(saved)}</LongText>
          </h2>
          <p class="muted small-print text">{about.filter(Boolean).join(" · ")}</p>
        </div>
        <DownloadButton session={saved.id} title={titleOf(saved)} />
      </div>
      <Tail class="transcript" label="Transcript">
        <TranscriptView feed={feed} running={false} />
        {feed.transcript?.entries.length === 0 && (
          <p class="note muted">
            Nothing is recorded for this session. If its agent remembers more, resuming shows that.
          </p>
        )}
      </Tail>
      <div class="session-foot row apart">
        <Button class="quiet" icon={ArrowLeft} onClick={back}>
          Back to the history
        </Button>
        <ResumeButton class="primary" overview={overview} id={saved.id} opened={opened} />
      </div>
    </div>
  );
}

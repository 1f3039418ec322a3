// A step's moment: the video at that time or the picture of its tab, with the cursor's pointer over it.
import { MousePointer2 } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { explain } from "../ui/format.ts";
import {
  authorOf,
  type LoadMedia,
  type MediaKind,
  type Moment,
  momentOf,
  type Part,
  type Step,
} from "./history.ts";

interface Size {
  width: number;
  height: number;
}

export function Stage({ step, parts, load }: { step: Step; parts: Part[]; load: LoadMedia }) {
  const picture = step.scene?.picture;
  const moment = momentOf(step, parts);
  if (picture) return <Picture key={picture} id={picture} step={step} load={load} />;
  if (moment) return <Video key={moment.part.id} moment={moment} step={step} load={load} />;
  return <p class="replay-note">{whyUnseen(step, parts)}</p>;
}

function whyUnseen(step: Step, parts: Part[]): string {
  if (step.scene?.shown_in === "nothing") return "No picture could be taken after this step.";
  if (step.scene) return "The video of this moment is not kept.";
  if (parts.length > 0)
    return "Nothing was recorded at this moment. Recording stops while a person has control.";
  return "There is no video. A workspace records it while spec.recording.video is true.";
}

/** The address of a file, which is fetched again when `version` changes. */
function useMedia(load: LoadMedia, kind: MediaKind, id: string, version?: unknown) {
  const [media, setMedia] = useState<{ url?: string; error?: unknown }>({});
  useEffect(() => {
    let url: string | undefined;
    let isWanted = true;
    setMedia({});
    load(kind, id).then(
      (blob) => isWanted && setMedia({ url: (url = URL.createObjectURL(blob)) }),
      (error) => isWanted && setMedia({ error }),
    );
    return () => {
      isWanted = false;
      if (url) URL.revokeObjectURL(url);
    };
  }, [load, kind, id, version]);
  return media;
}

function Awaited({ error }: { error: unknown }) {
  return error ? (
    <p class="replay-note" role="alert">
      {explain(error)}
    </p>
  ) : (
    <p class="replay-note replay-loading">Loading…</p>
  );
}

function Picture({ id, step, load }: { id: string; step: Step; load: LoadMedia }) {
  const { url, error } = useMedia(load, "pictures", id);
  const [size, setSize] = useState<Size>();
  if (!url) return <Awaited error={error} />;
  return (
    <figure class="replay-stage">
      <div class="replay-frame">
        <img
          src={url}
          alt="The tab after this step"
          onLoad={({ currentTarget: image }) =>
            setSize({ width: image.naturalWidth, height: image.naturalHeight })
          }
        />
        {size && <Pointer step={step} size={size} />}
      </div>
      <figcaption>Its own tab, which was not on the screen.</figcaption>
    </figure>
  );
}

function Video({ moment, step, load }: { moment: Moment; step: Step; load: LoadMedia }) {
  const { part, seconds } = moment;
  // A part that is still being recorded is fetched again only for a step that came after the last fetch.
  const fetchedTo = useRef(part.end);
  if (Date.parse(part.start) + seconds * 1000 > Date.parse(fetchedTo.current))
    fetchedTo.current = part.end;
  const { url, error } = useMedia(load, "recordings", part.id, fetchedTo.current);
  const video = useRef<HTMLVideoElement>(null);
  const [size, setSize] = useState<Size>();
  const [shown, setShown] = useState<number>();
  const [failedUrl, setFailedUrl] = useState<string>();
  useEffect(() => {
    if (!video.current) return;
    video.current.pause();
    video.current.currentTime = seconds;
  }, [url, seconds, step.id]);
  if (!url) return <Awaited error={error} />;
  if (failedUrl === url) return <Awaited error="this browser cannot play H.264 video" />;
  const isAtStep = shown !== undefined && Math.abs(shown - seconds) < 0.005;
  return (
    <figure class="replay-stage">
      <div class="replay-frame">
        <video
          ref={video}
          src={url}
          aria-label="The screen"
          controls
          muted
          playsInline
          onLoadedMetadata={({ currentTarget: { videoWidth, videoHeight } }) =>
            setSize({ width: videoWidth, height: videoHeight })
          }
          onSeeking={() => setShown(undefined)}
          onPlay={() => setShown(undefined)}
          onSeeked={({ currentTarget: { paused, currentTime } }) => paused && setShown(currentTime)}
          onError={() => setFailedUrl(url)}
        />
        {size && isAtStep && <Pointer step={step} size={size} />}
      </div>
      <figcaption>The screen after this step. Play it to see what followed.</figcaption>
    </figure>
  );
}

function Pointer({ step, size }: { step: Step; size: Size }) {
  const spot = step.scene?.pointer;
  if (!spot || spot.x > size.width || spot.y > size.height) return null;
  const place = {
    left: `${(100 * spot.x) / size.width}%`,
    top: `${(100 * spot.y) / size.height}%`,
  };
  return (
    <span
      class="replay-pointer"
      style={place}
      role="img"
      aria-label={`Pointer of ${authorOf(step)}`}
    >
      <MousePointer2 />
      <bdi>{authorOf(step)}</bdi>
    </span>
  );
}

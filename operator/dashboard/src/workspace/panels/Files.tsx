// The home folder. A file is only ever downloaded, never shown on this origin.
import { ChevronRight, Upload } from "lucide-preact";
import { Fragment } from "preact";
import { useRef } from "preact/hooks";
import { hasPod } from "../../fleet/lifecycle.tsx";
import { route, setQuery } from "../../state/route.ts";
import { Button } from "../../ui/Button.tsx";
import { usePage } from "../context.ts";
import { Listing } from "./files/Listing.tsx";
import { startUploads } from "./files/uploader.ts";
import { UploadList } from "./files/UploadList.tsx";
import { NotRunning } from "./NotRunning.tsx";

/** Anyone can write a link, and `..` in a request's path would lead to another route. */
function folderInAddress(): string[] {
  const names = route.value.query.get("folder")?.split("/") ?? [];
  return names.filter((name) => !["", ".", ".."].includes(name));
}

export function Files() {
  const { workspace } = usePage();
  const folder = folderInAddress();
  const setFolder = (names: string[]) => setQuery({ folder: names.join("/") });
  const picker = useRef<HTMLInputElement>(null);
  const upload = (input: HTMLInputElement) => {
    startUploads(workspace.id, folder, [...(input.files ?? [])]);
    input.value = "";
  };
  if (!hasPod(workspace)) {
    return (
      <>
        <UploadList workspace={workspace.id} />
        <NotRunning />
      </>
    );
  }
  return (
    <>
      <div class="row">
        <nav class="crumbs grow" aria-label="Folder">
          {["Home", ...folder].map((name, depth) => (
            <Fragment key={depth}>
              {depth > 0 && <ChevronRight />}
              <button
                class="text"
                aria-current={depth === folder.length}
                onClick={() => setFolder(folder.slice(0, depth))}
              >
                {name}
              </button>
            </Fragment>
          ))}
        </nav>
        <Button class="small" icon={Upload} onClick={() => picker.current?.click()}>
          Upload
        </Button>
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => upload(currentTarget)}
        />
      </div>
      <UploadList workspace={workspace.id} />
      <Listing key={folder.join("/")} folder={folder} open={setFolder} />
    </>
  );
}

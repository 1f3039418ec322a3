// The home folder. A file is only ever downloaded, never shown on this origin.
import { ChevronRight, File as FileIcon, Folder, FolderOpen, Upload } from "lucide-preact";
import { Fragment } from "preact";
import { useRef, useState } from "preact/hooks";
import { readUrl, send } from "../../api/client.ts";
import type { Api } from "../../api/types.ts";
import { useQuery } from "../../state/query.ts";
import { Button, useAction } from "../../ui/Button.tsx";
import { bytes, count } from "../../ui/format.ts";
import { Ago, Empty, Loaded } from "../../ui/parts.tsx";
import { toast } from "../../ui/Toasts.tsx";
import { usePage } from "../context.ts";

const STEP = 200;

const address = (workspace: string, path: string[]) =>
  [`/v1/workspaces/${workspace}/files`, ...path.map(encodeURIComponent)].join("/");
const nameOf = ({ id }: Api["FileEntry"]) => id.slice(id.lastIndexOf("/") + 1);

/** Folders first, and hidden names last. */
function order(a: Api["FileEntry"], b: Api["FileEntry"]): number {
  const rank = (entry: Api["FileEntry"]) =>
    2 * Number(nameOf(entry).startsWith(".")) + Number(!entry.folder);
  return rank(a) - rank(b) || nameOf(a).localeCompare(nameOf(b));
}

export function Files() {
  const { workspace } = usePage();
  const [path, setPath] = useState<string[]>([]);
  const picker = useRef<HTMLInputElement>(null);
  const [busy, run] = useAction();
  const upload = async (input: HTMLInputElement) => {
    const files = [...(input.files ?? [])];
    input.value = "";
    for (const file of files) {
      await send(address(workspace.id, [...path, file.name]), {
        method: "PUT",
        headers: { "content-type": "application/octet-stream" },
        body: file,
      });
    }
    toast(`Uploaded ${count(files.length, "file")}.`);
  };
  return (
    <>
      <div class="row">
        <nav class="crumbs grow" aria-label="Folder">
          {["Home", ...path].map((name, depth) => (
            <Fragment key={depth}>
              {depth > 0 && <ChevronRight />}
              <button
                class="clip"
                aria-current={depth === path.length}
                onClick={() => setPath(path.slice(0, depth))}
              >
                {name}
              </button>
            </Fragment>
          ))}
        </nav>
        <Button class="small" icon={Upload} busy={busy} onClick={() => picker.current?.click()}>
          Upload
        </Button>
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => run(() => upload(currentTarget))}
        />
      </div>
      <Listing key={path.join("/")} path={path} open={setPath} />
    </>
  );
}

function Listing({ path, open }: { path: string[]; open: (path: string[]) => void }) {
  const { workspace, pulse } = usePage();
  const [limit, setLimit] = useState(STEP);
  const list = async (): Promise<Api["FileEntryList"]> =>
    (await send(address(workspace.id, path))).json();
  const query = useQuery(
    async () =>
      (await list()).items.filter((entry) => !/^\.{0,2}$/.test(nameOf(entry))).sort(order),
    pulse,
  );
  return (
    <Loaded query={query}>
      {(entries) =>
        entries.length === 0 ? (
          <Empty icon={FolderOpen} title="This folder is empty" />
        ) : (
          <>
            <ul class="list files">
              {entries.slice(0, limit).map((entry) => {
                const [name, inside] = [nameOf(entry), [...path, nameOf(entry)]];
                return (
                  <li key={entry.id}>
                    <span class="mark" data-tone={entry.folder ? "info" : "plain"}>
                      {entry.folder ? <Folder /> : <FileIcon />}
                    </span>
                    {entry.folder ? (
                      <button class="clip grow" onClick={() => open(inside)}>
                        {name}
                      </button>
                    ) : (
                      <a
                        class="clip grow"
                        href={readUrl(address(workspace.id, inside))}
                        download={name}
                      >
                        {name}
                      </a>
                    )}
                    <span class="muted small-print aside">
                      {!entry.folder && `${bytes(entry.bytes)} · `}
                      <Ago time={entry.modified_at} />
                    </span>
                  </li>
                );
              })}
            </ul>
            {entries.length > limit && (
              <Button class="quiet" onClick={() => setLimit(limit + STEP)}>
                Show more ({entries.length - limit})
              </Button>
            )}
          </>
        )
      }
    </Loaded>
  );
}

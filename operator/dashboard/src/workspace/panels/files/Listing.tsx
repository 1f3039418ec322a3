// One folder, a page at a time.
import {
  Ban,
  File as FileIcon,
  FileSymlink,
  Folder,
  FolderOpen,
  FolderSymlink,
} from "lucide-preact";
import { useQuery } from "../../../state/query.ts";
import { act } from "../../../ui/Button.tsx";
import { bytes, sentence } from "../../../ui/format.ts";
import { Ago, Empty, Loaded } from "../../../ui/parts.tsx";
import { usePage } from "../../context.ts";
import { Pager, usePages } from "../Pager.tsx";
import { download, downloadUrl, type Entry, list, nameOf, reasonOf } from "./requests.ts";

const PAGE_ENTRIES = 200;

interface Props {
  folder: string[];
  open: (folder: string[]) => void;
}

export function Listing({ folder, open }: Props) {
  const { workspace, pulse } = usePage();
  const pages = usePages<string>(folder.join("/"));
  const after = pages.start;
  const read = async () => {
    const query = { limit: PAGE_ENTRIES, ...(after !== undefined && { after }) };
    return { after, ...(await list(workspace.id, folder, query)) };
  };
  const { data, error } = useQuery(read, pulse, after);
  const page = data?.after === after ? data : undefined;
  const first = pages.number * PAGE_ENTRIES;
  const position =
    page &&
    page.items.length > 0 &&
    `${figure(first + 1)}–${figure(first + page.items.length)} of ${figure(page.total ?? 0)}`;
  return (
    <>
      <Loaded query={{ data: page, error: error && reasonOf(error) }}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={FolderOpen} title={after ? "There is no more" : "This folder is empty"} />
          ) : (
            <ul class="list files">
              {items.map((entry) => (
                <Row key={entry.id} entry={entry} folder={folder} open={open} />
              ))}
            </ul>
          )
        }
      </Loaded>
      <Pager
        of="files"
        pages={pages}
        next={page?.next ?? undefined}
        position={position || undefined}
      />
    </>
  );
}

const figure = (n: number) => n.toLocaleString("en");

function iconOf({ folder, link, problem }: Entry) {
  if (problem) return Ban;
  if (link != null) return folder ? FolderSymlink : FileSymlink;
  return folder ? Folder : FileIcon;
}

function Row({ entry, folder, open }: Props & { entry: Entry }) {
  const Icon = iconOf(entry);
  return (
    <li>
      <span class="mark" data-tone={entry.folder && !entry.problem ? "info" : "plain"}>
        <Icon />
      </span>
      <div class="grow">
        <Opener entry={entry} folder={folder} open={open} />
        {entry.link != null && <p class="text muted small-print">Link to {entry.link}</p>}
        {entry.problem && <p class="text muted small-print">{sentence(entry.problem)}</p>}
      </div>
      <span class="muted small-print aside">
        {!entry.folder && !entry.problem && `${bytes(entry.bytes)} · `}
        <Ago time={entry.modified_at} />
      </span>
    </li>
  );
}

/** An entry's name, which opens or downloads it if that can work. */
function Opener({ entry, folder, open }: Props & { entry: Entry }) {
  const { workspace } = usePage();
  const name = nameOf(entry);
  const path = [...folder, name];
  if (entry.problem) return <p class="text">{name}</p>;
  if (entry.folder) {
    return (
      <button class="text" onClick={() => open(path)}>
        {name}
      </button>
    );
  }
  const save = (event: MouseEvent) => {
    event.preventDefault();
    return act(() => download(workspace.id, path, name));
  };
  return (
    <a class="text" href={downloadUrl(workspace.id, path)} download={name} onClick={save}>
      {name}
    </a>
  );
}

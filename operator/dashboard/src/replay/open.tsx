import type { Cursor } from "../api/types.ts";
import { openDialog } from "../ui/Dialog.tsx";
import { fetched } from "../ui/lazy.tsx";

/** Shows the steps of one cursor, or of all. The replay's code is fetched only now. */
export async function openReplay(workspace: string, all: Cursor[], cursor = ""): Promise<void> {
  const { ReplayDialog } = await fetched(import("./ReplayDialog.tsx"));
  const names = new Map(all.map(({ id, name }) => [id, name]));
  openDialog(<ReplayDialog workspace={workspace} cursors={names} cursor={cursor} />);
}

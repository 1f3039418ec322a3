export interface ServerSentEvent {
  id?: string;
  event?: string;
  data: string;
}

/** The events of a response, without its heartbeats. Returning from the generator hangs up. */
export async function* serverSentEvents(response: Response): AsyncGenerator<ServerSentEvent, void> {
  let unread = "";
  for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
    const blocks = (unread + text).split("\n\n");
    unread = blocks.pop()!;
    for (const block of blocks) {
      const fields = Object.fromEntries(
        [...block.matchAll(/^(\w+): ?(.*)$/gm)].map(([, name, value]) => [name, value]),
      );
      if ("data" in fields) yield fields as unknown as ServerSentEvent;
    }
  }
}

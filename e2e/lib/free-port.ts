import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";

/** A port for a program that cannot be told to pick its own. */
export async function freePort(address: string): Promise<number> {
  const server = createServer().listen(0, address);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

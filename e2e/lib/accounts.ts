// Members of a named profile, and a site for them to sign in to.
import assert from "node:assert/strict";
import { api, eventually, Namespace } from "./cluster.ts";
import { Desk } from "./desk.ts";
import { serve } from "./pod-server.ts";
import { soon } from "./poll.ts";

/** Two names for the one server, so that a browser can have two logins. */
export const HOSTS = ["accounts", "mail"];

export async function namespaceWithAccounts(prefix: string): Promise<Namespace> {
  const ns = await Namespace.create(prefix);
  await serve(ns, "accounts-server.ts", HOSTS);
  return ns;
}

export class Member extends Desk {
  static async of(ns: Namespace, profile: string, name: string, spec = {}): Promise<Member> {
    const desk = await Desk.declare(ns, name, { profile, network: { allow: HOSTS }, ...spec });
    return new Member(ns, name, desk.token);
  }

  /** Loads the site, and gives what that first page shows. A browser's first start can outlast a call on a busy machine. */
  async open(host = "accounts"): Promise<string> {
    await soon(`${host} to load`, async () =>
      (await this.tool("browser_navigate", { url: `http://${host}/` })).includes("Here is"),
    );
    return this.page();
  }

  /** What the current tab showed when it loaded. */
  page(): Promise<string> {
    return this.run("document.body.innerText.replace(/\\s+/g, ' ')");
  }

  run(expression: string): Promise<string> {
    return this.tool("browser_eval", { expression });
  }

  /** Makes a request from the current tab, and gives the site's answer with the basket as it is now. */
  ask(path = "/"): Promise<string> {
    return this.run(`fetch("${path}").then((reply) => reply.text()).then((page) =>
      /Here is .*?\\./.exec(page)[0] + " Basket: " + (localStorage.basket ?? "empty") + ".")`);
  }

  /** Waits until the tab that is open has the login, without loading it again. */
  async comesToHave(login: RegExp): Promise<void> {
    await soon(`${this.name} to have ${login}`, async () => {
      assert.match(await this.ask(), login);
      return true;
    });
  }

  async storeInDatabase(value: string): Promise<void> {
    await this.#inDatabase(`store.put("${value}", "note")`);
  }

  readDatabase(): Promise<string> {
    return this.#inDatabase(`store.get("note")`);
  }

  #inDatabase(request: string): Promise<string> {
    return this.run(`new Promise((resolve) => {
      const opening = indexedDB.open("notes");
      opening.onupgradeneeded = () => opening.result.createObjectStore("notes");
      opening.onsuccess = () => {
        const store = opening.result.transaction("notes", "readwrite").objectStore("notes");
        const request = ${request};
        store.transaction.oncomplete = () => {
          opening.result.close();
          resolve(request.result ?? "nothing");
        };
      };
    })`);
  }
}

export const keeperPod = (profile: string) => `pod/keeper-${profile}-0`;

/** The profile's keeper, once that has an address. */
export function keeperOf(ns: Namespace, profile: string): Promise<any> {
  return ns.until(keeperPod(profile), "have an address", (status) => status.podIP);
}

export function keeperToGo(ns: Namespace, profile: string): Promise<boolean> {
  return eventually("the keeper to go", async () => !(await ns.find(keeperPod(profile))));
}

/** The profile as `GET /v1/profiles` gives it. */
export async function listed(ns: Namespace, profile: string): Promise<any> {
  const { items } = (await api("GET", `/v1/profiles?namespace=${ns.name}`)).body;
  return items.find((item: any) => item.name === profile);
}

// Scripted solvers for MiniWoB++ tasks. A solver sees only what the tools say, and acts only through them.
import assert from "node:assert/strict";
import { type BrowserAgent, type Control, controls, refOf } from "./browser-agent.ts";

const MONTHS =
  "January February March April May June July August September October November December".split(
    " ",
  );

/** One attempt at a task. `page` is its first snapshot. */
export class Attempt {
  readonly agent: BrowserAgent;
  readonly page: string;
  /** What the task asks for. */
  readonly goal: string;

  constructor(agent: BrowserAgent, page: string) {
    this.agent = agent;
    this.page = page;
    this.goal = page.split("\n")[2]!;
  }

  /** The groups of a pattern that the goal must match. */
  wants(pattern: RegExp): string[] {
    return (pattern.exec(this.goal) ?? assert.fail(`unexpected goal: ${this.goal}`)).slice(1);
  }

  get quoted(): string[] {
    return [...this.goal.matchAll(/"(.*?)"/g)].map(([, text]) => text!);
  }

  all(role: string, text = this.page): Control[] {
    return controls(text).filter((control) => control.role === role);
  }

  look = () => this.agent.use("snapshot");
  click = (control: string | RegExp, text = this.page) => this.agent.click(text, control);
  press = ({ ref }: Control) => this.agent.use("click", { ref });
  submit = () => this.click(/button "Submit"/i);

  /** Fills the text boxes in order. */
  async fill(...texts: string[]): Promise<void> {
    for (const [index, text] of texts.entries())
      await this.agent.use("fill", { ref: this.all("textbox")[index]!.ref, text });
  }

  async answer(...texts: string[]): Promise<void> {
    await this.fill(...texts);
    await this.submit();
  }

  /** A field's value in full, which a snapshot of the page may cut. */
  async valueOf({ ref }: Control): Promise<string> {
    return JSON.parse(
      /value=("(?:[^"\\]|\\.)*")/.exec(await this.agent.use("snapshot", { ref }))![1]!,
    );
  }

  async pickDate(field: Control, date: string): Promise<void> {
    const [month, day, year] = date.split("/").map(Number) as [number, number, number];
    await this.press(field);
    for (;;) {
      const calendar = await this.look();
      const [, shownMonth, shownYear] = new RegExp(`(${MONTHS.join("|")}) (\\d{4})`).exec(
        calendar,
      )!;
      const ahead = (year - Number(shownYear)) * 12 + month - 1 - MONTHS.indexOf(shownMonth!);
      await this.click(
        ahead === 0 ? new RegExp(`link "${day}"`) : ahead > 0 ? "Next" : "Prev",
        calendar,
      );
      if (ahead === 0) return;
    }
  }

  /** Opens each of some panels until one shows the link that the goal names. */
  async findLink(panels: Control[]): Promise<unknown> {
    for (const panel of [null, ...panels]) {
      const shown = panel ? await this.press(panel) : this.page;
      const link = this.all("clickable", shown).find(({ name }) => name === this.quoted[0]);
      if (link) return this.press(link);
    }
  }
}

type Solver = (task: Attempt) => Promise<unknown>;

const clickQuoted: Solver = (task) => task.click(task.quoted[0]!);
const enterQuoted: Solver = (task) => task.answer(task.quoted[0]!);

const tick: Solver = async (task) => {
  const names = task.wants(/Select (.*) and click/)[0]!.split(", ");
  for (const name of names) if (name !== "nothing") await task.click(name);
  await task.submit();
};

const select: Solver = async (task) => {
  const values = task.wants(/Select (.*) from the/)[0]!.split(", ");
  await task.agent.use("select", { ref: refOf(task.page, /options=/), values });
  await task.submit();
};

const email: Solver = async (task) => {
  const [sender] = task.wants(/email by (\w+)/);
  const icon = /the (star|trash) icon/.exec(task.goal)?.[1];
  if (icon) return task.click(new RegExp(`"${icon}" in "${sender}"`));
  await task.click(sender!);
  const recipient = /forward that email to (\w+)/.exec(task.goal)?.[1];
  await task.click(recipient ? "Forward" : "Reply", await task.look());
  const draft = await task.look();
  await task.agent.use("fill", {
    ref: task.all("textbox", draft)[0]!.ref,
    text: recipient ?? task.quoted[0],
  });
  await task.click(/clickable "send/, draft);
};

const bookFlight: Solver = async (task) => {
  const [kind, from, to, date] = task.wants(
    /Book the (\w+) one-way flight from: (.*) to: (.*) on (.*)\./,
  );
  for (const [field, place] of [
    ["From:", from!],
    ["To:", to!],
  ] as const) {
    const offered = controls(await task.agent.fill(task.page, field, place)).filter(
      ({ role }) => role !== "textbox",
    );
    await task.press(
      offered.find(({ name }) => name.includes(`(${place})`)) ??
        offered.find(({ name }) => name.includes(place))!,
    );
  }
  await task.pickDate(task.all("textbox")[2]!, date!);
  await task.click("Search");
  const flights = [
    ...(await task.look()).matchAll(/(\d+)h (\d+)m\n\[(e\d+)\] button "Book flight for \$(\d+)/g),
  ];
  const cost = ([, hours, minutes, , price]: string[]) =>
    kind === "cheapest" ? Number(price) : Number(hours) * 60 + Number(minutes);
  await task.agent.use("click", { ref: flights.toSorted((a, b) => cost(a) - cost(b))[0]![3] });
};

const dragItem: Solver = async (task) => {
  const [name, where] = task.wants(/Drag (\S+) (.*)\./) as [string, string];
  const items = task.all("clickable");
  const from = items.findIndex((item) => item.name === name);
  const places = { top: 0, bottom: items.length - 1, up: from - 1, down: from + 1 };
  const to =
    Object.entries(places).find(([word]) => where.includes(word))?.[1] ??
    Number(/\d/.exec(where)) - 1;
  await task.agent.use("drag", { ref: items[from]!.ref, to_ref: items[to]!.ref });
};

export const SOLVERS: Record<string, Solver> = {
  "book-flight": bookFlight,
  "email-inbox-star-reply": email,
  "drag-items": dragItem,
  "click-button": clickQuoted,
  "click-link": clickQuoted,
  "click-checkboxes": tick,
  "click-option": tick,
  "choose-list": select,
  "click-scroll-list": select,
  "enter-text": enterQuoted,
  "click-checkboxes-large": tick,
  "enter-password": (task) => task.answer(task.quoted[0]!, task.quoted[0]!),
  "click-dialog-2": (task) => task.click(task.quoted[0] === "x" ? "Close" : task.quoted[0]!),
  "click-tab-2": (task) => task.findLink(task.all("tab")),
  "click-collapsible-2": (task) => task.findLink(task.all("tab")),
  "focus-text-2": (task) => task.press(task.all("textbox")[Number(task.wants(/(\d)/)[0]) - 1]!),
  "choose-date-easy": (task) =>
    task.pickDate(task.all("textbox")[0]!, task.wants(/Select (\S+)/)[0]!).then(task.submit),
  "enter-date": (task) =>
    task.answer(task.wants(/Enter (\S+)/)[0]!.replace(/(..)\/(..)\/(....)/, "$3-$1-$2")),
  "read-table": (task) =>
    task.answer(
      new RegExp(`^${task.wants(/value of (.*) into/)[0]} \\| (.*)`, "m").exec(task.page)![1]!,
    ),
  "use-autocomplete": async (task) => {
    const [start, end = ""] = task.quoted;
    const offered = controls(await task.agent.fill(task.page, "Tags:", start!));
    await task.press(offered.find(({ name }) => name.startsWith(start!) && name.endsWith(end))!);
    await task.submit();
  },
  "enter-time": (task) => {
    const [hour, minute, half] = task.wants(/(\d+):(\d+) (\w)M/);
    return task.answer(
      `${String((Number(hour) % 12) + (half === "P" ? 12 : 0)).padStart(2, "0")}:${minute}`,
    );
  },
  "login-user": async (task) => {
    await task.fill(...task.quoted);
    await task.click("Login");
  },
  "copy-paste": async (task) => {
    const [source, target] = task.all("textbox").toSorted((a, b) => b.rest.length - a.rest.length);
    await task.agent.use("press", { ref: source!.ref, keys: "ctrl+a ctrl+c" });
    await task.agent.use("press", { ref: target!.ref, keys: "ctrl+v" });
    await task.submit();
  },
  "scroll-text": async (task) => {
    const [source, target] = task.all("textbox");
    await task.agent.use("fill", {
      ref: target!.ref,
      text: /(\w+)\W*$/.exec(await task.valueOf(source!))![1],
    });
    await task.submit();
  },
  "click-menu": async (task) => {
    const path = task.wants(/Select (.*)/)[0]!.split(">");
    let menu = task.page;
    for (const name of path.slice(0, -1))
      menu = await task.agent.use("hover", { ref: refOf(menu, name) });
    await task.click(path.at(-1)!, menu);
  },
  "navigate-tree": async (task) => {
    let tree = task.page;
    while (!tree.includes(`clickable "${task.quoted[0]}"`))
      tree = await task.click(/expandable-hitarea/, tree).then(task.look);
    await task.click(task.quoted[0]!, tree);
  },
  "search-engine": async (task) => {
    const rank = Number(task.wants(/click the (\d+)/)[0]) - 1;
    await task.fill(task.quoted[0]!);
    const results = await task.click("Search");
    if (rank >= 3) await task.click(String(Math.floor(rank / 3) + 1), results);
    await task.press(task.all("link", await task.look())[rank % 3]!);
  },
  "social-media": async (task) => {
    await task.agent.use("wait", { text: "retweet" });
    const feed = await task.look();
    const post = feed.slice(feed.indexOf(` ${task.wants(/user (@\w+)/)[0]} `));
    const action = task.quoted[0]!;
    if (/^(Reply|Retweet|Like)$/.test(action)) return task.click(action.toLowerCase(), post);
    await task.click(new RegExp(`"${action}`), await task.click("more", post));
  },
  "use-spinner": async (task) => {
    await task.agent.use("fill", {
      ref: task.all("spinbutton")[0]!.ref,
      text: task.wants(/Select (\S+)/)[0],
    });
    await task.submit();
  },
  "drag-box": async (task) => {
    await task.agent.use("drag", { ref: refOf(task.page, "s"), to_ref: refOf(task.page, "L") });
    await task.submit();
  },
  "ascending-numbers": async (task) => {
    const placed = task.all("clickable", await task.agent.use("snapshot", { boxes: true }));
    for (const { rest } of placed.toSorted((a, b) => a.name.localeCompare(b.name))) {
      const [x, y, width, height] = rest.slice(1).split(",").map(Number) as [
        number,
        number,
        number,
        number,
      ];
      await task.agent.use("click", { x: x + width / 2, y: y + height / 2 });
    }
  },
  "multi-layouts": async (task) => {
    const [genre, director, year] = task.wants(/for (.*) movies directed by (.*) from year (\d+)/);
    for (const [label, text] of Object.entries({ genre, director, "year|date": year })) {
      const field = task.all("textbox").find(({ line }) => new RegExp(label, "i").test(line))!;
      await task.agent.use("fill", { ref: field.ref, text });
    }
    await task.click(/(button|clickable) "(Search|Submit|Go)/);
  },
};

// Everything that the routes read and change.
import { App } from "./app.ts";
import { Git, type Remote } from "./git.ts";
import { usualPeople } from "./people.ts";
import type { PushRules } from "./push-hook.ts";
import type { Failure } from "./replies.ts";
import { Repositories } from "./repository.ts";
import { now } from "./time.ts";
import { Tokens } from "./tokens.ts";

/** What a test may change at any time. */
export interface Settings {
  url: string;
  outage: Failure | undefined;
  pageSize: number;
  supportsDrafts: boolean;
  graphqlLimitedUntil: number;
}

export class State {
  readonly settings: Settings;
  readonly git: Git;
  readonly people = usualPeople();
  readonly tokens = new Tokens();
  readonly app = new App();
  readonly repositories = new Repositories();
  readonly pushRules: PushRules = { protect: [] };

  constructor(settings: Settings, remote: Remote | undefined) {
    this.settings = settings;
    this.git = new Git(remote, (heads) => {
      for (const repository of this.repositories.all())
        for (const pull of repository.pulls) pull.follow(heads, now());
    });
  }
}

// The GitHub stand-in on the embedded cluster's node. It prints its address, and each line of input sets issues by repository.
import { createInterface } from "node:readline";
import { GitHub } from "./github.ts";

using github = await GitHub.start("10.250.0.1");
console.log(github.url);
for await (const line of createInterface(process.stdin))
  Object.assign(github.issues, JSON.parse(line));

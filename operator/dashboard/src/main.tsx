import { render } from "preact";
import { App } from "./App.tsx";
import { guardAgainstSlips } from "./ui/slips.ts";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/fleet.css";
import "./styles/pools.css";
import "./styles/workspace.css";
import "./styles/panels.css";
import "./styles/agent.css";
import "./styles/network.css";
import "./styles/credentials.css";

guardAgainstSlips();
render(<App />, document.body);

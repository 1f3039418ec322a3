import { onDemand } from "./on-demand.tsx";

export const AgentPanel = onDemand(async () => (await import("./Agent.tsx")).Agent);

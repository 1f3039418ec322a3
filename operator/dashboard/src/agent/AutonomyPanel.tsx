import { onDemand } from "./on-demand.tsx";

export const AutonomyPanel = onDemand(async () => (await import("./Autonomy.tsx")).Autonomy);

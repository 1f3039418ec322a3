// Why a host was refused, in a few words. The API's own message is for an agent, and points to this panel.
import type { Api } from "../../api/types.ts";

const REASONS: Record<Api["NetworkRule"], string> = {
  private: "The allow list did not have this private host.",
  not_listed: "The internet was closed, and the allow list did not have it.",
  denied: "It was on the deny list.",
  denied_by_chart: "The chart denied it to every workspace.",
  sandbox: "It is a private host, which a sandbox never reaches.",
  protected: "It is closed to workspaces, and only the chart can open it.",
};

/** A pod of another version may name a rule that this page has not heard of. */
export const reasonFor = (rule: Api["NetworkRule"]) =>
  Object.hasOwn(REASONS, rule) ? REASONS[rule] : "The network rules forbade it.";

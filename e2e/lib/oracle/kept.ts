// The differences from Chromium's accessibility tree that Agora keeps on purpose, each under its reason.
// The tree serves a person who cannot see the page. A snapshot says what a person who can see it would see.
import type { Difference } from "./differences.ts";

/** Chromium's internal roles, with the word that a snapshot uses for each. */
const ROLE_WORDS: Record<string, string> = { DisclosureTriangle: "button", Date: "textbox" };

const withoutIcons = (name: string) => name.replaceAll(/\p{Private_Use}/gu, "").trim();

export const KEPT: Record<string, (difference: Difference) => boolean> = {
  // Controls that only one of the two has.

  "What reacts to a press is listed as clickable, though its markup gives it no role.": (d) =>
    d.kind === "extra" && d.ours.role === "clickable",

  "A box that scrolls, a canvas and a frame get a ref, so that they can be scrolled or pictured.": (
    d,
  ) => d.kind === "extra" && ["scrollable", "canvas", "iframe"].includes(d.ours.role),

  "A select's options are on its own line.": (d) =>
    d.kind === "missing" && d.theirs.element.tag === "option",

  "A control that a person cannot see is left out, though a screen reader announces it.": (d) =>
    d.kind === "missing" && d.theirs.element.unseen !== undefined,

  "A menu or list that only holds its items is not a control. The items are.": (d) =>
    d.kind === "missing" &&
    ["menu", "listbox"].includes(d.theirs.role) &&
    !("aria-expanded" in d.theirs.element.attributes),

  "A date field is filled as a whole, so the parts that Chromium draws in it are not listed.": (
    d,
  ) => d.kind === "missing" && d.theirs.element.host === "input",

  // Roles.

  "Chromium's internal roles are given as the ARIA roles that models know.": (d) =>
    d.kind === "role" && ROLE_WORDS[d.theirs.role] === d.ours.role,

  "A file input is called file, because it takes browser_upload and not a click.": (d) =>
    d.kind === "role" && d.ours.role === "file" && d.theirs.element.attributes.type === "file",

  "An anchor without an address leads nowhere, so it is clickable and not a link.": (d) =>
    d.kind === "role" &&
    d.ours.role === "clickable" &&
    d.theirs.role === "link" &&
    !("href" in d.theirs.element.attributes),

  // Names.

  "A control that Chromium leaves nameless is named by the text that it shows.": (d) =>
    d.kind === "name" && d.theirs.name === "" && d.ours.name === d.theirs.element.text,

  "A nameless control that shows no text is named by a title, a placeholder or an icon's class.": (
    d,
  ) =>
    d.kind === "name" &&
    withoutIcons(d.theirs.name) === "" &&
    d.theirs.element.text === "" &&
    d.ours.name !== "" &&
    d.theirs.element.hints.some((hint) => hint.includes(d.ours.name)),

  "The characters of an icon font mean nothing as text, and are left out.": (d) =>
    d.kind === "name" && d.ours.name === withoutIcons(d.theirs.name),

  "The star that a style puts after a required field's label is given as the state required.": (
    d,
  ) =>
    d.kind === "name" && d.theirs.name === `${d.ours.name} *` && d.ours.states.includes("required"),

  "A name is cut at 150 characters.": (d) =>
    d.kind === "name" &&
    d.theirs.name.length > 150 &&
    d.ours.name === `${d.theirs.name.slice(0, 149)}…`,

  "A control inside another has a line of its own, so its name is not repeated in the outer one's.":
    (d) =>
      d.kind === "name" &&
      d.theirs.element.holdsControl &&
      d.ours.name !== "" &&
      d.theirs.name.includes(d.ours.name),

  // States.

  "A control behind a modal dialog cannot be used, so it is disabled. Chromium leaves aria-modal to screen readers.":
    (d) =>
      d.kind === "state" &&
      d.state === "disabled" &&
      d.ours.states.includes("disabled") &&
      d.theirs.element.isBehindModal,

  "A select is not called collapsed, because browser_select chooses without opening it.": (d) =>
    d.kind === "state" && d.state === "collapsed" && d.theirs.element.tag === "select",

  "A menu or field that opens a list is collapsed if its markup says so. Chromium drops that state on these roles.":
    (d) =>
      d.kind === "state" &&
      d.state === "collapsed" &&
      ["menu", "textbox"].includes(d.theirs.role) &&
      d.theirs.element.attributes["aria-expanded"] === "false",

  "An empty date that is required is called required, like any field. Chromium calls it invalid from the start.":
    (d) =>
      d.kind === "state" &&
      ["required", "invalid"].includes(d.state) &&
      d.theirs.role === "Date" &&
      "required" in d.theirs.element.attributes,
};

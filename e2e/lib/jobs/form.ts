// A form of 12 fields of mixed kinds is filled in and submitted. The server says what it received.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { refOf } from "../browser-agent.ts";
import type { Step } from "./agora-model.ts";
import { type Job, servePages } from "./job.ts";
import type { Field } from "./playwright-model.ts";

/** A field, and the answer that the job gives it. No answer is the field's default, so none can be skipped. */
type Question = { label: string; answer: string } & (
  | { kind: "text" | "email" | "date" | "textarea" | "checkbox" }
  | { kind: "select" | "radio"; options: string[] }
);

/** What a browser sends for a ticked box. */
const TICKED = "on";
const SUBMIT = "Book";
const QUESTIONS: Question[] = [
  { kind: "text", label: "First name", answer: "Ann" },
  { kind: "text", label: "Last name", answer: "Lindström" },
  { kind: "email", label: "Email", answer: "ann@example.com" },
  { kind: "text", label: "Company", answer: "Pear & Quince" },
  { kind: "select", label: "Country", options: ["Norway", "Spain", "Sweden"], answer: "Sweden" },
  { kind: "date", label: "Arrival", answer: "2031-05-17" },
  { kind: "radio", label: "Ticket", options: ["One day", "Two days"], answer: "Two days" },
  { kind: "select", label: "Meal", options: ["Meat", "Fish", "Vegan"], answer: "Fish" },
  { kind: "radio", label: "Room", options: ["Single", "Double", "Shared"], answer: "Double" },
  { kind: "textarea", label: "Remarks", answer: "I arrive late.\nPlease keep my room." },
  { kind: "checkbox", label: "Send me the programme", answer: TICKED },
  { kind: "checkbox", label: "I accept the terms", answer: TICKED },
];

function markup(question: Question): string {
  const { label } = question;
  switch (question.kind) {
    case "text":
    case "email":
    case "date":
    case "checkbox":
      return `<label>${label} <input type="${question.kind}" name="${label}"></label>`;
    case "textarea":
      return `<label>${label} <textarea name="${label}"></textarea></label>`;
    case "select": {
      const options = question.options.map((option) => `<option>${option}</option>`);
      return `<label>${label} <select name="${label}">${options.join("")}</select></label>`;
    }
    case "radio": {
      const buttons = question.options.map(
        (option) =>
          `<label><input type="radio" name="${label}" value="${option}"> ${option}</label>`,
      );
      return `<fieldset><legend>${label}</legend>${buttons.join("")}</fieldset>`;
    }
  }
}

const FORM = `<title>Booking</title><h1>Book a place</h1><form method="post">
${QUESTIONS.map((question) => `<div>${markup(question)}</div>`).join("\n")}
<button>${SUBMIT}</button></form>`;

function agoraStep(page: string, { kind, label, answer }: Question): Step {
  switch (kind) {
    case "text":
    case "email":
    case "date":
    case "textarea":
      return ["fill", { ref: refOf(page, label), text: answer }];
    case "select":
      return ["select", { ref: refOf(page, label), values: [answer] }];
    case "checkbox":
      return ["click", { ref: refOf(page, label) }];
    case "radio":
      return ["click", { ref: refOf(page, answer) }];
  }
}

function playwrightField({ kind, label, answer }: Question): Field {
  const field = (type: Field["type"], name: string, value: string) => ({
    line: new RegExp(`${type} "${name}"`),
    type,
    value,
  });
  switch (kind) {
    case "text":
    case "email":
    case "date":
    case "textarea":
      return field("textbox", label, answer);
    case "select":
      return field("combobox", label, answer);
    case "checkbox":
      return field("checkbox", label, "true");
    case "radio":
      return field("radio", answer, "true");
  }
}

export async function startFormJob(): Promise<Job> {
  const submissions: string[][][] = [];
  const site = await servePages(async (request) => {
    if (request.method !== "POST") return FORM;
    submissions.push([...new URLSearchParams(await text(request))]);
    return "<title>Booked</title><h1>Thank you</h1><p>Your place is booked.</p>";
  });

  function verify(): void {
    // A browser sends each line break as CR LF.
    const expected = QUESTIONS.map(({ label, answer }) => [label, answer.replaceAll("\n", "\r\n")]);
    assert.deepEqual(submissions.splice(0), [expected]);
  }

  return {
    ...site,
    name: "form",
    instructions: `Book a place. ${QUESTIONS.map(({ label, answer }) => `${label}: ${answer}`).join("; ")}`,

    async withAgora(model) {
      const page = await model.use("navigate", { url: site.url });
      const answers = QUESTIONS.map((question) => agoraStep(page, question));
      await model.steps(...answers, ["click", { ref: refOf(page, SUBMIT) }]);
      verify();
    },

    async withPlaywright(model) {
      // Nearly every line of this page is needed, so a search would be no shorter than the snapshot.
      const page = await model.readSnapshot(await model.use("navigate", { url: site.url }));
      await model.fillForm(page, QUESTIONS.map(playwrightField));
      await model.click(page, new RegExp(`button "${SUBMIT}"`));
      verify();
    },
  };
}

// Editors and widgets that we did not write, through a fill and a resume.
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { refOf } from "../lib/browser-agent.ts";
import { Browsing } from "../lib/browsing.ts";
import { cached, run } from "../lib/peers.ts";

const PACKAGES = [
  "codemirror@5.65.21",
  "@codemirror/view@6.44.5",
  "quill@2.0.3",
  "tom-select@2.7.0",
];

const libraries = await cached(PACKAGES.join(), async (folder) => {
  await run("npm", ["install", "--prefix", folder, "--ignore-scripts", "--no-audit", ...PACKAGES]);
  await writeFile(join(folder, "entry.js"), `export { EditorView } from "@codemirror/view";`);
  const bundle = [
    "--bundle",
    "--global-name=six",
    `--outfile=${join(folder, "node_modules/six.js")}`,
  ];
  await run(join(import.meta.dirname, "../../node_modules/.bin/esbuild"), [
    join(folder, "entry.js"),
    ...bundle,
  ]);
});
const browsing = await Browsing.start({ folders: { lib: join(libraries, "node_modules") } });
after(() => browsing.stop());

const load = (script: string, style?: string) =>
  `${style ? `<link rel=stylesheet href=/lib/${style}>` : ""}<script src=/lib/${script}></script>`;
const PAGES = {
  five: `${load("codemirror/lib/codemirror.js", "codemirror/lib/codemirror.css")}<ul><li><textarea id=a>old</textarea></ul>
    <script>const editor = CodeMirror.fromTextArea(a), held = () => editor.getValue()</script>`,
  six: `${load("six.js")}<body><script>const editor = new six.EditorView({ parent: document.body }), held = () => "" + editor.state.doc</script>`,
  quill: `${load("quill/dist/quill.js", "quill/dist/quill.snow.css")}<div id=q></div>
    <script>const editor = new Quill("#q"), held = () => editor.getText().trimEnd()</script>`,
  tags: `${load("tom-select/dist/js/tom-select.complete.js", "tom-select/dist/css/tom-select.css")}
    <label for=s>Tags</label><select id=s multiple><option>Red<option>Green</select>
    <script>const widget = new TomSelect("#s"), held = () => [widget.items.join(), s.value]</script>`,
};

async function open(name: keyof typeof PAGES) {
  const agent = await browsing.agent(`${name}-${crypto.randomUUID().slice(0, 8)}`);
  return { agent, page: await agent.use("open", { url: browsing.site.page(PAGES[name]) }) };
}

async function filled(name: keyof typeof PAGES, ...texts: string[]) {
  const { agent, page } = await open(name);
  for (const text of texts)
    assert.doesNotMatch(
      await agent.fill(page, /textbox/, text),
      /page changed|does not show|was cut/,
    );
  assert.equal(await agent.value("held()"), texts.at(-1));
  return agent;
}

test("an editor is filled exactly, and after a resume it has all of its text or the note says that it is lost", async () => {
  const code = "def f(a):\n    return (a,\n\n        2)";
  const long = Array.from({ length: 400 }, (_, n) => `line ${n}`).join("\n");
  const kept = [await filled("six", "first", code), await filled("quill", "first", code)];
  const [five, six] = [await filled("five", "first", code), await filled("six", long)];
  assert.match(await six.use("snapshot"), / partial/);
  const tags = await open("tags");
  await tags.agent.use("type", { ref: refOf(tags.page, /combobox/), text: "Gre" });
  await tags.agent.use("press", { keys: "Enter" });
  assert.deepEqual(await tags.agent.value("held()"), ["Green", "Green"]);

  await browsing.pod.restart();
  for (const agent of kept) {
    assert.match(await agent.use("snapshot"), /1 field was put back/);
    assert.equal(await agent.value("held()"), code);
  }
  for (const [agent, held] of [
    [five, "old"],
    [six, ""],
    [tags.agent, ["", ""]],
  ] as const) {
    assert.match(await agent.use("snapshot"), /1 field is lost/);
    assert.deepEqual(await agent.value("held()"), held);
  }
});

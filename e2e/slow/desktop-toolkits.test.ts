// Qt 5, Qt 6 and GTK 4 read as text and are used by ref. Each finds the accessibility bus in another way.
import assert from "node:assert/strict";
import { after, afterEach, beforeEach, test } from "node:test";
import { AppReader } from "../lib/app-reader.ts";
import { becomes, Desk } from "../lib/x-desktop.ts";

const QT_FORM = `
from PyQt6.QtWidgets import *
app = QApplication(["Order"])
window = QWidget()
form = QFormLayout(window)
form.addRow("Name", QLineEdit(maxLength=5))
form.addRow("Key", QLineEdit(echoMode=QLineEdit.EchoMode.Password))
size = QComboBox()
size.addItems(["S", "L"])
form.addRow("Size", size)
table = QTableWidget(500, 2)
for row in range(500):
    table.setItem(row, 0, QTableWidgetItem(f"Item {row}"))
    table.setItem(row, 1, QTableWidgetItem(f"{row * 2}"))
form.addRow(table)
window.show()
app.exec()`;

const GTK4_FORM = `
import gi
gi.require_version("Gtk", "4.0")
from gi.repository import Gtk
app = Gtk.Application(application_id="test.form")
app.connect("activate", lambda app: Gtk.ApplicationWindow(application=app, title="Form", child=Gtk.Entry(visibility=False)).present())
app.run()`;

const desk = await Desk.start();
after(() => desk.pod.stop());
let reader: AppReader;
beforeEach(async () => (reader = new AppReader(await desk.pod.cursor())));
afterEach(() => desk.clear());

test("FeatherPad, of Qt 5, saves a file through its menu and its dialog", async () => {
  await reader.launch("featherpad");
  assert.match(
    await reader.type(/textbox "" editor/, "One (A_B)!\ntwo"),
    /^\+ One \(A_B\)!\n\+ two$/m,
  );
  await reader.click("File");
  assert.match(await reader.click(/menuitem "Save As/), /^Opened /m);
  await reader.type(/textbox "File name/, "plume.txt\n");
  await becomes("the file", () => desk.file("plume.txt"), "One (A_B)!\ntwo\n");
});

test("a form of Qt 6 is filled, says what a field cut off, hides its password and scrolls its table", async () => {
  assert.match(
    await reader.launch("/usr/bin/python3", "-c", QT_FORM),
    /cell "Item 3" \| 6\n[^]*Rows 1 to \d+ of 500/,
  );
  assert.match(
    await reader.type("Name", "Annabel"),
    /does not hold just what was typed, but "Annab"/,
  );
  const typed = await reader.type("Key", "hunter2");
  assert.ok(/secret filled/.test(typed) && !typed.includes("hunter"), typed);
  await reader.click("Size");
  assert.match(await reader.click("L"), /combobox "Size" value="L"/);
  assert.match(
    await reader.use("scroll", { ref: reader.ref(/table/), dy: 100 }),
    /cell "Item 305" \| 610/,
  );
});

test("GTK 4's demonstrations are typed in and clicked, and hide their passwords", async () => {
  await reader.launch("gtk4-widget-factory");
  const page = await reader.use("snapshot");
  assert.doesNotMatch(page, /"Gtk[A-Z]/);
  assert.match(await reader.type(/textbox "" value="entry"$/, "typed"), /value="typed"/);
  const typed = await reader.type(/textbox .* secret/, "hunter2");
  assert.ok(/secret filled/.test(typed) && !typed.includes("hunter"), typed);
  assert.match(await reader.click("Page 2"), /tab "Page 2" selected/);
});

test("a field of GTK 4 that hides its text is secret, though it calls itself an ordinary one", async () => {
  await reader.launch("/usr/bin/python3", "-c", GTK4_FORM);
  await reader.use("snapshot");
  const typed = await reader.type(/textbox/, "hunter2");
  assert.ok(/secret filled/.test(typed) && !typed.includes("hunter"), typed);
});

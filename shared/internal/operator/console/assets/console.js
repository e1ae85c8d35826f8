// Keys, ages and live progress.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];

// The theme is set before the first paint, so that a dark room gets no flash.
const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
}

function moveRow(step) {
  const rows = all("a.row");
  const at = rows.findIndex((link) => link.closest("tr").contains(document.activeElement));
  rows[Math.max(0, Math.min(rows.length - 1, at + step))]?.focus();
}

// A key only opens a page or moves the focus. None confirms a change.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  // In a row, the keys that change letters mean that row and never the whole list.
  const row = ["r", "d", "u"].includes(event.key) && event.target.closest("tr");
  const control = row ? row.querySelector(`[data-row-key=${event.key}]`) : all("[data-key]").find((element) => element.dataset.key === event.key);
  if (event.key === "j" || event.key === "k") moveRow(event.key === "j" ? 1 : -1);
  else if (event.key === ".") location.reload();
  else if (control?.matches("input")) control.select();
  else if (control) control.click();
  else return;
  event.preventDefault();
});

addEventListener("click", (event) => {
  if (event.target.closest("#theme")) return switchTheme();
  if (event.target.closest("#refresh")) {
    event.preventDefault();
    return location.reload();
  }
  // A click anywhere in a row follows its link, unless it selected text to copy.
  if (!event.target.closest("a, button") && getSelection().isCollapsed) event.target.closest("tr")?.querySelector("a.row")?.click();
});

// Empty fields stay out of the address, which people paste to each other.
addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  const fields = [...formData];
  for (const [name] of fields) formData.delete(name);
  for (const [name, value] of fields) if (value !== "") formData.append(name, value);
}, true);

function ago(seconds) {
  if (seconds < 60) return `${Math.floor(seconds)} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 48 * 3600) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86400)} days ago`;
}

setInterval(() => {
  for (const time of all("time.ago")) {
    const text = ago(Math.max(0, Date.now() - Date.parse(time.dateTime)) / 1000);
    if (time.textContent !== text) time.textContent = text;
  }
}, 1000);

// While a replay runs, its figures are swapped for the server's newest. A part is replaced
// only if it has changed, so the Stop button keeps the focus and never misses a click.
async function follow() {
  const live = all("[data-live]");
  if (!live.length) return;
  try {
    const response = await ask(location.href);
    if (!response.ok) throw new Error(response.statusText);
    const page = await parsePage(response);
    const fresh = page.querySelectorAll("[data-live]");
    if (!fresh.length) return location.reload();
    document.title = page.title;
    live.forEach((old, i) => old.isEqualNode(fresh[i]) || old.replaceChildren(...fresh[i].childNodes));
    document.getElementById("gone").hidden = true;
  } catch {
    document.getElementById("gone").hidden = false;
  }
  setTimeout(follow, 500);
}
addEventListener("presented", () => setTimeout(follow, 200));

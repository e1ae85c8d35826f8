// Keys, the search form, ages and pages that refresh themselves.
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

// What was typed loses the white space that comes with a paste. A value that came from a link is exact,
// and the server trims an id, some of which start with a space.
function tidy({ name, value, defaultValue }) {
  if (value === defaultValue || name === "id") return value;
  const trimmed = value.replace(/^[\s\u200b\u200e\u200f]+|[\s\u200b\u200e\u200f]+$/g, "");
  return name === "attr" ? trimmed.replace(/\s*=\s*/, "=") : trimmed;
}

// Empty fields stay out of the address, which people paste to each other.
addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  const fields = [...target.elements].filter((field) => field.name);
  for (const { name } of fields) formData.delete(name);
  for (const field of fields) if (tidy(field) !== "") formData.append(field.name, tidy(field));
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
  for (const button of all("[data-expires]")) button.disabled ||= Date.now() >= Date.parse(button.dataset.expires);
}, 1000);

// patch makes a node like another. It replaces only what differs, so that a button keeps the focus
// and never misses a click.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!old.cloneNode().isEqualNode(fresh.cloneNode()) || old.childNodes.length !== fresh.childNodes.length) return old.replaceWith(fresh);
  const children = [...fresh.childNodes];
  [...old.childNodes].forEach((child, i) => patch(child, children[i]));
}

// A page with data-live is read again after that many milliseconds, while its tab can be seen.
let nextRefresh;
function scheduleRefresh() {
  clearTimeout(nextRefresh);
  if (document.body?.dataset.live && !document.hidden) nextRefresh = setTimeout(refresh, document.body.dataset.live);
}

async function refresh() {
  const shown = document.body;
  try {
    const response = await ask(location.href);
    if (!isPage(response)) throw new Error(response.statusText);
    const page = await parsePage(response);
    if (document.body !== shown) return;
    document.title = page.title;
    patch(shown, page.body);
  } catch {
    document.getElementById("gone").hidden = false;
  }
  scheduleRefresh();
}
addEventListener("presented", scheduleRefresh);
addEventListener("visibilitychange", () => (document.body?.dataset.live && !document.hidden ? refresh() : scheduleRefresh()));

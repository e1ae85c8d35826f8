// An address gives only a blank page. This fills it, and sends forms and downloads, with the run's token.
// The token is in localStorage, which belongs to one port, where a cookie would go to every port of the host.
"use strict";

const ask = (address, options = {}) =>
  fetch(address, { ...options, headers: { ...options.headers, Authorization: `Bearer ${localStorage.token ?? ""}` } });

const isPage = (response) => response.headers.get("Content-Type")?.startsWith("text/html");

const post = (address, form) => ask(address, { method: "POST", body: new URLSearchParams(new FormData(form)) });

const parsePage = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

// present takes only a page as markup. A letter's body is a file, whatever it holds.
async function present(response) {
  const file = response.headers.get("Content-Disposition")?.match(/filename="(.*)"/);
  if (file) {
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: file[1] }).click();
    document.querySelector(".blank main")?.replaceChildren(`Downloaded as ${file[1]}.`);
  } else if (isPage(response)) {
    const page = await parsePage(response);
    document.title = page.title;
    document.body = page.body;
    document.querySelector("[data-focus]")?.focus();
    dispatchEvent(new Event("presented"));
  } else {
    complain(await response.text());
  }
}

// complain leaves the page as it is, so that nothing typed is lost.
function complain(text) {
  document.querySelectorAll("#complaint, .blank .empty").forEach((old) => old.remove());
  const note = Object.assign(document.createElement("div"), { id: "complaint", className: "note bad", role: "alert" });
  note.append(Object.assign(document.createElement("p"), { textContent: text }));
  document.querySelector("main").prepend(note);
  scrollTo(0, 0);
}

const unanswered = () => complain("The console does not answer. If it has ended, start it again and open the address that it prints.");

addEventListener("DOMContentLoaded", () => {
  if (document.body.dataset.token) localStorage.token = document.body.dataset.token;
  // Only the token is taken out, as text, so that a damaged search is still refused and not mended.
  const search = location.search.slice(1).split("&").filter((pair) => !pair.startsWith("token=")).join("&");
  if (search !== location.search.slice(1)) history.replaceState(null, "", location.pathname + (search && `?${search}`) + location.hash);
  const cache = { reload: "no-cache", back_forward: "max-stale" }[performance.getEntriesByType("navigation")[0]?.type];
  ask(location.href, { headers: cache ? { "Cache-Control": cache } : {} })
    .then(present)
    .then(() => cache && restorePlace(), unanswered);
});

// The browser cannot restore its place in a page that arrives blank. The place is not kept in
// the history's state, because changing that while leaving can interfere with the navigation.
addEventListener("pagehide", () => {
  const row = document.activeElement?.closest("tr")?.querySelector("a.row")?.href;
  sessionStorage.setItem(location.href, JSON.stringify({ scrolled: scrollY, row }));
});

function restorePlace() {
  const { scrolled = 0, row } = JSON.parse(sessionStorage.getItem(location.href) ?? "{}");
  [...document.querySelectorAll("a.row")].find((link) => link.href === row)?.focus({ preventScroll: true });
  scrollTo(0, scrolled);
}

// An edit is sent to the console as it is typed, one request at a time so that the last one wins.
// Until it has arrived, the browser asks before leaving the page.
let saving = Promise.resolve();
let edits = 0;
let savedEdits = 0;
addEventListener("input", ({ target: { form } }) => {
  if (!form?.dataset.draft) return;
  const edit = ++edits;
  saving = saving.then(async () => {
    if (edit !== edits) return; // a newer one is waiting
    const response = await post(form.dataset.draft, form).catch(() => {});
    if (response?.ok) savedEdits = edit;
    document.getElementById("gone").hidden = savedEdits === edit;
  });
});
addEventListener("beforeunload", (event) => {
  if (savedEdits !== edits) event.preventDefault();
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  saving
    .then(() => post(form.action, form))
    .then((response) => (response.redirected ? location.assign(response.url) : present(response)))
    .catch(unanswered);
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[download]");
  if (!link) return;
  event.preventDefault();
  ask(link.href).then(present).catch(unanswered);
});

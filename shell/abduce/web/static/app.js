// The frame of both screens: the token, the case, the tabs, and what goes wrong.
// A screen is NAME.js and NAME.css, which fill the panel #NAME when its tab is first chosen.

const token = new URLSearchParams(location.search).get("token");
const shelf = `abduce-${document.documentElement.dataset.shelf}`;
const byId = (id) => document.getElementById(id);
const tabs = [...document.querySelectorAll("[role=tab]")];
const screens = new Map();
const POLL_MS = 1000;

// Each tab keeps its case. A cookie names the latest, as only that outlives a change of port.
let caseId = sessionStorage.getItem(shelf) ?? document.cookie.match(`${shelf}=(\\w+)`)?.[1];
let shown, seen;
let queue = Promise.resolve();
let waiting = 0;

/** An element. Children that are strings become text, so nothing is ever parsed as HTML. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const each of Object.entries(attributes)) element.setAttribute(...each);
  element.append(...children);
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...h("div", {}, children).childNodes);

/** Says it to a screen reader. */
export function announce(text) {
  byId("spoken").textContent = text;
}

/** A banner for a refusal, `{message, help}`. It replaces that of the same kind; null clears it. */
export function notify(error, kind = "refusal") {
  const old = byId(`notice-${kind}`);
  if (!error) return old?.remove();
  if (old?.dataset.message === error.message + error.detail) return;
  const banner = h("div", { class: "notice", id: `notice-${kind}`, "data-message": error.message + error.detail },
    h("div", {},
      h("strong", {}, sentence(error.message)), " ", error.help && sentence(error.help),
      error.detail && h("pre", { tabindex: 0 }, error.detail)),
    kind !== "link" && h("button", { class: "button quiet", onclick: () => banner.remove() }, "Dismiss"));
  old?.remove();
  byId("notices").append(banner);
}

export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

async function request(path, body) {
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(`/api/${path}`, { method: body ? "POST" : "GET", headers, body }).catch(() => {
    throw { code: "offline", message: "the server does not answer", help: "your case is kept there" };
  });
  if (response.ok) return response;
  const failure = { code: "failed", message: `the server failed, with status ${response.status}` };
  throw await response.json().then((reply) => reply.error, () => failure);
}

/** Requests go one after another, so that answers cannot overtake each other. */
function inTurn(work) {
  document.body.classList.toggle("working", ++waiting > 0);
  const done = queue.then(work).finally(() => document.body.classList.toggle("working", --waiting > 0));
  queue = done.catch(() => {});
  return done;
}

/** The JSON of /api/cases/ID + path: a POST if there is a body. A failure gives `{error}`. */
export function call(path, body) {
  return inTurn(() => request(`cases/${caseId}${path}`, body && JSON.stringify(body)))
    .then((response) => response.json())
    .catch((error) => ({ error }));
}

/** Runs a shell command, and gives what `--json` prints. With `text`, also what the shell does. */
export async function run(command, { text = false, quiet = false } = {}) {
  const reply = await call("", { command, text });
  if (!quiet) notify(reply.error);
  if (!reply.error) await changed();
  return reply;
}

/** Has the screen that is showing draw itself again. The other does so when it is chosen. */
export async function changed(reason = "case") {
  seen &&= { ...seen, revision: null };
  await (await screens.get(shown))?.refresh(reason);
}

export async function download(what, name) {
  try {
    const file = await (await inTurn(() => request(`cases/${caseId}/${what}`))).blob();
    const link = h("a", { href: URL.createObjectURL(file), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } catch (error) {
    notify(error);
  }
}

async function create(upload) {
  const response = await inTurn(() => request(upload ? "uploads" : "cases", upload ?? "{}"));
  return (await response.json()).case;
}

function hold(id) {
  sessionStorage.setItem(shelf, (caseId = id));
  document.cookie = `${shelf}=${id}; max-age=31536000; samesite=strict`;
  byId("previous-case").hidden = !sessionStorage.getItem(`${shelf}-previous`);
}

async function switchTo(id) {
  sessionStorage.setItem(`${shelf}-previous`, caseId);
  hold(id);
  notify(null);
  seen = undefined;
  await changed("new");
}

export const newCase = (upload) => create(upload).then(switchTo, notify);

async function show(name) {
  shown = name;
  history.replaceState(null, "", name === "guided" ? location.search : `#${name}`);
  for (const tab of tabs) {
    const panel = byId(tab.getAttribute("aria-controls"));
    panel.hidden = panel.id !== name;
    tab.ariaSelected = !panel.hidden;
    tab.tabIndex = panel.hidden ? -1 : 0;
  }
  if (!screens.has(name)) {
    const sheet = h("link", { rel: "stylesheet", href: new URL(`${name}.css`, import.meta.url) });
    const styled = new Promise((done) => (sheet.onload = sheet.onerror = done));
    document.head.append(sheet);
    screens.set(name, Promise.all([import(`./${name}.js`), styled]).then(([screen]) => screen.start(byId(name))));
  }
  await changed("shown");
}

/** Notices a saved knowledge base, and a change that was made in another window. */
async function poll() {
  const asked = seen;
  const now = await request(`cases/${caseId}/status`).then((response) => response.json());
  const before = seen;
  if (asked !== before) return;
  const wasCutOff = before && byId("notice-link");
  notify(null, "link");
  byId("title").textContent = now.title;
  document.title = `${now.title} · abduce`;
  if (now.version !== before?.version) {
    const message = "the knowledge base was saved with mistakes";
    notify(now.mistakes && { message, help: "the older network stays in use", detail: now.mistakes }, "mistakes");
    notify(now.cautions.length ? { message: now.cautions.join(" ") } : null, "cautions");
    if (before && !now.mistakes) announce("The knowledge base was reloaded.");
    if (before) await changed("network");
  } else if (wasCutOff || (before.revision !== null && now.revision !== before.revision)) await changed();
  seen = now;
}

async function begin() {
  const isKnown = caseId && (await call("/status")).error?.code !== "unknown-case";
  hold(isKnown ? caseId : await create());
  await poll();
  await show(location.hash === "#network" ? "network" : "guided");
}

async function watch() {
  if (!shown || !(document.hidden || waiting)) await (shown ? poll() : begin()).catch((error) => notify(error, "link"));
  setTimeout(watch, POLL_MS);
}

for (const [at, tab] of tabs.entries()) {
  tab.onclick = () => show(tab.getAttribute("aria-controls"));
  tab.onkeydown = ({ key }) => {
    const other = tabs[{ ArrowLeft: 1 - at, ArrowRight: 1 - at, Home: 0, End: 1 }[key]];
    other?.focus();
    other?.click();
  };
}
byId("menu").onclick = () => byId("menu").hidePopover();
byId("new-case").onclick = () => newCase();
byId("previous-case").onclick = () => switchTo(sessionStorage.getItem(`${shelf}-previous`));
byId("upload").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => target.files[0] && newCase(target.files[0]).then(() => (target.value = ""));
byId("get-consultation").onclick = () => download("consultation", "case.consult");
byId("get-report").onclick = () => download("report", "report.html");
watch();

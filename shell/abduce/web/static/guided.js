// The Guided screen. The server says what to show (guide.py), and what each act means (answers.py).

import { announce, call, changed, download, fill, h, newCase, notify, sentence, svg } from "./app.js";

const EYEBROWS = { test: "Question", check: "Check", repair: "Repair", decision: "Decision" };
const SIGNS = { "+": ["raises", "▲", "Raises it to"], "-": ["lowers", "▼", "Lowers it to"] };

const stage = h("div", { class: "stage" });
const verdict = h("div", { class: "verdict" });
const record = h("div", { class: "record" });
const sheet = h("dialog", { class: "sheet", "aria-labelledby": "sheet-title" });
let panel, guide;
let isStopped = false;
let isBusy = false;

export function start(element) {
  panel = element;
  panel.append(h("div", { class: "guide" }, stage, verdict, record), sheet);
  sheet.addEventListener("click", (event) => event.target === sheet && sheet.close());
  // The next question can arrive between the two halves of a double tap.
  const once = (event) => event.detail > 1 && event.target.closest(".step button") && event.stopPropagation();
  stage.addEventListener("click", once, { capture: true });
  return { refresh };
}

async function refresh(reason) {
  if (reason === "new") isStopped = false;
  const reply = await call(isStopped ? "/guide?stop" : "/guide");
  // Beliefs that may be out of date must not stay in view.
  verdict.hidden = Boolean(reply.error);
  notify(reply.error, "guide");
  if (reply.error) return;
  if (reason !== "new" && !isBusy && JSON.stringify(reply) === JSON.stringify(guide)) return;
  guide = reply;
  // Drawing would drop the focus, if it is on this screen.
  const takesFocus = !sheet.open && (reason === "new" || isBusy || panel.contains(document.activeElement));
  const title = !guide.leading && guide.title.length > 24 && h("p", { class: "subject", "aria-hidden": "true" }, guide.title);
  fill(stage, title, clock(), stepCard(guide.step), moves());
  fill(verdict, guide.surprise && h("p", { class: "caution" }, guide.surprise), leading(), account(guide.why));
  fill(record, answers());
  if (takesFocus) focusStep();
  const first = guide.leading?.rows?.[0];
  announce([guide.surprise, first && `Leading: ${first.text}, ${first.value}.`].filter(Boolean).join(" "));
}

function focusStep() {
  document.getElementById("step-title").focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Only one thing at a time: a second tap would land on an answer to a question not yet read. */
async function alone(work) {
  if (isBusy) return;
  panel.ariaBusy = isBusy = true;
  const pressed = document.activeElement;
  pressed.classList.add("pressed");
  try {
    await work();
  } finally {
    pressed.classList.remove("pressed");
    panel.ariaBusy = isBusy = false;
  }
}

/** A refusal is shown beside the control, which keeps what was typed. */
const act = (asked) =>
  alone(async () => {
    const { error } = await call("/guide", asked);
    if (error) {
      const place = sheet.open ? sheet : stage;
      place.querySelector(".refusal").textContent = refusalOf(error);
      place.querySelector(".refusal").scrollIntoView({ block: "nearest" });
      if ("reading" in asked) place.querySelector(".reading input").ariaInvalid = true;
      return;
    }
    isStopped = false;
    sheet.close();
    await changed();
  });

const stop = (wanted) => alone(() => ((isStopped = wanted), refresh()));
const refusalOf = ({ message, help }) => [message, help].filter(Boolean).map(sentence).join(" ").replaceAll(/`(.+?)`/g, "“$1”");
const refusalPlace = () => h("p", { class: "refusal", role: "alert" });
const button = (label, onclick, look = "quiet") => h("button", { class: `button ${look}`, onclick }, label);

function choice({ label, note, best }, onclick, isCurrent) {
  return h("button", { class: best ? "choice best" : "choice", onclick, "aria-current": isCurrent && "true" },
    h("span", {}, h("strong", {}, label), " ", note && h("small", {}, note)), " ",
    best && h("span", { class: "tag" }, "Recommended"));
}

/** The ways to answer one variable: a reading, its states, or both. */
function inputs({ variable, choices, number }, given = {}) {
  const enter = (value) => act({ act: "observe", variable, ...value, ...given.place });
  const isPair = choices.length === 2 && choices.every(({ label, note }) => !note && label.length < 10);
  return [
    number && reading(number, given.reading, (text) => enter({ reading: text })),
    number && choices.length > 0 && h("p", { class: "muted" }, "Or, without a number:"),
    choices.length > 0 && h("div", { class: isPair ? "choices pair" : "choices" },
      choices.map((each) => choice(each, () => enter({ state: each.state }), each.state === given.state))),
  ];
}

function reading({ unit, range, signed }, value, enter) {
  // A phone's decimal keypad may have no minus sign.
  const inputmode = signed ? "text" : "decimal";
  const input = h("input", { class: "field", required: true, autocomplete: "off", inputmode, value });
  const onsubmit = (event) => (event.preventDefault(), enter(input.value));
  return h("form", { class: "reading", onsubmit },
    h("label", {},
      h("span", { class: "muted" }, range ? `Reading, from ${range}` : "Reading"),
      h("span", { class: "measure" }, input, unit && h("span", {}, unit))),
    h("button", { class: "button primary" }, "Enter"));
}

function clock() {
  return guide.now !== null && h("div", { class: "clock card" },
    h("p", {}, h("span", { class: "muted" }, "Now at "), h("strong", {}, `step ${guide.now}`)),
    button(`Move on to step ${guide.now + 1}`, () => act({ act: "step" }), ""));
}

function stepCard(step) {
  const card = (eyebrow, title, ...body) =>
    h("section", { class: `card step ${step.kind ?? ""} ${step.ending ?? ""}`, "aria-labelledby": "step-title" },
      h("p", { class: "eyebrow" }, h("span", {}, eyebrow), step.cost && h("span", { class: "tag" }, `Cost ${step.cost}`)),
      h("h2", { id: "step-title", tabindex: -1 }, title), refusalPlace(), body);
  if (step.refusal) return card("Next", "There is no next step to offer", h("p", {}, refusalOf(step.refusal)));
  if (step.kind === "open") {
    return card("Findings", "What have you seen?",
      h("p", { class: "muted" }, "Enter what you know, and see what follows from it."),
      button("Enter a finding", openSearch, "primary large"));
  }
  if (step.kind === "opening") {
    return card("Start", "What is wrong?", h("div", { class: "choices" },
      step.complaints.map(({ variable, state, label }) => choice({ label }, () => act({ act: "observe", variable, state }))),
      choice({ label: "Something else", note: "Search for what you have seen" }, openSearch)),
      h("p", { class: "muted" }, "Then answer one question at a time. You can skip any, and change an answer later."));
  }
  if (step.kind === "conclusion") {
    return card("Conclusion", step.text,
      step.lines.map((line) => h("p", { class: "muted" }, line)),
      step.bill?.length > 0 && bill(step),
      h("div", { class: "actions" },
        isStopped && button("Carry on", () => stop(false), ""),
        button("Download the report", () => download("report", "report.html"), "primary"),
        button("Start a new case", () => newCase(), "")));
  }
  const { kind, variable } = step;
  const skip = () => act({ act: "skip", kind: kind === "repair" ? kind : "test", variable });
  return card(EYEBROWS[kind], step.text,
    step.note && h("p", { class: "muted" }, step.note),
    step.setups?.map((text) => h("p", { class: "setup" }, h("strong", {}, "First: "), sentence(text))),
    kind === "repair" ? button("I have done it", () => act({ act: "repair", variable }), "primary large") : inputs(step),
    kind !== "decision" && button(kind === "repair" ? "Skip this repair" : "Skip this question", skip, "skip"),
    step.reason && reason(step));
}

function reason({ kind, reason: { lines, outcomes = [] } }) {
  return h("details", { class: "reason" },
    h("summary", {}, `Why this ${{ repair: "repair", decision: "advice" }[kind] ?? "question"}?`),
    h("p", {}, lines.join(" ")),
    outcomes.length > 0 && h("ul", {}, outcomes.map((each) =>
      h("li", {}, "If ", h("strong", {}, each.if), each.chance && ` (${each.chance})`, `: ${each.then}`))));
}

function bill({ bill: items, total }) {
  return h("table", { class: "bill" },
    h("caption", { class: "unseen" }, "The bill"),
    h("thead", {}, h("tr", {}, ["Work", "Item", "Cost"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, items.map(({ kind, name, result, cost }) =>
      h("tr", { class: kind }, h("td", {}, kind), h("td", {}, name, " ", h("span", { class: "muted" }, result)), h("td", {}, cost)))),
    h("tfoot", {}, h("tr", {}, h("th", { scope: "row", colspan: 2 }, "Total"), h("td", {}, total))));
}

function moves() {
  const { kind } = guide.step;
  return kind !== "opening" && h("div", { class: "moves" },
    guide.back && button("Back", () => act(guide.back), "quiet back"),
    kind !== "open" && button("Add a finding", openSearch),
    kind in EYEBROWS && guide.leading && button("Finish now", () => stop(true)));
}

function leading() {
  const { title, rows, note, refusal } = guide.leading ?? {};
  if (refusal) return h("p", { class: "caution" }, refusalOf(refusal));
  return rows?.length > 0 && h("section", { class: "card leading", "aria-labelledby": "leading-title" },
    h("h2", { id: "leading-title" }, title),
    h("ol", {}, rows.map((row, at) => h("li", {}, fault(row, at === rows.findIndex((each) => each.variable === guide.why.variable))))),
    note && h("p", { class: "muted" }, note));
}

function fault({ variable, states, text, level, value, prior }, isExplained) {
  const bar = h("span");
  bar.style.width = `${100 * level}%`;
  const onclick = async ({ currentTarget: chosen }) => {
    const told = await call("/why", { variable, states });
    if (told.error) return notify(told.error);
    if (!chosen.isConnected) return;
    for (const each of verdict.querySelectorAll(".fault")) each.ariaCurrent = each === chosen;
    verdict.querySelector(".why")?.remove();
    verdict.append(account(told));
    verdict.lastChild.scrollIntoView({ block: "nearest" });
    announce(told.text ?? refusalOf(told.refusal));
  };
  return h("button", { class: "fault", "aria-current": String(isExplained), onclick },
    h("span", {}, text), " ", h("strong", {}, value), " ",
    h("span", { class: "bar" }, bar), h("small", {}, prior === value ? "unchanged" : `was ${prior}`));
}

function account(told) {
  if (!told || told.refusal?.code === "no-finding") return null;
  const row = ({ sign, value, text }) => {
    const [look, mark, words] = SIGNS[sign] ?? ["muted", "", ""];
    return h("li", {},
      h("span", { class: `level ${look}` }, h("span", { "aria-hidden": "true" }, mark), h("span", { class: "unseen" }, `${words} `), value),
      " ", h("span", { class: !sign && "muted" }, text));
  };
  return h("section", { class: "card why", "aria-labelledby": "why-title" },
    h("h2", { id: "why-title" }, "Why"),
    told.refusal ? h("p", {}, refusalOf(told.refusal)) : [
      h("p", { class: "headline" }, told.text),
      told.chart && chart(told.chart),
      told.rows.length > 0 && h("ol", {}, told.rows.map(row)),
      told.closing.map((text) => h("p", { class: "muted closing" }, text)),
    ]);
}

function chart({ name, state, points }) {
  return h("figure", { class: "chart" },
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      svg("polygon", { points: `0,100 ${points} 100,100` }), svg("polyline", { points })),
    h("figcaption", { class: "muted" }, `The chance of ${name} = ${state}, on a scale of 0 to 100%, from step 0 to step ${guide.now}`));
}

function answers() {
  const list = (entries) => h("ol", {}, entries.map((entry) =>
    h("li", {}, h("button", { class: "answer", onclick: () => openAnswer(entry), "aria-haspopup": "dialog" },
      h("span", {},
        h("small", {}, entry.text), " ", h("strong", {}, entry.value), " ",
        entry.when && h("small", {}, sentence(entry.when).slice(0, -1))),
      " ", h("span", { class: "change" }, "Change")))));
  const { answers: now, earlier } = guide;
  return now.length + earlier.length > 0 && h("section", { class: "card answers", "aria-labelledby": "answers-title" },
    h("h2", { id: "answers-title" }, "So far"),
    now.length > 0 && list(now),
    earlier.length > 0 && h("details", {}, h("summary", {}, "Earlier steps"), list(earlier)));
}

function openSheet(title, ...body) {
  const heading = h("h2", { id: "sheet-title", tabindex: -1 }, title);
  fill(sheet, h("div", {}, h("div", { class: "heading" }, heading, button("Close", () => sheet.close())), refusalPlace(), body));
  if (!sheet.open) sheet.showModal();
  (sheet.querySelector("input") ?? heading).focus();
}

function openAnswer(entry) {
  openSheet(entry.text,
    entry.when && h("p", { class: "muted" }, sentence(entry.when)),
    entry.form ? inputs(entry.form, entry) : h("p", {}, sentence(entry.value)),
    button("Take this back", () => act(entry.take_back), "remove"));
}

function openFinding(form) {
  openSheet(form.text, inputs(form),
    form.repairable && button("I have repaired this", () => act({ act: "repair", variable: form.variable }), ""));
}

function openSearch() {
  const results = h("ul", { class: "found" });
  const count = h("p", { class: "muted", role: "status" });
  const input = h("input", {
    class: "field", type: "search", autocomplete: "off", "aria-label": "Search names and labels",
    placeholder: "Search names and labels", oninput: look,
    onkeydown: async ({ key }) => key === "Enter" && (await look(), results.querySelector("button")?.click()),
  });
  async function look() {
    const words = input.value;
    const { found, more, error } = await call(`/search?words=${encodeURIComponent(words)}`);
    if (words !== input.value) return;
    if (error) return (count.textContent = refusalOf(error));
    fill(results, found.map((form) => h("li", {}, choice({ label: form.text, note: form.variable }, () => openFinding(form)))));
    count.textContent = more ? `${more} more. Type to narrow them down.` : `${found.length || "Nothing"} found.`;
  }
  openSheet("Add a finding", input, results, count);
  look();
}

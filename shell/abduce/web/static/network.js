// The Network screen. The server gives every place, figure, sentence and command; this draws them.

import { announce, call, fill, h, notify, run, sentence, svg } from "./app.js";

const LEAST_SCALE = 0.08, MOST_SCALE = 2, LEGIBLE = 0.55, READABLE = 0.85;
const MOST_FOUND = 8, MOST_LOGGED = 40, DRAG_PX = 5, PAUSE_MS = 120;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const TONES = { "+": "raises", "-": "lowers" };

const linkKey = (link) => JSON.stringify(link.slice(0, 2));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Whether the element shows these already. If not, the caller is about to make it so. */
function isAsDrawn(element, facts) {
  const before = element.facts;
  element.facts = JSON.stringify(facts);
  return before === element.facts;
}

function placed(element, [left, top, width, height]) {
  Object.assign(element.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
  return element;
}

/** Pans and zooms the world in its stage, by drag, wheel and pinch. */
function camera(stage, world) {
  let x = 0, y = 0, scale = 1, dragged = 0;
  const pointers = new Map();

  function apply(glide = false) {
    world.classList.toggle("gliding", glide);
    world.classList.toggle("far", scale < 0.45);
    world.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }

  function zoom(factor, atX = stage.clientWidth / 2, atY = stage.clientHeight / 2) {
    factor = clamp(scale * factor, LEAST_SCALE, MOST_SCALE) / scale;
    [x, y, scale] = [atX - (atX - x) * factor, atY - (atY - y) * factor, scale * factor];
    apply();
  }

  function pan(across, down) {
    [x, y] = [x + across, y + down];
    apply();
  }

  /** Centres these boxes, as large as they fit within the limits. */
  function frame(boxes, { least = LEAST_SCALE, most = 1.15, glide = true } = {}) {
    const [left, top] = [0, 1].map((axis) => Math.min(...boxes.map((box) => box[axis])));
    const [right, foot] = [0, 1].map((axis) => Math.max(...boxes.map((box) => box[axis] + box[axis + 2])));
    const [width, height] = [stage.clientWidth, stage.clientHeight];
    scale = clamp(Math.min((width - 40) / (right - left), (height - 72) / (foot - top)), least, most);
    [x, y] = [(width - (left + right) * scale) / 2, (height - 24 - (top + foot) * scale) / 2];
    apply(glide);
  }

  /** Moves only if the box is out of sight or too small to read. */
  function reveal(box) {
    const [left, top] = [x + box[0] * scale, y + box[1] * scale];
    const isInside = left >= 0 && top >= 0
      && left + box[2] * scale <= stage.clientWidth && top + box[3] * scale <= stage.clientHeight;
    if (!isInside || scale < 0.45) frame([box], { most: Math.max(scale, READABLE) });
  }

  const within = ({ clientX, clientY }) => {
    const corner = stage.getBoundingClientRect();
    return [clientX - corner.left, clientY - corner.top];
  };
  stage.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), ...within(event));
  }, { passive: false });
  stage.onpointerdown = (event) => {
    if (!pointers.size) dragged = 0;
    if (!event.button) pointers.set(event.pointerId, within(event));
  };
  stage.onpointermove = (event) => {
    const from = pointers.get(event.pointerId), to = within(event);
    if (!from) return;
    dragged = Math.max(dragged, Math.hypot(to[0] - from[0], to[1] - from[1]));
    if (dragged < DRAG_PX) return;
    stage.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, to);
    const other = [...pointers.values()].find((each) => each !== to);
    const apart = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
    if (other) zoom(apart(to) / apart(from), ...other);
    else pan(to[0] - from[0], to[1] - from[1]);
  };
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => pointers.delete(event.pointerId));
  // The end of a drag must not enter a finding.
  stage.addEventListener("click", (event) => event.detail && dragged >= DRAG_PX && event.stopPropagation(), true);
  return { zoom, pan, frame, reveal };
}

/** A search of names and labels, as a combobox. */
function finder(variables, choose) {
  let found = [], active = 0;
  const list = h("ul", { id: "net-found", role: "listbox", "aria-label": "Variables", hidden: true });
  const input = h("input", {
    class: "field", type: "search", role: "combobox", placeholder: "Find a variable", autocomplete: "off",
    "aria-label": "Find a variable", "aria-controls": list.id, "aria-expanded": "false", "aria-keyshortcuts": "/",
  });
  const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

  function draw(isOpen) {
    list.hidden = !isOpen;
    input.ariaExpanded = isOpen;
    input.setAttribute("aria-activedescendant", isOpen && found.length ? `net-found-${active}` : "");
    fill(list, found.map(([name, label], at) => h("li", {
      id: `net-found-${at}`, role: "option", "aria-selected": String(at === active),
      onpointerdown: (event) => event.preventDefault(), onclick: () => take(name),
    }, h("b", {}, name), " ", h("span", { class: "muted" }, label))),
    !found.length && h("li", { role: "option", "aria-disabled": "true", class: "muted" }, "No variable matches"));
  }

  function take(name) {
    input.value = "";
    draw(false);
    choose(name);
  }

  input.oninput = () => {
    const typed = folded(input.value.trim());
    const rank = ([name]) => (folded(name) === typed) + folded(name).startsWith(typed) + folded(name).includes(typed);
    found = variables().filter((each) => typed.split(/\s+/).every((word) => folded(each.join(" ")).includes(word)));
    found = found.sort((one, other) => rank(other) - rank(one)).slice(0, MOST_FOUND);
    active = 0;
    draw(Boolean(typed));
  };
  input.onblur = () => draw(false);
  input.onkeydown = (event) => {
    const down = ARROWS[event.key]?.[1];
    if (list.hidden || !found.length) return;
    if (event.key === "Enter") take(found[active][0]);
    else if (down) {
      active = (active + down + found.length) % found.length;
      draw(true);
    } else return;
    event.preventDefault();
  };
  return h("div", { class: "net-find" }, input, list);
}

/** A line that takes any shell command, under what the earlier ones printed. */
function commandLine() {
  const typed = [];
  let back = 0;
  const log = h("div", { class: "net-log", role: "log", "aria-label": "Output", tabindex: 0, hidden: true });
  const hide = h("button", { class: "button quiet", type: "button", hidden: true }, "Hide output");
  const input = h("input", {
    id: "net-command", "aria-label": "Shell command", placeholder: "Any command: diagnose, next, help",
    autocomplete: "off", autocapitalize: "off", spellcheck: "false", enterkeyhint: "go",
  });
  hide.onclick = () => {
    log.hidden = hide.hidden = true;
    input.focus();
  };
  input.onkeydown = (event) => {
    const down = ARROWS[event.key]?.[1];
    if (event.key === "Escape") hide.click();
    if (!down) return;
    event.preventDefault();
    back = clamp(back - down, 0, typed.length);
    input.value = typed[typed.length - back] ?? "";
  };
  async function onsubmit(event) {
    event.preventDefault();
    const line = input.value.trim();
    if (!line) return;
    typed.push(line);
    [input.value, back, log.hidden, hide.hidden] = ["", 0, false, false];
    const { text, error } = await run(line, { text: true, quiet: true });
    const entry = h("pre", { class: error && "refused" }, h("b", {}, `> ${line}\n`), text ?? sentence(error.message));
    log.append(entry);
    if (log.children.length > MOST_LOGGED) log.firstChild.remove();
    log.scrollTop = entry.offsetTop;
  }
  return h("div", { class: "net-shell" }, log, h("form", { onsubmit }, h("span", { "aria-hidden": "true" }, ">"), input, hide));
}

export function start(panel) {
  let picture, variables = [], selected = null, told = null, around = null, asking = 0;
  let only = null; // The variables on the account's trails, while no others are drawn.
  let nodes = new Map(), boxes = new Map(), paths = new Map();

  const world = h("div", { class: "net-world" });
  const stage = h("div", { class: "net-stage", role: "application", "aria-label": "Network", "aria-describedby": "net-keys" }, world);
  const view = camera(stage, world);
  const notes = h("p", { class: "net-notes" });
  const entries = h("ul", { class: "net-entries", "aria-label": "Findings" });
  const step = h("span", { class: "net-step" });
  const subject = h("div", { class: "net-subject" });
  const account = h("div", { class: "net-account" });
  const tool = (text, label, onclick) => h("button", { class: "button quiet", "aria-label": label, title: label, onclick }, text);
  const stepper = tool("Next step", null, () => enter("step"));
  const search = finder(() => variables, (name) => select(name, true));
  const fit = (manner) => view.frame([[0, 0, world.offsetWidth, world.offsetHeight]], manner);
  const narrower = h("button", { class: "button", onclick: () => narrow(!only), hidden: true }, "Paths only");
  const welcome = h("div", { class: "net-welcome" },
    h("h2", {}, "Ask the network"),
    h("p", {}, "Click a state to enter it as a finding, and again to clear it. A tick on a bar marks the belief before any findings."),
    h("p", {}, "Click a name to see why it stands where it does."),
    h("p", { class: "muted", id: "net-keys" },
      "Drag to pan, and scroll to zoom. In the graph, the arrow keys move, Enter clicks, Shift with an arrow pans, "
      + "+ and - zoom, 0 fits, / finds and Esc deselects."));

  panel.append(
    h("div", { class: "net-tools" }, search, h("div", { class: "net-case" }, step, stepper, entries),
      tool("Undo", null, () => enter("undo")), tool("Clear all", null, () => enter("reset"))),
    h("div", { class: "net-map" }, stage, notes, narrower,
      h("div", { class: "net-zoom" },
        tool("−", "Zoom out", () => view.zoom(1 / 1.3)), tool("+", "Zoom in", () => view.zoom(1.3)), tool("Fit", null, () => fit()))),
    h("aside", { class: "net-side", "aria-label": "Selected variable", tabindex: 0 }, welcome, subject, account),
    commandLine());

  async function enter(command) {
    const { text, error } = await run(command, { text: true });
    if (!error) announce(text.replace(/[\u2580-\u259f]/g, "")); // Without the drawn bars.
  }

  // The graph

  function build({ size, frames, links, boxes: corners }) {
    const marker = (tone) => svg("marker",
      { id: `net-${tone}`, class: tone, markerWidth: 9, markerHeight: 9, refX: 2, refY: 4.5, orient: "auto", markerUnits: "userSpaceOnUse" },
      svg("path", { d: "M0 0.5L8.5 4.5L0 8.5z" }));
    paths = new Map(links.map((link) => [linkKey(link), svg("path", { d: link[2] })]));
    boxes = new Map(corners.map(([name, ...place]) => {
      const head = h("button", { class: "net-name", tabindex: -1, onclick: () => select(name === selected ? null : name) });
      const rows = h("div");
      const element = placed(h("div", { role: "group", "aria-label": name, "data-name": name }, head, rows), place);
      return [name, { element, head, rows, place }];
    }));
    fill(placed(world, [0, 0, ...size]),
      frames.map(([title, ...place]) => placed(h("div", { class: "net-frame" }, title), place)),
      svg("svg", { width: size[0], height: size[1], "aria-hidden": "true" },
        svg("defs", {}, ...["plain", "near", "raises", "lowers", "away"].map(marker)), svg("g", { class: "net-links" }, ...paths.values())),
      [...boxes.values()].map((box) => box.element));
  }

  /** Reuses the buttons, so that the bars glide and the focus stays. */
  function drawRows(holder, node, rows, tabindex) {
    while (holder.children.length > rows.length) holder.lastChild.remove();
    for (const [at, row] of rows.entries()) {
      const button = holder.children[at]
        ?? holder.appendChild(h("button", { tabindex }, h("i"), h("u"), h("span"), " ", h("b")));
      const [bar, tick, state, figure] = button.children;
      bar.style.transform = `scaleX(${row.probability?.toFixed(3) ?? 0})`;
      tick.hidden = row.prior == null || node.role !== "" || Math.abs(row.prior - row.probability) < 0.02;
      tick.style.left = `${100 * row.prior}%`;
      if (isAsDrawn(button, [node.name, row.state, row.figure, row.command, row.fault])) continue;
      button.className = `net-state${row.fault ? " fault" : ""}${row.command ? "" : " plain"}`;
      button.onclick = row.command ? () => enter(row.command) : () => select(node.name, false, true);
      button.ariaPressed = row.command ? row.chosen : null;
      button.ariaLabel = `${node.name}${row.command ? " =" : ":"} ${row.state} ${row.figure ?? ""}`.trim();
      button.title = state.textContent = row.state;
      figure.textContent = row.figure ?? "";
    }
  }

  function drawNode(node) {
    const { element, head, rows } = boxes.get(node.name);
    const more = node.states.length - node.rows.length;
    const shown = node.states.length ? node.rows.map((at) => node.states[at]) : [{ state: node.value || "no value" }];
    drawRows(rows, node, more ? [...shown, { state: `${more} more…` }] : shown, -1);
    if (isAsDrawn(head, [node.label, node.kind, node.role, node.hidden, node.recalls])) return;
    const marks = [node.kind, node.role, node.hidden && `${node.hidden} links not drawn`].filter(Boolean);
    element.className = `net-node ${node.kind} ${node.role}`;
    head.title = node.label || node.name;
    head.ariaLabel = [node.name, node.label, ...marks].filter(Boolean).join(", ");
    fill(head, h("span", {}, node.short),
      node.recalls && h("small", { title: "Depends on the step before" }, "↻"),
      node.hidden > 0 && h("small", { title: "Links not drawn" }, `+${node.hidden}`),
      ["set", "repaired", "reported"].includes(node.role) && h("small", {}, node.role));
  }

  /** The trails of one row of the account, or of all. With none, the selection's own links. */
  function light(rows = told?.rows ?? []) {
    const tones = new Map(), lit = new Set([selected]);
    const mark = (links, tone) => links?.forEach((link) => {
      tones.set(linkKey(link), tone);
      link.forEach((name) => lit.add(name));
    });
    for (const row of rows.toReversed()) mark(row.links, TONES[row.sign] ?? "near");
    for (const row of rows) mark(row.away?.links, "away");
    const isTraced = tones.size > 0, rivals = rows.map((row) => row.away?.rival);
    if (!isTraced) mark([...paths.keys()].map((key) => JSON.parse(key)).filter((link) => link.includes(selected)), "near");
    const cut = picture.cut.map(linkKey);
    for (const [key, path] of paths) {
      const tone = cut.includes(key) ? "cut" : tones.get(key) ?? "plain";
      if (isAsDrawn(path, tone)) continue;
      path.setAttribute("class", tone);
      if (tones.has(key)) path.parentNode.append(path);
    }
    world.classList.toggle("traced", isTraced);
    narrower.hidden = !only && !told?.rows?.some((row) => row.links?.length);
    narrower.ariaPressed = Boolean(only);
    for (const [name, { element, head }] of boxes) {
      element.toggleAttribute("data-lit", lit.has(name));
      element.toggleAttribute("data-rival", rivals.includes(name));
      if (head.ariaPressed !== String(name === selected)) head.ariaPressed = name === selected;
    }
  }

  // The graph is one stop for Tab, and the arrows go to the nearest button that way.
  stage.addEventListener("focusin", ({ target }) => {
    for (const each of world.querySelectorAll("[tabindex='0']")) each.tabIndex = -1;
    target.tabIndex = 0;
    if (target.matches(":focus-visible")) view.reveal(boxes.get(target.closest(".net-node").dataset.name).place);
  });
  stage.onkeydown = (event) => {
    const way = ARROWS[event.key];
    const act = { "+": () => view.zoom(1.3), "=": () => view.zoom(1.3), "-": () => view.zoom(1 / 1.3), 0: fit }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(way || act)) return;
    event.preventDefault();
    if (act) return act();
    if (event.shiftKey) return view.pan(-80 * way[0], -80 * way[1]);
    const from = event.target.getBoundingClientRect();
    const costs = [...world.querySelectorAll(way[0] ? ".net-name" : "button")].map((button) => {
      const to = button.getBoundingClientRect();
      const [across, down] = [to.x + to.width / 2 - from.x - from.width / 2, to.y - from.y];
      const ahead = across * way[0] + down * way[1];
      return { button, cost: ahead > 0.5 ? ahead + 2 * Math.abs(across * way[1] + down * way[0]) : Infinity };
    });
    const nearest = costs.reduce((best, each) => (each.cost < best.cost ? each : best), { cost: Infinity });
    nearest.button?.focus({ preventScroll: true });
  };
  document.addEventListener("keydown", (event) => {
    if (panel.hidden || event.target.matches("input")) return;
    if (event.key === "Escape" && selected) select(null, false);
    if (event.key !== "/") return;
    event.preventDefault();
    search.firstChild.focus();
  });

  // The side

  async function select(name, isSought = false, isForEntry = false) {
    const was = selected;
    [selected, told] = [name, null];
    account.replaceChildren();
    if (only || (name && !picture.small && !isForEntry)) {
      [around, only] = [name ?? around, null];
      await draw(false);
    }
    drawSubject();
    light();
    if (!name && !stage.contains(document.activeElement)) boxes.get(was)?.head.focus({ preventScroll: true });
    if (isSought && boxes.has(name)) {
      view.frame([boxes.get(name).place], { most: READABLE });
      boxes.get(name).head.focus({ preventScroll: true });
    }
    if (isForEntry) subject.querySelector("input, .net-state")?.focus();
    await explain(true);
    if (isSought && name === selected && boxes.has(name)) {
      const lit = [...boxes.values()].filter((box) => box.element.hasAttribute("data-lit"));
      view.frame(lit.map((box) => box.place), { least: LEGIBLE, most: 1 });
      view.reveal(boxes.get(name).place);
    }
  }

  /** Draws the account's trails by themselves, or all again. */
  async function narrow(isOn) {
    const names = (told?.rows ?? []).flatMap((row) => [row.links ?? [], row.away?.links ?? []]).flat(2);
    only = isOn && names.length ? [selected, ...names] : null;
    await draw(false);
  }

  function drawSubject() {
    const node = nodes.get(selected);
    welcome.hidden = Boolean(node);
    panel.classList.toggle("has-subject", Boolean(node));
    if (!isAsDrawn(subject, node && [node.name, node.label, node.causes, node.reading])) {
      fill(subject, node && [
        h("header", {}, h("h2", {}, node.name), node.kind && h("span", { class: `net-tag ${node.kind}` }, node.kind),
          tool("×", "Deselect", () => select(null))),
        node.label && h("p", {}, node.label),
        node.causes.length > 0 && h("p", { class: "muted" }, `Depends on ${node.causes.join(", ")}.`),
        h("p", { class: "net-value" }), h("div", { class: "net-states" }), node.reading && readingForm(node),
      ]);
    }
    if (!node) return;
    subject.querySelector(".net-value").textContent = node.value ?? "";
    drawRows(subject.querySelector(".net-states"), node, node.states, 0);
  }

  function readingForm({ name, reading }) {
    const input = h("input", { class: "field", "aria-label": `Reading of ${name}`, placeholder: reading.extent || "A reading", required: true, autocomplete: "off" });
    const onsubmit = (event) => {
      event.preventDefault();
      enter(reading.enter + input.value);
      input.select();
    };
    return h("form", { onsubmit }, input, h("button", { class: "button" }, "Enter"));
  }

  function accountRow(row) {
    const bar = h("i"), leave = () => light(), show = () => row.links && light([row]);
    bar.style.transform = `scaleX(${row.level ?? 0})`;
    return h("li", { class: TONES[row.sign], "data-away": Boolean(row.away), tabindex: row.links && 0, onpointerenter: show, onfocus: show, onpointerleave: leave, onblur: leave },
      h("b", {}, row.sign && h("span", { role: "img", "aria-label": row.sign === "+" ? "up to" : "down to" }, row.sign === "+" ? "▲" : "▼"), row.value),
      h("p", {}, row.text),
      row.level != null && h("div", { class: "net-level" }, bar));
  }

  async function explain(aloud = false) {
    const turn = ++asking;
    if (!nodes.has(selected)) return account.replaceChildren();
    account.ariaBusy = true;
    const reply = await call("/account", { variable: selected });
    if (turn !== asking) return;
    told = reply;
    account.ariaBusy = false;
    const { headline, rows = [], closing = [], text, error } = told;
    const key = (tone, words) => h("li", { class: tone }, words);
    fill(account,
      headline && h("h3", {}, headline), text && h("pre", { tabindex: 0 }, text),
      error && h("p", { class: "muted" }, sentence(error.message), " ", error.help && sentence(error.help)),
      rows.length > 0 && h("ol", {}, rows.map(accountRow)),
      closing.map((each) => h("p", {}, each)),
      rows.some((row) => row.links) && h("ul", { class: "net-key", "aria-hidden": "true" },
        key("raises", "raises it"), key("lowers", "lowers it"), rows.some((row) => row.away) && key("away", "explained away")));
    light();
    if (only) await narrow(true);
    if (aloud && headline) announce(headline);
  }

  // Keeping up with the case

  async function draw(isKept) {
    const kept = only ?? (isKept && picture && !picture.small ? [...nodes.keys()] : []);
    const reply = await call("/network", { around, kept, drawn: picture?.key });
    if (reply.error) return notify(reply.error);
    const [size, hadFocus] = [nodes.size, panel.contains(document.activeElement) && document.activeElement];
    picture = reply;
    // The state that was clicked stays under the pointer, though others are now the likeliest.
    for (const node of picture.places ? [] : picture.nodes) {
      const { rows, states } = nodes.get(node.name);
      if (states.length === node.states.length && rows.some((at) => node.states[at].chosen)) node.rows = rows;
    }
    nodes = new Map(picture.nodes.map((node) => [node.name, node]));
    if (picture.places) build(picture.places);
    nodes.forEach(drawNode);
    if (!nodes.has(selected)) selected = null;
    const stop = world.querySelector("[tabindex='0']") ?? boxes.get(selected)?.head ?? world.querySelector(".net-name");
    stop.tabIndex = 0;
    if (picture.places && (!isKept || !size)) {
      fit({ least: LEGIBLE, glide: false });
      if (selected) view.reveal(boxes.get(selected).place);
    }
    notes.textContent = picture.notes.join(" ");
    step.textContent = `Step ${picture.step}`;
    step.hidden = stepper.hidden = picture.step === null;
    fill(entries, picture.entries.map(({ name, text, clear }) => h("li", {},
      h("button", { onclick: () => select(name, true) }, text),
      clear && h("button", { "aria-label": `Clear ${text}`, onclick: () => enter(clear) }, "×"))));
    if (hadFocus && !hadFocus.isConnected) stop.focus({ preventScroll: true });
    drawSubject();
    light();
  }

  return {
    async refresh(reason) {
      if (reason !== "case") variables = (await call("/variables")).variables ?? variables;
      if (reason === "new") around = selected = only = null;
      if (reason !== "case") told = null;
      const turn = ++asking;
      await draw(reason !== "new");
      // The bars do not wait for the account, and neither does a second click.
      account.ariaBusy = Boolean(selected);
      setTimeout(() => turn === asking && explain(), PAUSE_MS);
    },
  };
}

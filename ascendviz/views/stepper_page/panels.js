// The parts beside the cards. Each builds itself once, and returns a function that shows a step.
const STEPS_ON_TIMELINE = 240;

function sourcePanel(parent, stepper) {
  const { source, steps, pipes } = stepper.data;
  const pane = add(parent, "div", "source");
  const rows = source.flatMap(([title, lines]) => {
    add(pane, "div", "function", title);
    return lines.map(([number, pieces]) => {
      const row = add(pane, "div", "line");
      add(row, "span", "number", number);
      const code = add(row, "code");
      for (const [style, text] of pieces) add(code, "span", style && `av-${style}`, text);
      // A line that wraps goes on below its own indentation.
      code.style.setProperty("--indent", `${Math.max(0, code.textContent.search(/\S/)) + 2}ch`);
      return row;
    });
  });
  for (const { line, pipe, role, findings } of steps) {
    const row = rows[line];
    row.classList.add("runs");
    if (findings.length) row.classList.add("blamed");
    if (role === "WORK") row.style.setProperty("--pipe", pipes[pipe]);
    row.title = "Click to run to this line. Shift and click goes back to it.";
    row.onclick = ({ shiftKey }) => stepper.runTo((step) => step.line === line, shiftKey ? -1 : 1, true);
  }
  pane.style.setProperty("--lines", rows.length + source.length);
  stepper.quote = (line) => `${rows[line].firstChild.textContent}: ${rows[line].lastChild.textContent.trim()}`;
  return ({ line, callers }) => {
    for (const row of pane.querySelectorAll(".current, .caller")) row.classList.remove("current", "caller");
    for (const caller of callers) rows[caller].classList.add("caller");
    rows[line].classList.add("current");
    return () => reveal(pane, rows[line], rows[line], pane.clientHeight / 4);
  };
}

function wordsPanel(parent, stepper) {
  const box = add(parent, "div", "words");
  box.role = "status";
  return (step) => {
    const [heading, sentence, reads, writes] = step.words;
    box.replaceChildren();
    box.style.setProperty("--pipe", stepper.data.pipes[step.pipe] ?? "#888");
    const first = add(box, "div");
    add(first, "b", "", heading);
    add(first, "span", "", ` ${sentence}`);
    const operands = add(box, "div", "operands");
    for (const [verb, phrases, style] of [["reads", reads, "read"], ["writes", writes, "written"]]) {
      if (phrases.length) add(operands, "span", "", verb);
      for (const phrase of phrases) add(operands, "code", style, phrase);
    }
    for (const [kind, message, remedy] of step.findings.map((number) => stepper.data.findings[number])) {
      const finding = add(box, "div", "finding");
      add(finding, "b", "", `${kind}: `);
      add(finding, "span", "", remedy ? `${message} Remedy: ${remedy}` : message);
    }
  };
}

function syncPanel(parent, stepper) {
  const { cards, steps, flags: flagsAtFirst } = stepper.data;
  const panel = add(parent, "div", "sync");
  const section = (title, help) => {
    add(panel, "span", "detail", title).title = help;
    return add(panel, "div", "chips");
  };
  const callers = steps.some((step) => step.callers.length) && section("Called at", "The line that called this function.");
  const numbers = steps.some((step) => step.numbers.length) && section("Variables", "Those of this function that hold a number.");
  const slots = new Map();
  let [queues, queue] = [null, null];
  for (const [number, card] of cards.entries()) {
    if (!card.isInQueue) continue;
    queues ??= section("Queues", "Each buffer of a queue is free, held by the kernel, or queued for the next pipe.");
    if (card.slot === 0 || !queue) queue = add(queues, "span", "queue", card.family);
    slots.set(number, add(queue, "span"));
  }
  const names = [...new Set([...Object.keys(flagsAtFirst), ...steps.map((step) => step.flag)])].filter(Boolean).sort();
  const row = names.length ? section("Flags", "A flag is raised from its set until its wait.") : null;
  const chips = names.map((name) => add(row, "span"));

  return (step, state) => {
    if (callers) callers.textContent = step.callers.length ? `line ${stepper.quote(step.callers[0])}` : "–";
    if (numbers) {
      const before = steps.slice(0, stepper.now).findLast((earlier) => earlier.numbers.length)?.numbers ?? [];
      numbers.textContent = step.numbers.length ? "" : "–";
      for (const text of step.numbers) add(numbers, "span", before.includes(text) ? "" : "changed", text);
    }
    for (const [number, slot] of slots) {
      const isNew = step.states.some(([card]) => card === number);
      const own = state.cards[number].state;
      slot.className = `slot ${own} ${isNew ? "new" : ""}`;
      slot.textContent = own === "unclaimed" ? "–" : own;
    }
    for (const [n, name] of names.entries()) {
      const [sets, waits] = state.flags[name] ?? [0, 0];
      // A flag between cores is set on one and lowered on another, so only counts can be given.
      const isLocal = !name.startsWith("cross-core");
      chips[n].className = `flag ${isLocal && sets > waits ? "raised" : ""} ${name === step.flag ? "new" : ""}`;
      chips[n].textContent = isLocal ? `${sets > waits ? "●" : "○"} ${name}` : `${name}: ${sets} set, ${waits} awaited`;
    }
  };
}

function timelinePanel(parent, stepper) {
  const { steps, pipes } = stepper.data;
  const panel = add(parent, "div", "timeline");
  const lanes = {};
  for (const [pipe, colour] of Object.entries(pipes)) {
    add(panel, "span", "detail", pipe);
    lanes[pipe] = add(panel, "div", "lane");
    lanes[pipe].style.setProperty("--pipe", colour);
  }
  add(panel, "span");
  const axis = add(panel, "div", "axis detail");
  const [left, middle, right] = [0, 1, 2].map(() => add(axis, "span"));
  let [firstShown, bars] = [-1, new Map()];

  function build(first) {
    const shown = [...steps.entries()].slice(first, first + STEPS_ON_TIMELINE).filter(([, step]) => step.pipe);
    const from = first && shown.length ? Math.min(...shown.map(([, step]) => step.times[0])) : 0;
    const to = Math.max(from + 0.001, ...shown.map(([, step]) => step.times[2]));
    [left.textContent, right.textContent] = [from, to].map((time) => `${time.toFixed(2)} µs`);
    Object.values(lanes).forEach((lane) => lane.replaceChildren());
    [firstShown, bars] = [first, new Map()];
    for (const [number, { pipe, role, times: [start, end, ready], words, findings }] of shown) {
      const bar = add(lanes[pipe], "i", `${role.toLowerCase()} ${findings.length ? "blamed" : ""}`);
      bar.style.left = `${(100 * (start - from)) / (to - from)}%`;
      bar.style.width = `${(100 * (ready - start)) / (to - from)}%`;
      bar.style.setProperty("--busy", `${ready > start ? (100 * (end - start)) / (ready - start) : 100}%`);
      bar.title = `Step ${number}: ${words[0]}`;
      bar.onclick = () => stepper.goTo(number);
      bars.set(number, bar);
    }
  }

  return (step) => {
    const { now } = stepper;
    const first = now - (now % STEPS_ON_TIMELINE);
    if (first !== firstShown) build(first);
    for (const [number, bar] of bars) {
      bar.classList.toggle("later", number > now);
      bar.classList.toggle("current", number === now);
      bar.classList.toggle("partner", number === step.match);
    }
    const [start, end] = (step.times ?? []).map((time) => time.toFixed(3));
    middle.textContent = step.pipe ? `now ${start === end ? start : `${start} to ${end}`} µs (estimated)` : "";
  };
}

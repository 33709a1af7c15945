// A timeline on a canvas. Names from a trace reach the page only as text, never as markup.
const [WORK, SET] = [0, 1];
const [CRITICAL, BLAMED, ENDLESS] = [1, 2, 4];
const [LEFT, TOP, ROW] = [120, 22, 19];
const WAITING = "#8888884d"; // a grey that shows on a light page and on a dark one
const HELP =
  "Ctrl+wheel or + and − zoom, dragging or Shift+←→ pans, 0 shows all. Click or ←→↑↓ picks an " +
  "instruction, F follows its flag. Click a core's name, or press Enter, to fold it.";

function column(text, Type) {
  return new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

function add(parent, tag, style = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.style.cssText = style;
  element.textContent = text;
  return element;
}

function render({ model, el }) {
  const { title, lanes, kinds, span, colours, columns, pathElsewhere } = model.get("trace");
  const [lane, kind, match, marks] = ["lane", "kind", "match", "marks"].map((name) => column(columns[name], Int32Array));
  const [start, end, ready] = ["start", "end", "ready"].map((name) => column(columns[name], Float64Array));
  const whole = [span[0], span[0] + 1.02 * (span[1] - span[0] || 1)];
  const partner = match.slice(); // a wait's set, and a set's wait
  const first = new Int32Array(lanes.length + 1); // each lane's bars are together, in order of time
  lane.forEach((own, bar) => {
    first.fill(bar + 1, own + 1, own + 2);
    if (match[bar] >= 0 && kinds[kind[match[bar]]].role === SET) partner[match[bar]] = bar;
    if (marks[bar] & ENDLESS) end[bar] = ready[bar] = whole[1];
  });
  first.forEach((bar, own) => own && (first[own] = Math.max(bar, first[own - 1])));
  const cores = [...new Set(lanes.map(([core]) => core))];
  const coresWith = (mark) => new Set(Array.from(lane.filter((_, bar) => marks[bar] & mark), (own) => lanes[own][0]));
  const guilty = [...coresWith(BLAMED)];
  const folded = new Set([...new Set([...guilty, ...cores])].slice(3)); // the cores of a finding open first
  let [from, to] = whole;
  let [picked, lit, rows, tops, heights] = [-1, 0, [], [], []];

  const root = add(el, "div", "font: 13px sans-serif; text-align: left");
  root.className = "ascendviz-viewer";
  add(root, "div", "font-weight: bold; font-size: 15px", title);
  const buttons = add(root, "div", "margin-top: 4px");
  const scroller = add(root, "div", "max-height: 560px; overflow-y: auto");
  const canvas = add(scroller, "canvas", "width: 100%; display: block; touch-action: pan-y; outline-offset: -2px");
  const status = add(root, "div", "min-height: 3.8em; white-space: pre-wrap; margin-top: 4px", HELP);
  Object.assign(canvas, { tabIndex: 0, role: "application", ariaLabel: `${title}. ${HELP}` });
  root.dataset.lmSuppressShortcuts = true; // or JupyterLab takes the keys
  status.role = "status";

  const width = () => canvas.clientWidth - LEFT - 8;
  const xOf = (time) => LEFT + ((time - from) / (to - from)) * width();
  const timeAt = (x) => from + ((x - LEFT) / width()) * (to - from);

  function layOut() {
    [rows, tops, heights] = [[], [], []];
    let y = TOP;
    for (const core of cores) {
      const own = lanes.flatMap(([name], index) => (name === core ? [index] : []));
      const height = folded.has(core) ? (ROW - 3) / own.length : ROW;
      rows.push({ core, y });
      if (!folded.has(core)) y += ROW;
      own.forEach((index, n) => ([tops[index], heights[index]] = [y + n * height, height]));
      y += own.length * height + 4;
    }
    return y;
  }

  function drawLane(pen, own, ink) {
    const [y, height, isOpen] = [tops[own], heights[own], heights[own] === ROW];
    const inset = isOpen ? 2 : 0;
    const painted = [0, 0]; // bars that land on a pixel already painted are skipped
    const labels = [];
    for (let bar = first[own]; bar < first[own + 1] && start[bar] <= to; bar++) {
      if (ready[bar] < from) continue;
      const { role, slot, label } = kinds[kind[bar]];
      const isWork = role === WORK;
      const isLit = marks[bar] & lit;
      const x = Math.max(xOf(start[bar]), LEFT);
      const right = Math.min(Math.max(xOf(end[bar]), x + (isWork || isLit)), LEFT + width());
      if (!isLit && (right <= painted[+isWork] || right - x < 0.5)) continue;
      painted[+isWork] = Math.ceil(right);
      pen.fillStyle = isWork ? (Object.hasOwn(colours, lanes[own][1]) ? colours[lanes[own][1]] : "#888") : WAITING;
      pen.globalAlpha = (isWork ? (slot % 2 ? 0.6 : 1) : 1) * (lit && !isLit && isWork ? 0.25 : 1);
      if (end[bar] >= from) pen.fillRect(x, y + inset, right - x - (right - x > 4), height - 2 * inset);
      const latency = Math.max(0, xOf(Math.min(ready[bar], to)) - right);
      if (isOpen && isWork) pen.fillRect(right, y + (slot % 2 ? 11 : 6), latency, 2);
      pen.globalAlpha = 1;
      if (isLit & BLAMED) {
        pen.strokeStyle = "#e5383b";
        pen.strokeRect(x, y + 1, right - x, height - 2);
      }
      if (isOpen && isWork && right - x > 6.5 * label.length + 4 && !(lit && !isLit)) labels.push([label, x + 3]);
    }
    pen.fillStyle = ["MTE1", "MTE3"].includes(lanes[own][1]) ? "black" : "white";
    for (const [label, x] of labels) pen.fillText(label, x, y + 10);
    pen.fillStyle = ink;
    if (isOpen) pen.fillText(lanes[own][1], 20, y + 10, LEFT - 26);
  }

  function draw() {
    const [height, scale, ink] = [layOut(), devicePixelRatio, getComputedStyle(root).color];
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [canvas.clientWidth * scale, height * scale];
    canvas.dataset.window = `${from} ${to}`;
    const pen = canvas.getContext("2d");
    pen.scale(scale, scale);
    Object.assign(pen, { font: "11px sans-serif", textBaseline: "middle", fillStyle: ink, lineWidth: 1.5 });
    const rough = ((to - from) * 90) / Math.max(width(), 90);
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
    for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
      pen.fillRect(xOf(tick * step), 4, 1, TOP - 8);
      const [text, x] = [`${+(tick * step).toPrecision(10)} µs`, xOf(tick * step) + 4];
      if (x + pen.measureText(text).width < canvas.clientWidth) pen.fillText(text, x, 10);
    }
    for (const { core, y } of rows) {
      pen.fillText(`${folded.has(core) ? "▸" : "▾"} ${core}`, 4, y + 9, folded.has(core) ? LEFT - 8 : 600);
    }
    lanes.forEach((_, own) => drawLane(pen, own, ink));
    if (picked < 0) return;
    pen.strokeStyle = ink;
    pen.beginPath();
    pen.rect(LEFT - 2, 0, width() + 10, height);
    pen.clip();
    pen.beginPath();
    for (const bar of [picked, partner[picked]].filter((bar) => bar >= 0)) {
      pen.strokeRect(xOf(start[bar]) - 1, tops[lane[bar]], xOf(end[bar]) - xOf(start[bar]) + 2, heights[lane[bar]]);
      pen.lineTo(xOf(end[bar]), tops[lane[bar]] + heights[lane[bar]] / 2);
    }
    pen.stroke();
  }

  function describe(bar) {
    const { name, detail, size_bytes: bytes, source } = kinds[kind[bar]];
    const facts = [detail, bytes && `${bytes.toLocaleString("en")} bytes`].filter(Boolean);
    const length = marks[bar] & ENDLESS ? "for ever" : `for ${(end[bar] - start[bar]).toFixed(3)} µs`;
    const notes = [marks[bar] & CRITICAL && "on the critical path", marks[bar] & BLAMED && "in a finding"];
    if (partner[bar] >= 0) notes.push(`F goes to ${lanes[lane[partner[bar]]].join(" ")}`);
    return [
      [`${lanes[lane[bar]].join(" ")}: ${name}`, ...facts].join(", "),
      [`from ${start[bar].toFixed(3)} µs, ${length}`, ...notes.filter(Boolean)].join("; "),
      source,
    ].join("\n");
  }

  function show(low, high) {
    const length = Math.min(Math.max(high - low, 1e-3), whole[1] - whole[0]);
    from = Math.min(Math.max(low, whole[0]), whole[1] - length);
    to = from + length;
    draw();
  }

  function zoom(factor, centre = picked < 0 ? (from + to) / 2 : end[picked]) {
    show(centre - (centre - from) * factor, centre + (to - centre) * factor);
  }

  function pick(bar) {
    if (!(bar >= 0 && bar < lane.length)) return;
    picked = bar;
    status.textContent = describe(bar);
    folded.delete(lanes[lane[bar]][0]);
    const shift = end[bar] < from || start[bar] > to ? end[bar] - (from + to) / 2 : 0;
    show(from + shift, to + shift);
    const y = tops[lane[bar]];
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, y + 2 * ROW - scroller.clientHeight), y - ROW);
  }

  function nearest(own, time, reach = Infinity) {
    let best = -1;
    for (let bar = first[own]; bar < first[own + 1]; bar++) {
      const distance = Math.max(start[bar] - time, time - end[bar], 0);
      if (distance < reach) [best, reach] = [bar, distance];
    }
    return best;
  }

  function under({ offsetX: x, offsetY: y }) {
    const own = tops.findIndex((top, index) => y >= top && y < top + heights[index]);
    if (own < 0 || x < LEFT) return -1;
    // A set takes no time, and can lie inside a wait. So an outlined bar comes before any other.
    const isHere = (bar) => lane[bar] === own && x > xOf(start[bar]) - 4 && x < xOf(end[bar]) + 4;
    return [picked, partner[picked]].find(isHere) ?? nearest(own, timeAt(x), timeAt(3) - timeAt(0));
  }

  function changeLane(step) {
    let own = picked < 0 ? 0 : lane[picked] + step;
    while (lanes[own] && first[own] === first[own + 1]) own += step;
    if (lanes[own]) pick(nearest(own, picked < 0 ? from : start[picked]));
  }

  function fold(core) {
    if (!folded.delete(core)) folded.add(core);
    draw();
  }

  function light(mark, button) {
    lit ^= mark;
    button.ariaPressed = Boolean(lit & mark);
    button.style.fontWeight = lit & mark ? "bold" : "";
    if (lit & mark & CRITICAL) {
      coresWith(CRITICAL).forEach((core) => folded.delete(core));
      status.textContent = pathElsewhere
        ? `The critical path also runs on ${pathElsewhere}, not shown here. Leave out cores= to see all of it.`
        : "The instructions of the critical path are lit.";
    }
    draw();
  }

  const keys = {
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    0: () => show(...whole),
    f: () => pick(partner[picked]),
    ArrowRight: ({ shiftKey }) => (shiftKey ? show(timeAt(LEFT + 80), timeAt(LEFT + 80) + to - from) : pick(picked + 1)),
    ArrowLeft: ({ shiftKey }) => (shiftKey ? show(timeAt(LEFT - 80), timeAt(LEFT - 80) + to - from) : pick(picked - 1)),
    ArrowDown: () => changeLane(1),
    ArrowUp: () => changeLane(-1),
    Enter: () => fold(picked < 0 ? cores[0] : lanes[lane[picked]][0]),
  };
  function button(text, action) {
    const element = add(buttons, "button", "margin: 0 4px 4px 0", text);
    element.onclick = ({ detail: clicks }) => {
      action();
      if (clicks) canvas.focus({ preventScroll: true }); // some browsers give a clicked button no focus
    };
    return element;
  }
  for (const [text, key] of [["Zoom in", "+"], ["Zoom out", "-"], ["Show all", 0], ["Follow flag", "f"]]) {
    button(text, keys[key]);
  }
  for (const [text, mark] of [["Critical path", CRITICAL], ["Findings", BLAMED]]) {
    if (!marks.some((own) => own & mark) && !(mark === CRITICAL && pathElsewhere)) continue;
    const toggle = button(text, () => light(mark, toggle));
    if (mark === BLAMED) light(mark, toggle);
  }

  let grip = null; // where a drag began
  root.onkeydown = (event) => {
    if (event.key === "Enter" && event.target !== canvas) return; // it presses a button
    const action = keys[event.key] ?? keys[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    action(event);
  };
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
    event.preventDefault();
    zoom(event.deltaY < 0 ? 0.7 : 1 / 0.7, timeAt(event.offsetX));
  }, { passive: false });
  canvas.onpointerdown = (event) => (grip = { x: event.offsetX, time: timeAt(event.offsetX) });
  canvas.onpointermove = (event) => {
    if (grip && event.buttons) {
      const shift = grip.time - timeAt(event.offsetX);
      return show(from + shift, to + shift);
    }
    const bar = under(event) < 0 ? picked : under(event);
    status.textContent = bar < 0 ? HELP : describe(bar);
  };
  canvas.onclick = (event) => {
    if (grip && Math.abs(event.offsetX - grip.x) > 3) return;
    const row = rows.find(({ y }) => event.offsetY >= y && event.offsetY < y + ROW);
    if (row && event.offsetX < LEFT) fold(row.core);
    else pick(under(event));
  };

  // The ink is the page's text colour, so draw again when the theme or the width changes.
  const watchers = [new ResizeObserver(draw), new MutationObserver(draw)];
  watchers[0].observe(root);
  const onceShown = new ResizeObserver(() => {
    if (!scroller.clientHeight) return;
    const y = rows.find(({ core }) => core === guilty[0])?.y ?? 0;
    if (y + 6 * ROW > scroller.clientHeight) scroller.scrollTop = y - ROW;
    onceShown.disconnect();
  });
  onceShown.observe(root);
  watchers[1].observe(document.body, { attributes: true });
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  return () => watchers.forEach((watcher) => watcher.disconnect());
}

export default { render };

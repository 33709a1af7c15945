// The stepper: its controls, and which cards are open.
const ROWS_OF_VALUES = 20; // of all open cards together
const MOST_CARDS = 40;
const PLAY_MILLISECONDS = 700;
const KEYS = "Keys: ← → step · with Shift, only copies and arithmetic · ↑ ↓ run to a line, as does a click on it · Space plays";

class Stepper {
  constructor(host, data, content) {
    Object.assign(this, { data, memories: new Memories(data, content), timer: null });
    // A shadow root keeps the page's styles out, and hides the text that stood in for the stepper.
    const shadow = host.attachShadow({ mode: "open" });
    add(shadow, "style", "", data.style);
    const root = (this.root = add(shadow, "div", "stepper"));
    Object.assign(root, { tabIndex: 0, role: "group", ariaLabel: `${data.title}. ${KEYS}` });
    host.dataset.lmSuppressShortcuts = true; // or JupyterLab takes the keys
    root.onkeydown = (event) => this.press(event);

    const title = add(root, "div", "title");
    add(title, "b", "", data.title);
    add(title, "span", "detail", data.note);
    this.addControls(add(root, "div", "controls"));
    this.panels = [wordsPanel(root, this)];
    const columns = add(root, "div", "columns");
    this.panels.push(sourcePanel(columns, this));
    const memory = add(columns, "div", "memories");
    this.addKey(add(memory, "div", "key"));
    this.pane = add(memory, "div", "cards");
    this.cards = data.cards.map((facts) => new Card(this.pane, facts, this));
    this.panels.push(syncPanel(columns, this), timelinePanel(root, this));
    add(root, "div", "keys detail", KEYS);

    this.width = 0;
    this.goTo(data.at);
    new ResizeObserver(() => {
      if (this.pane.offsetWidth === this.width || !this.pane.offsetWidth) return;
      this.width = this.pane.offsetWidth;
      this.pane.style.minHeight = "";
      requestAnimationFrame(() => this.goTo(this.now));
    }).observe(root);
  }

  addControls(bar) {
    const { steps } = this.data;
    const button = (text, title, action) =>
      addButton(bar, text, title, ({ detail: clicks }) => {
        if (text !== "Play") this.pause();
        action();
        if (clicks) this.root.focus({ preventScroll: true }); // so that Space does not press it again
      });
    button("|‹", "First step (Home)", () => this.goTo(0));
    button("‹ Back", "Step back (←)", () => this.goTo(this.now - 1));
    button("Step ›", "Step forwards (→)", () => this.goTo(this.now + 1)).className = "main";
    button("›|", "Last step (End)", () => this.goTo(steps.length));
    this.player = button("Play", "Play or pause (Space)", () => this.playOrPause());
    if (steps.some((step) => step.findings.length)) {
      button("Finding", "Run to the next finding (F)", () => this.nextFinding(1)).className = "alarm";
    }
    this.slider = Object.assign(add(bar, "input"), { type: "range", min: 0, max: steps.length - 1, ariaLabel: "Step" });
    this.slider.oninput = () => this.goTo(+this.slider.value);
    this.counter = add(bar, "output");
  }

  addKey(key) {
    const entries = { read: "read", written: "written", unwritten: "unwritten" };
    if (this.data.cards.some((card) => card.isInQueue)) entries["left-over"] = "freed";
    for (const [style, text] of Object.entries(entries)) add(key, "span", `cell ${style}`, text);
  }

  press(event) {
    const { key, shiftKey } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.tagName === "BUTTON" && [" ", "Enter"].includes(key)) return event.stopPropagation();
    const isStop = (step) => !shiftKey || step.role === "WORK";
    const action = {
      ArrowRight: () => this.runTo(isStop, 1),
      ArrowLeft: () => this.runTo(isStop, -1),
      ArrowDown: () => this.runToNeighbour(1),
      ArrowUp: () => this.runToNeighbour(-1),
      Home: () => this.goTo(0),
      End: () => this.goTo(this.data.steps.length),
      f: () => this.nextFinding(1),
      F: () => this.nextFinding(-1),
      " ": () => this.playOrPause(),
    }[key];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    if (key !== " ") this.pause();
    action();
  }

  // Goes to the nearest step in one direction that passes a test. If `wraps`, it may go round.
  runTo(test, direction, wraps = false) {
    const { steps } = this.data;
    for (let distance = 1; distance <= steps.length; distance++) {
      const number = this.now + direction * distance;
      if (!wraps && !steps[number]) return;
      const wrapped = (number + steps.length) % steps.length;
      if (test(steps[wrapped])) return this.goTo(wrapped);
    }
  }

  runToNeighbour(direction) {
    const here = this.data.steps[this.now].line;
    const distances = this.data.steps.map(({ line }) => (line - here) * direction).filter((distance) => distance > 0);
    const wanted = here + direction * Math.min(...distances);
    this.runTo(({ line }) => line === wanted, direction, true);
  }

  nextFinding(direction) {
    this.runTo((step) => step.findings.length, direction, true);
  }

  pause() {
    clearInterval(this.timer);
    [this.timer, this.player.textContent] = [null, "Play"];
  }

  playOrPause() {
    if (this.timer) return this.pause();
    const isAtEnd = () => this.now === this.data.steps.length - 1;
    const advance = () => {
      this.goTo(isAtEnd() ? 0 : this.now + 1);
      if (isAtEnd() || this.data.steps[this.now].findings.length) this.pause();
    };
    [this.timer, this.player.textContent] = [setInterval(advance, PLAY_MILLISECONDS), "Pause"];
    advance();
  }

  goTo(number) {
    const { steps } = this.data;
    this.now = this.slider.value = clamp(number, 0, steps.length - 1);
    this.counter.textContent = `step ${this.now} of ${steps.length - 1}`;
    this.memories.goTo(this.now);
    const [step, state] = [steps[this.now], survey(this.data, this.now)];
    const footprints = (touches, card) => touches.filter(([own]) => own === card).map(([, , footprint]) => footprint);
    this.cards.forEach((card, n) => card.follow(state.cards[n], footprints(step.reads, n), footprints(step.writes, n)));
    const scrolls = this.panels.map((show) => show(step, state));
    this.drawCards();

    // Measuring comes last, so that the browser lays the page out only once.
    scrolls.forEach((scroll) => scroll?.());
    const inUse = this.cards.filter((card, n) => card.reads.length || card.writes.length || step.states.some(([own]) => own === n));
    const written = inUse.find((card) => card.writes.length);
    if (inUse.length) reveal(this.pane, inUse[0].element, inUse.at(-1).element);
    if (written) reveal(this.pane, written.element);
    if (this.width) this.pane.style.minHeight = `${this.pane.offsetHeight}px`; // so that nothing below jumps
  }

  // If all cards fit, all are open. Otherwise those that were used last are.
  drawCards() {
    const byUse = [...this.cards].sort((a, b) => b.used - a.used);
    const width = (this.width || 500) - 30;
    const share = Math.floor(ROWS_OF_VALUES / this.cards.length);
    const rowsEach = share >= 2 ? Math.min(share, 8) : 4;
    let rowsLeft = ROWS_OF_VALUES;
    for (const [rank, card] of byUse.entries()) {
      card.element.hidden = rank >= MOST_CARDS;
      if (card.element.hidden) continue;
      card.layOut(width, rowsEach);
      const isRecent = card.used >= 0 && card.used === byUse[0].used;
      // A fractal's values take much room, and its picture says most of it. So they wait for a click.
      const fits = !card.fractalBytes && (card.rows <= rowsLeft || isRecent);
      const isOpen = card.choice ?? fits;
      if (isOpen) rowsLeft -= card.rows;
      card.draw(isOpen, isRecent);
    }
  }
}

async function start(host, packed) {
  const compressed = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const lineEnd = bytes.indexOf("\n".charCodeAt(0));
  const data = JSON.parse(new TextDecoder().decode(bytes.subarray(0, lineEnd)));
  if (!host.shadowRoot) new Stepper(host, data, bytes.subarray(lineEnd + 1));
}

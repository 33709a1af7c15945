// A card shows one buffer, or one array in GM: a heading, a map of all of it, and some values.
const [CELL_PIXELS, LABEL_PIXELS, MAP_PIXELS, LETTER_PIXELS] = [46, 44, 96, 6.7];
const MOST_FRACTALS = 64; // drawn at a time
const FEW_FRACTALS = 16; // so many fit in one row, and are always drawn

class Card {
  constructor(parent, facts, stepper) {
    Object.assign(this, facts, { stepper, space: stepper.memories.space(facts.space) });
    this.hasColours = Boolean(this.fractalBytes) || this.isMatrix;
    this.choice = null; // whether the reader has opened it or shut it
    this.corner = 0; // the first element whose value is shown
    // The steps that change its bytes. They may do so through another buffer in the same place.
    const isHere = ([space, footprint]) => space === facts.space && covers(footprint, this.start, this.size);
    this.changedAt = stepper.data.steps.flatMap((step, number) => (step.changes.some(isHere) ? [number] : []));
    this.element = add(parent, "section", "card");
    this.element.dataset.name = this.name;
    const heading = add(this.element, "header");
    this.toggle = addButton(heading, "", `Show or hide the values of ${this.name}`, () => {
      this.choice = !this.isOpen;
      stepper.drawCards();
    });
    add(this.toggle, "span", `memory ${this.memory === "GM" ? "gm" : ""}`, this.memory);
    add(this.toggle, "b", "", this.name);
    this.badge = add(heading, "span");
    this.detail = add(heading, "span", "detail");
    this.strip = add(heading, "div", "map strip");
    this.pager = add(heading, "span", "pager");
    addButton(this.pager, "‹", `Earlier elements of ${this.name}`, () => this.turnPage(-1));
    addButton(this.pager, "›", `Later elements of ${this.name}`, () => this.turnPage(1));
    this.body = add(this.element, "div", "body");
  }

  get isMatrix() {
    return this.shape?.length > 1 && this.shape.at(-1) > 1 && this.shape.slice(0, -1).some((n) => n > 1);
  }

  addressOf = (index) => this.start + index * this.type.size;
  indexAt = (address) => Math.floor((address - this.start) / this.type.size);
  writerOf = (index) => this.space.writer(this.addressOf(index));
  valueOf = (index) => this.space.value(this.addressOf(index), this.type);
  isLeftOver = (index) => this.writerOf(index) < this.freed;
  touches = (footprints, index, count = 1) => footprints.some((own) => covers(own, this.addressOf(index), count * this.type.size));

  // Takes in the state after a step, and moves to the elements that were last used.
  follow({ dtype, state, freed, used, focus }, reads, writes) {
    const type = TYPES[dtype] ?? TYPES.uint8;
    Object.assign(this, { dtype, type, state, freed, reads, writes, count: Math.floor(this.size / type.size) });
    if (used !== this.used) this.wanted = focus === null ? 0 : clamp(this.indexAt(focus), 0, this.count - 1);
    this.used = used;
  }

  // The grid in which its values would be shown: `pitch` elements to a row, and `columns` in view.
  layOut(width, mostRows) {
    const room = width - LABEL_PIXELS;
    if (this.isMatrix) mostRows = Math.max(mostRows, 4); // its map is that high anyway
    if (this.fractalBytes) {
      this.pitch = this.columns = this.fractalBytes / FRACTAL_ROWS / this.type.size;
      this.rows = FRACTAL_ROWS;
    } else if (this.isMatrix) {
      this.pitch = this.shape.at(-1);
      const isWhole = this.pitch * CELL_PIXELS * 0.8 <= room && this.count / this.pitch <= mostRows;
      this.columns = isWhole ? this.pitch : clamp(Math.floor((room - MAP_PIXELS) / CELL_PIXELS), 1, this.pitch);
    } else {
      this.pitch = this.columns = 2 ** Math.floor(Math.log2(Math.max(room < 250 ? 4 : 8, room / CELL_PIXELS)));
    }
    this.allRows = Math.ceil(this.count / this.pitch);
    if (!this.fractalBytes) this.rows = Math.min(this.allRows, mostRows);
    this.isWhole = this.rows >= this.allRows && this.columns === this.pitch;
    const mapWidth = this.isMatrix && !this.isWhole ? MAP_PIXELS : 0;
    this.letters = clamp(Math.floor(((room - mapWidth) / this.columns - 3) / (LETTER_PIXELS * (this.fractalBytes ? 0.9 : 1))), this.fractalBytes ? 4 : 5, 6);
    this.moveTo(this.wanted ?? this.corner, this.wanted !== null);
    this.wanted = null;
  }

  // Brings an element into view. If `onlyIfHidden`, a view that has it stays as it is.
  moveTo(index, onlyIfHidden = false) {
    const [row, column] = [Math.floor(index / this.pitch), index % this.pitch];
    let top = this.fractalBytes ? row - (row % FRACTAL_ROWS) : clamp(row, 0, this.allRows - this.rows);
    if (onlyIfHidden && !this.fractalBytes && row < this.rows / 2) top = 0;
    this.corner = top * this.pitch + clamp(column, 0, this.pitch - this.columns);
  }

  show(index) {
    this.choice = this.isOpen ? this.choice : true;
    this.moveTo(clamp(index, 0, this.count - 1));
    this.stepper.drawCards();
  }

  // Across a matrix first, and then down.
  turnPage(direction) {
    const left = this.corner % this.pitch;
    const next = clamp(left + direction * this.columns, 0, this.pitch - this.columns);
    if (next !== left) return this.show(this.corner - left + next);
    const index = this.corner - left + direction * this.rows * this.pitch;
    if (index < this.count && this.corner + direction >= 0) this.show(index + (direction < 0 ? this.pitch - this.columns : 0));
  }

  draw(isOpen, isRecent) {
    // Most steps leave most cards as they are.
    const changed = this.changedAt.findLast((number) => number <= this.stepper.now);
    const grid = [this.corner, this.rows, this.columns, this.letters];
    const looks = JSON.stringify([isOpen, isRecent, changed, grid, this.dtype, this.state, this.freed, this.reads, this.writes]);
    if (looks === this.looks) return;
    this.looks = looks;

    this.isOpen = this.toggle.ariaExpanded = isOpen;
    const use = this.writes.length ? "written" : this.reads.length ? "read" : "";
    this.element.className = `card ${use} ${this.state === "unclaimed" ? "unclaimed" : ""}`;
    const hasBadge = this.isInQueue && this.state !== "unclaimed";
    Object.assign(this.badge, { className: `slot ${this.state}`, textContent: this.state, hidden: !hasBadge });
    const place = this.memory === "GM" ? "" : ` at byte ${counted(this.address)}`;
    this.detail.textContent = `${this.dtype}[${(this.shape ?? [this.count]).join(", ")}]${place}`;
    this.pager.hidden = !isOpen || this.isWhole;
    this.strip.replaceChildren();
    this.body.replaceChildren();
    this.body.className = this.fractalBytes ? "body stacked" : "body";
    const hasFractals = this.fractalBytes > 0 && (isOpen || isRecent || this.size <= FEW_FRACTALS * this.fractalBytes);
    this.strip.hidden = hasFractals || (this.isMatrix && isOpen) || (isOpen && this.isWhole) || !this.count;
    if (!this.strip.hidden) this.drawMap(this.strip, 1, this.count, 200, 1);
    if (hasFractals && this.count) this.drawFractals();
    if (isOpen && this.isMatrix && !this.isWhole) {
      const map = add(this.body, "div", "map");
      const scale = (MAP_PIXELS - 8) / Math.max(this.allRows, this.pitch);
      const [width, height] = [this.pitch, this.allRows].map((length) => Math.max(24, length * scale));
      map.style.cssText = `width: ${width}px; height: ${height}px`;
      this.drawMap(map, this.allRows, this.pitch, Math.min(this.pitch, MAP_PIXELS), Math.min(this.allRows, MAP_PIXELS));
    }
    if (isOpen) this.drawValues();
  }

  drawMap(map, rows, columns, width, height) {
    const canvas = add(map, "canvas");
    paintMap(canvas, width, height, this, rows, columns);
    map.title = `All of ${this.name}. Click to see the values there.`;
    canvas.onclick = ({ offsetX, offsetY }) => {
      const row = Math.floor((offsetY / canvas.clientHeight) * rows);
      this.show(row * columns + Math.floor((offsetX / canvas.clientWidth) * columns));
    };
    if (!this.isOpen) return;
    const [wide, high] = rows > 1 ? [this.columns, this.rows] : [this.rows * this.pitch, 1];
    const shares = [(this.corner % columns) / columns, Math.floor(this.corner / columns) / rows, wide / columns, high / rows];
    const frame = add(map, "i");
    ["left", "top", "width", "height"].forEach((side, n) => (frame.style[side] = `${100 * Math.min(shares[n], 1)}%`));
  }

  drawFractals() {
    const each = FRACTAL_ROWS * this.pitch;
    const [count, chosen] = [Math.ceil(this.count / each), Math.floor(this.corner / each)];
    const first = chosen - (chosen % MOST_FRACTALS);
    const shown = Math.min(count - first, MOST_FRACTALS);
    const across = Math.min(shown, FEW_FRACTALS);
    const grid = add(this.body, "div", "fractals");
    grid.style.setProperty("--across", across);
    grid.style.setProperty("--side", count > FEW_FRACTALS ? "24px" : "40px");
    paintFractals(add(grid, "canvas"), this, first, shown, across);
    for (let number = first; number < first + shown; number++) {
      const frame = add(grid, "i");
      frame.classList.toggle("unwritten", this.writerOf(number * each) === UNWRITTEN);
      frame.classList.toggle("read", this.touches(this.reads, number * each, each));
      frame.classList.toggle("written", this.touches(this.writes, number * each, each));
      frame.classList.toggle("chosen", this.isOpen && number === chosen);
      frame.title = `Fractal ${number} of ${this.name}. Click to see its values.`;
      frame.onclick = () => this.show(number * each);
    }
    const notes = [
      shown < count && `These are fractals ${first} to ${first + shown - 1} of ${count}.`,
      this.isOpen && `Fractal ${chosen}, as it lies in memory:`,
    ];
    add(this.body, "div", "detail", notes.filter(Boolean).join(" "));
  }

  // An element as its array's owner would index it.
  subscript(index) {
    const parts = [];
    for (const length of (this.shape ?? []).slice(1).reverse()) {
      parts.unshift(index % length);
      index = Math.floor(index / length);
    }
    return [index, ...parts].join(",");
  }

  drawValues() {
    const grid = add(this.body, "div", "values");
    grid.style.gridTemplateColumns = `minmax(${LABEL_PIXELS - 4}px, max-content) repeat(${this.columns}, minmax(${this.letters}ch, 72px))`;
    for (let row = 0; row < this.rows; row++) {
      const first = this.corner + row * this.pitch;
      if (first >= this.count) break;
      add(grid, "span", "index", `[${this.subscript(first)}]`);
      for (let index = first; index < Math.min(first + this.columns, this.count); index++) this.drawCell(grid, index);
    }
  }

  drawCell(grid, index) {
    const [writer, cell] = [this.writerOf(index), add(grid, "span", "cell")];
    const name = `${this.name}[${this.subscript(index)}]`;
    cell.dataset.index = index;
    cell.classList.toggle("read", this.touches(this.reads, index));
    cell.classList.toggle("written", this.touches(this.writes, index));
    if (writer === UNWRITTEN) {
      const isUnseen = this.memory === "GM" && !this.isOutput;
      cell.classList.add(isUnseen ? "unseen" : "unwritten");
      cell.title = `${name} is ${isUnseen ? "not touched by these steps" : "unwritten"}.`;
      return;
    }
    const value = this.valueOf(index);
    cell.textContent = spell(value, this.letters);
    cell.classList.toggle("left-over", this.isLeftOver(index));
    cell.title = `${name} = ${this.dtype.includes("float") && this.type.size < 8 ? +value.toPrecision(8) : value}`;
    if (writer === NO_STEP) return;
    cell.title += `\nWritten at step ${writer}. Click to go there.`;
    cell.classList.add("link");
    cell.onclick = () => this.stepper.goTo(writer);
  }
}

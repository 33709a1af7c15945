// The memories, as they are after one step. Going back undoes each step's changes.
const PAGE_BYTES = 1024;
const [UNWRITTEN, NO_STEP] = [-2, -1]; // in place of the step that wrote a byte

const POWERS = Array.from({ length: 32 }, (_, exponent) => 2 ** (exponent - 15));
function half(bits) {
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  const sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? POWERS[exponent] * (1 + fraction) : POWERS[1] * fraction);
}

const scratch = new DataView(new ArrayBuffer(4));
function brainFloat(bits) {
  scratch.setUint32(0, bits << 16);
  return scratch.getFloat32(0);
}

const plainType = (size, getter) => ({ size, read: (view, at) => view[getter](at, true) });
const TYPES = {
  float16: { size: 2, read: (view, at) => half(view.getUint16(at, true)) },
  bfloat16: { size: 2, read: (view, at) => brainFloat(view.getUint16(at, true)) },
  float32: plainType(4, "getFloat32"),
  float64: plainType(8, "getFloat64"),
  int8: plainType(1, "getInt8"),
  int16: plainType(2, "getInt16"),
  int32: plainType(4, "getInt32"),
  int64: plainType(8, "getBigInt64"),
  uint8: plainType(1, "getUint8"),
  uint16: plainType(2, "getUint16"),
  uint32: plainType(4, "getUint32"),
  uint64: plainType(8, "getBigUint64"),
  bool: plainType(1, "getUint8"),
};

// A value in at most `letters` letters. A fraction gets four digits at most, which are easy to scan.
function spell(value, letters) {
  const number = Number(value);
  if (!Number.isFinite(number)) return String(value).replace("Infinity", "inf");
  if (Number.isInteger(number) && String(value).length <= letters) return String(value);
  const forms = [4, 3, 2, 1].flatMap((digits) => {
    const plain = String(+number.toPrecision(digits));
    const power = number.toExponential(digits - 1).replace("e+", "e");
    return digits > 2 ? [plain] : [plain, plain.replace(/^(-?)0\./, "$1."), power];
  });
  return forms.find((form) => form.length <= letters) ?? forms.at(-1);
}

// Whether a footprint, which is rows of bytes, has any of the `size` bytes at `address`.
function covers([offset, length, pitch, rows], address, size) {
  const row = pitch ? clamp(Math.floor((address + size - 1 - offset) / pitch), 0, rows - 1) : 0;
  const start = offset + row * pitch;
  return address < start + length && start < address + size;
}

// One array in GM, or all that is on chip. Only the pages that are used exist.
class Space {
  pages = new Map();

  page(number) {
    if (!this.pages.has(number)) {
      const buffer = new ArrayBuffer(3 * PAGE_BYTES); // its bytes, and then the writer of each
      const bytes = new Uint8Array(buffer, 0, PAGE_BYTES).fill(255);
      const writers = new Int16Array(buffer, PAGE_BYTES).fill(UNWRITTEN);
      this.pages.set(number, { buffer, bytes, writers, view: new DataView(buffer) });
    }
    return this.pages.get(number);
  }

  // If `saved` is given, it gets each page as it was before its first change.
  write([offset, length, pitch, rows], content, writer, saved) {
    for (let row = 0; row < rows; row++) {
      for (let done = 0; done < length; ) {
        const address = offset + row * pitch + done;
        const number = Math.floor(address / PAGE_BYTES);
        const page = this.page(number);
        const at = address - number * PAGE_BYTES;
        const end = Math.min(at + length - done, PAGE_BYTES);
        if (saved && !saved.has(page)) saved.set(page, page.buffer.slice(0));
        page.bytes.set(content.subarray(row * length + done, row * length + done + end - at), at);
        page.writers.fill(writer, at, end);
        done += end - at;
      }
    }
  }

  writer(address) {
    return this.pages.get(Math.floor(address / PAGE_BYTES))?.writers[address % PAGE_BYTES] ?? UNWRITTEN;
  }

  value(address, type) {
    return type.read(this.pages.get(Math.floor(address / PAGE_BYTES)).view, address % PAGE_BYTES);
  }
}

class Memories {
  now = -1;
  undos = [];
  spaces = new Map();

  constructor(data, content) {
    Object.assign(this, { data, content });
    for (const [space, footprint, place] of data.changes) {
      this.space(space).write(footprint, content.subarray(place), NO_STEP);
    }
  }

  space(number) {
    if (!this.spaces.has(number)) this.spaces.set(number, new Space());
    return this.spaces.get(number);
  }

  goTo(target) {
    while (this.now < target) {
      const { changes, writes } = this.data.steps[++this.now];
      const saved = new Map();
      for (const [number, footprint, place] of changes) {
        // A read of GM is a change too, since another core may have written there.
        const isWrite = writes.some(([card]) => this.data.cards[card].space === number);
        this.space(number).write(footprint, this.content.subarray(place), isWrite ? this.now : NO_STEP, saved);
      }
      this.undos.push(saved);
    }
    for (; this.now > target; this.now--) {
      for (const [page, before] of this.undos.pop()) new Uint8Array(page.buffer).set(new Uint8Array(before));
    }
  }
}

// What the steps up to `now` have made of each card and each flag.
function survey(data, now) {
  const cards = data.cards.map(({ dtype, memory }) => {
    return { dtype, state: memory === "GM" ? "held" : "unclaimed", freed: -Infinity, used: -1, focus: null };
  });
  const flags = structuredClone(data.flags);
  const setStates = (states, number) => {
    for (const [card, state] of states) {
      cards[card].state = state;
      if (state === "free") cards[card].freed = number;
    }
  };
  setStates(data.states, 0);
  for (const [number, step] of data.steps.slice(0, now + 1).entries()) {
    setStates(step.states, number);
    for (const [card, dtype, [offset]] of [...step.writes, ...step.reads]) {
      if (cards[card].used < number) Object.assign(cards[card], { dtype, used: number, focus: offset });
    }
    if (step.flag) (flags[step.flag] ??= [0, 0])[step.role === "SET" ? 0 : 1]++;
  }
  return { cards, flags };
}

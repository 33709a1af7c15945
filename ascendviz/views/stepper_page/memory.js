// The memories, as they are after one step. Going back undoes each step's changes.
const PAGE_BYTES = 1024;
const [UNWRITTEN, AT_FIRST] = [-2, -1]; // in place of the step that wrote a byte

function half(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 2 ** (exponent - 15) * (1 + fraction) : 2 ** -14 * fraction);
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
      const bytes = new Uint8Array(PAGE_BYTES + 8).fill(255); // room for an element at the very end
      const writers = new Int16Array(PAGE_BYTES).fill(UNWRITTEN);
      this.pages.set(number, { bytes, writers, view: new DataView(bytes.buffer) });
    }
    return this.pages.get(number);
  }

  // Returns what is needed to undo it. With no `writer`, bytes keep the one that they had.
  write([offset, length, pitch, rows], content, writer) {
    const undo = [];
    for (let row = 0; row < rows; row++) {
      for (let done = 0; done < length; ) {
        const address = offset + row * pitch + done;
        const number = Math.floor(address / PAGE_BYTES);
        const [page, at] = [this.page(number), address - number * PAGE_BYTES];
        const end = Math.min(at + length - done, PAGE_BYTES);
        undo.push([page, at, page.bytes.slice(at, end), page.writers.slice(at, end)]);
        page.bytes.set(content.subarray(row * length + done, row * length + done + end - at), at);
        for (let byte = at; byte < end; byte++) page.writers[byte] = writer ?? Math.max(page.writers[byte], AT_FIRST);
        done += end - at;
      }
    }
    return undo;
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
      this.space(space).write(footprint, content.subarray(place), AT_FIRST);
    }
  }

  space(number) {
    if (!this.spaces.has(number)) this.spaces.set(number, new Space());
    return this.spaces.get(number);
  }

  goTo(target) {
    while (this.now < target) {
      const { changes, writes } = this.data.steps[++this.now];
      const apply = ([space, footprint, place]) => {
        // A read of GM is a change too, since another core may have written there.
        const isWrite = writes.some(([card]) => this.data.cards[card].space === space);
        return this.space(space).write(footprint, this.content.subarray(place), isWrite ? this.now : undefined);
      };
      this.undos.push(changes.flatMap(apply));
    }
    for (; this.now > target; this.now--) {
      for (const [page, at, bytes, writers] of this.undos.pop().reverse()) {
        page.bytes.set(bytes, at);
        page.writers.set(writers, at);
      }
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

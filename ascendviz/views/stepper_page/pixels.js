// The maps of a card: a strip, a matrix or a row of fractals. Their colours suit any theme.
const [READ, WRITTEN] = ["#1f87e5", "#f08c00"];
const RAMP = [[250, 226, 110], [120, 200, 120], [40, 160, 160], [80, 100, 180], [130, 50, 150]];
const SHADES = Array.from({ length: 256 }, (_, shade) => {
  const place = (shade / 255) * (RAMP.length - 1);
  const [low, high] = [RAMP[Math.floor(place)], RAMP[Math.ceil(place)]];
  return [...low.map((channel, n) => channel + (high[n] - channel) * (place % 1)), 255];
});
const [NOT_A_NUMBER, ZERO, ANY_VALUE] = [[229, 56, 59, 255], [128, 128, 128, 36], [128, 128, 128, 130]];
const FRACTAL_ROWS = 16;

function colourOf(value, largest) {
  if (!Number.isFinite(value)) return NOT_A_NUMBER;
  return value === 0 ? ZERO : SHADES[Math.round(255 * Math.min(Math.abs(value) / (largest || 1), 1))];
}

// One pixel for each sample. `elementAt(x, y)` gives its element, or -1 for none.
function paint(canvas, width, height, card, elementAt) {
  Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d", { willReadFrequently: true }); // too small to gain from a GPU
  const image = pen.createImageData(width, height);
  const pixels = image.data;
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const index = elementAt(x, y);
      const writer = index < 0 ? UNWRITTEN : card.writerOf(index);
      if (writer === UNWRITTEN) continue;
      const colour = card.hasColours ? colourOf(Number(card.valueOf(index)), card.largest) : ANY_VALUE;
      const at = 4 * (y * width + x);
      for (let channel = 0; channel < 4; channel++) pixels[at + channel] = colour[channel];
      if (writer < card.freed) pixels[at + 3] /= 3;
    }
  }
  pen.putImageData(image, 0, 0);
  return pen;
}

// `count` fractals from `first` on, `across` to a row, each with a margin for its frame.
function paintFractals(canvas, card, first, count, across) {
  const [left, top] = [card.pitch / 8, FRACTAL_ROWS / 8];
  const [wide, high] = [card.pitch + 2 * left, FRACTAL_ROWS + 2 * top];
  paint(canvas, across * wide, Math.ceil(count / across) * high, card, (x, y) => {
    const number = Math.floor(y / high) * across + Math.floor(x / wide);
    const column = (x % wide) - Math.floor(left);
    const row = (y % high) - top;
    const index = ((first + number) * FRACTAL_ROWS + row) * card.pitch + Math.floor(column);
    const isInside = column >= 0 && column < card.pitch && row >= 0 && row < FRACTAL_ROWS;
    return isInside && number < count && index < card.count ? index : -1;
  });
}

// A card as `rows` by `columns` elements, squeezed into a canvas, with what the step touches.
function paintMap(canvas, width, height, card, rows, columns) {
  const elementAt = (x, y) => Math.floor((y * rows) / height) * columns + Math.floor((x * columns) / width);
  const pen = paint(canvas, width, height, card, elementAt);
  const [across, down] = [width / columns, height / rows];
  for (const [footprints, colour] of [[card.reads, READ], [card.writes, WRITTEN]]) {
    const shape = new Path2D();
    const box = (x, y, wide, high) => shape.rect(x * across, y * down, Math.max(wide * across, 1), Math.max(high * down, 1));
    for (const [offset, length, pitch, count] of footprints) {
      for (let row = 0; row < count; row++) {
        const first = Math.max(0, card.indexAt(offset + row * pitch));
        const end = card.indexAt(offset + row * pitch + length - 1) + 1;
        const [top, bottom] = [Math.floor(first / columns), Math.floor((end - 1) / columns)];
        box(first % columns, top, Math.min(end - first, columns - (first % columns)), 1);
        if (bottom > top) box(0, bottom, end - bottom * columns, 1);
        if (bottom > top + 1) box(0, top + 1, columns, bottom - top - 1);
      }
    }
    // A matrix that is touched all over keeps its own colours. Its card's frame says the rest.
    const isAll = footprints.some(([, length, , count]) => length * count >= card.size);
    Object.assign(pen, { fillStyle: colour, globalAlpha: card.hasColours ? (isAll ? 0 : 0.55) : 1 });
    pen.fill(shape);
  }
}

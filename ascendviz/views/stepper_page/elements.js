// Small helpers. A kernel's names and source reach the page only as text, never as markup.
function add(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  if (className) element.className = className;
  element.textContent = text;
  return element;
}

function addButton(parent, text, title, action) {
  const button = add(parent, "button", "", text);
  Object.assign(button, { type: "button", title, ariaLabel: title, onclick: action });
  return button;
}

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const counted = (number) => number.toLocaleString("en");

// Scrolls only `pane`. The browser's own scrollIntoView would move the whole page too.
function reveal(pane, first, last = first, margin = 0) {
  const frame = pane.getBoundingClientRect();
  const below = last.getBoundingClientRect().bottom + margin - frame.bottom;
  const above = first.getBoundingClientRect().top - margin - frame.top;
  pane.scrollTop += Math.min(above, Math.max(below, 0));
}

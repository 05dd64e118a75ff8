// Small changes to a live document. They may move things, since all is measured after the last.

const styleOf = (element, pseudo) => getComputedStyle(element, pseudo);
const boxOf = (element) => edges(element.getBoundingClientRect());
const everything = (selector = "*") => [...document.body.querySelectorAll(selector)];
const isText = (node) => [Node.TEXT_NODE, Node.CDATA_SECTION_NODE].includes(node.nodeType);
const DRAWN = "svg, img, canvas, video, audio, iframe, object, embed";
const SILENT = "script, style, template, [data-unseen]";
const LAYERS = ["fixed", "absolute"];

// What the page that shows an element is refused for.
const faults = new Map();
const fault = (element, reason, detail) => faults.set(element, [reason, detail]);

const make = (name, text = "", css = "") => {
  const element = document.createElement(name);
  element.textContent = text;
  element.style.cssText = css;
  return element;
};

const adopt = (css) => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  document.adoptedStyleSheets.push(sheet);
};

const textNodes = (root, barred) => {
  const found = [];
  const walk = (parent) => {
    for (const node of parent.childNodes) {
      if (isText(node)) found.push(node);
      else if (node.matches?.(barred) === false) walk(node);
    }
  };
  walk(root);
  return found;
};

const rectsOf = (node) => {
  const range = new Range();
  range.selectNodeContents(node);
  return [...range.getClientRects()].filter((rect) => rect.width && rect.height).map(edges);
};

const hull = (boxes) =>
  boxes.reduce((a, b) => a.map((side, i) => (i < 2 ? Math.min : Math.max)(side, b[i])));

const LOOKS = `display color background font-family font-size font-weight font-style line-height
  text-decoration text-align letter-spacing white-space vertical-align padding margin border-top
  border-right border-bottom border-left border-radius visibility`.split(/\s+/);
const BOXES = `position inset float width height min-width box-sizing flex align-items order
  justify-content align-self grid-area transform opacity z-index`.split(/\s+/);
const declarations = (style, names) =>
  names.map((name) => `${name}:${style.getPropertyValue(name)};`).join("");

// Puts each run of siblings in a new element. They keep their looks, which a selector such as
// `li > a` would no longer give them. All is read before anything is written, to lay out once.
const wrapAll = (runs, name) => {
  const moved = runs.flat().filter((node) => node.style && !node.localName.startsWith("page-"));
  const looks = moved.map((element) => declarations(styleOf(element), LOOKS));
  moved.forEach((element, index) => (element.style.cssText += `;${looks[index]}`));
  return runs.map((run) => {
    const wrapper = make(name);
    run[0].before(wrapper);
    for (const node of run) wrapper.append(node);
    return wrapper;
  });
};

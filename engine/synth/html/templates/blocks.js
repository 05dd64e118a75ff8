// Divides the document into blocks by how it is laid out, and names their kinds by its tags.

const OPENERS = "page-marker, [data-opens]";
const PHRASES = "span, a, b, i, em, strong, code, small, sup, sub, svg, img, page-said, page-text";
const SECTIONS = "article, section, main, aside, blockquote, figure, li";
const seenChildren = (element) => [...element.children].filter((child) => !child.matches(SILENT));

const isFigure = (element) => {
  if (!element.matches(DRAWN)) return false;
  const [left, top, right, bottom] = boxOf(element);
  const em = parseFloat(styleOf(element).fontSize);
  return bottom - top > 2.5 * em || right - left > 8 * em; // smaller ones are icons in the text
};

const inlines = new Map();
const isInline = (element) => {
  if (!inlines.has(element)) inlines.set(element, liesInLine(element));
  return inlines.get(element);
};
const liesInLine = (element) => {
  if (element.matches(`${SILENT}, ${OPENERS}, br`)) return true;
  if (element.matches("page-maths")) return !element.hasAttribute("data-display");
  const { display } = styleOf(element);
  const flows = /^(inline|ruby|contents|math)/.test(display) || isInRow(element);
  if (element.matches(DRAWN)) return !isFigure(element);
  const grid = element.matches("table");
  return flows && !grid && (faults.has(element) || seenChildren(element).every(isInline));
};

// A heading, paragraph or item is one line of text still when flex spaces its words.
const isInRow = (element) => {
  const row = element.parentElement;
  if (!element.matches(PHRASES)) return false;
  const { display, flexDirection } = styleOf(row);
  if (!display.endsWith("flex") || flexDirection !== "row") return false;
  const worded = row.matches("h1, h2, h3, h4, h5, h6, p, li") || display === "inline-flex";
  return worded && seenChildren(row).every((child) => !isMoved(child));
};

const isMoved = (element) => {
  const style = styleOf(element);
  const reversed = /flex/.test(style.display) && /reverse/.test(style.flexFlow);
  return reversed || style.order !== "0" || LAYERS.includes(style.position) || style.float === "right";
};

// A table that lays out a page is no table in the target.
const isGrid = (element) =>
  element.matches('table:not([role="presentation"], [role="none"])') &&
  [...element.rows].reduce((count, row) => count + row.cells.length, 0) > 1 &&
  [...element.rows].every((row) => styleOf(row).display === "table-row") &&
  !element.querySelector("table, h1, h2, pre") &&
  ![...element.querySelectorAll(DRAWN)].some(isFigure);

const says = (node) =>
  isText(node)
    ? Boolean(node.data.trim())
    : node.matches?.(`${SILENT}, ${DRAWN}`) === false && [...node.childNodes].some(says);

// Puts a table's parts in their printed order, and its caption outside it.
const tidyTable = (table) => {
  if (table.tHead) table.prepend(table.tHead);
  if (table.tFoot) table.append(table.tFoot);
  const { caption } = table;
  if (!caption || caption.matches(SILENT)) return;
  const [style, [left, , right]] = [styleOf(caption), boxOf(table)];
  const { marginLeft, marginTop } = styleOf(table);
  const below = style.captionSide === "bottom";
  const place = `display:block;box-sizing:border-box;width:${right - left}px;margin-left:${marginLeft}`;
  caption.style.cssText = `${declarations(style, LOOKS)}${place};margin-top:${below ? 0 : marginTop}`;
  table.style.setProperty(below ? "margin-bottom" : "margin-top", "0");
  if (below) table.after(caption);
  else table.before(caption);
};

// Returns the elements that are blocks whole, and the runs of text that lie between others.
const divide = (element, leaves, runs) => {
  const leaf = (kind) => void leaves.set(element, kind);
  if (element.matches(DRAWN)) return isFigure(element) && leaf("figure");
  if (element.matches("page-maths")) return leaf("formula");
  if (isGrid(element)) return says(element) && leaf("table");
  const boxed = !/^(inline|contents)$/.test(styleOf(element).display) && element !== document.body;
  if (boxed && element.matches("pre, code")) return says(element) && leaf("code");
  const plain = faults.has(element) || seenChildren(element).every(isInline);
  if (boxed && plain) return says(element) && leaf("text");
  let run = [];
  const close = () => {
    if (run.some(says)) runs.push(run);
    run = [];
  };
  for (const node of element.childNodes) {
    if (node.nodeType !== Node.ELEMENT_NODE || isInline(node)) run.push(node);
    else {
      close();
      divide(node, leaves, runs);
    }
  }
  close();
};

const spell = (node, code) => {
  if (isText(node)) {
    const script = !code && node.parentElement.closest("sup, sub");
    if (!script || !node.data.trim()) return node.data;
    const piece = `$${script.localName === "sup" ? "^" : "_"}{${node.data.trim()}}$`;
    return node.data.replace(node.data.trim(), () => piece);
  }
  if (node.matches?.(`${SILENT}, ${DRAWN}`) !== false) return "";
  if (node.localName === "br") return "\n";
  if (node.dataset?.maths) return `$${node.dataset.latex}$`;
  const text = [...node.childNodes].map((child) => spell(child, code)).join("");
  const style = styleOf(node);
  if (code) return /^(inline|contents)/.test(style.display) ? text : text.replace(/\n?$/, "\n");
  // Space may be printed by a margin where the source has none.
  const apart = (side) =>
    !/^(inline|contents)/.test(style.display) ||
    parseFloat(style[`margin${side}`]) >= 0.2 * parseFloat(style.fontSize);
  return (apart("Left") ? " " : "") + text + (apart("Right") || node.matches("page-field") ? " " : "");
};
const line = (element) => spell(element, false).trim().replace(/\s+/g, " ");

const cellsOf = (table) => {
  const freeFrom = [];
  return [...table.rows].flatMap((tr, row) => {
    let column = 0;
    return [...tr.cells].map((cell) => {
      const left = tr.parentElement.rows.length - tr.sectionRowIndex;
      const rows = Math.min(cell.rowSpan || left, left);
      if (rows !== cell.rowSpan) cell.rowSpan = rows;
      while (freeFrom[column] > row) column++;
      const placed = [row, column, line(cell), rows, cell.colSpan];
      for (let n = 0; n < cell.colSpan; n++) freeFrom[column++] = row + rows;
      return placed;
    });
  });
};

const kindOfText = (element, text, opened) => {
  const inside = (selector) => element.closest(selector);
  if (inside("h1, h2, h3, h4, h5, h6, [role=heading], .MsoTitle")) return "title";
  if (inside("figcaption, caption, .MsoCaption")) return "caption";
  if (inside("[role=doc-footnote], [role=doc-endnotes], .footnote, .footnotes")) return "footnote";
  const furniture = inside("header, footer, [role=banner], [role=contentinfo]");
  if (furniture && !furniture.closest(SECTIONS)) {
    if (/^\d{1,4}$/.test(text)) return "page_number";
    return furniture.matches("header, [role=banner]") ? "header" : "footer";
  }
  const item = inside("li, [role=listitem]");
  if (!item || opened.has(item)) return "text";
  opened.add(item); // an item's later paragraphs have no bullet
  return "list";
};

const describe = (element, kind, opened) => {
  const said = { kind, text: "", cells: [], language: "" };
  if (kind === "table") said.cells = cellsOf(element);
  else if (kind === "formula") said.text = element.firstChild.dataset.latex;
  else if (kind === "code") {
    said.text = spell(element, true).replace(/^\n+/, "").trimEnd();
    const classes = `${element.className} ${element.querySelector("code")?.className}`;
    said.language = /\blang(?:uage)?-([\w+#-]+)/.exec(classes)?.[1] ?? "";
  } else if (kind === "text") {
    said.text = line(element);
    said.kind = kindOfText(element, said.text, opened);
  }
  return said;
};

// For each block's element, what it says.
const blocks = new Map();
const markBlocks = () => {
  everything("table").filter((table) => !table.closest(SILENT) && isGrid(table)).forEach(tidyTable);
  const [leaves, runs, opened] = [new Map(), [], new Set()];
  divide(document.body, leaves, runs);
  for (const wrapper of wrapAll(runs, "page-run")) leaves.set(wrapper, "text");
  const elements = everything().filter((element) => leaves.has(element));
  for (const element of elements) blocks.set(element, describe(element, leaves.get(element), opened));
  elements.forEach((element, index) => {
    element.dataset.block = blocks.get(element).id = `block-${index + 1}`;
  });
};

// Reports what each block under a root shows, and where, in CSS pixels from the root's corner.
// It changes nothing, and throws [reason, detail] if some text is not plainly on show.
// outlines.py reads the report, and targets.py the marks between runs of text.

const [MATHS, CELL, ROW] = ["\x01", "\x02", "\x03"];
const SLACK = 2; // by which text may leave its box
const BULLETS = /^[\s•·▪●◦■□○◆◇‣➢►▶▸▹✓✔★–—*-]*$/u;
const PICTURES = ["svg", "img", "canvas", "video", "iframe", "object", "embed"];
const RECASE = {
  uppercase: (text) => text.toUpperCase(),
  lowercase: (text) => text.toLowerCase(),
  none: (text) => text,
};
const SIDES = ["Left", "Top", "Right", "Bottom"];

const edges = (rect) => [rect.left, rect.top, rect.right, rect.bottom];
const meet = (a, b) => [0, 1, 2, 3].map((i) => (i < 2 ? Math.max : Math.min)(a[i], b[i]));
const crosses = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
const within = (a, b, slack) =>
  a[0] >= b[0] - slack && a[1] >= b[1] - slack && a[2] <= b[2] + slack && a[3] <= b[3] + slack;
const centre = (box) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];

// Grey level and alpha. A canvas reads every colour space that CSS has.
const shades = new Map();
const shade = (colour) => shades.get(colour) ?? shades.set(colour, readShade(colour)).get(colour);
const readShade = (colour) => {
  const plain = /^rgba?\((.*)\)$/.exec(colour);
  let [r, g, b, alpha = 1] = plain ? plain[1].split(",").map(Number) : [];
  if (!plain) {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    [r, g, b, alpha] = pen.getImageData(0, 0, 1, 1).data;
    alpha /= 255;
  }
  return [0.299 * r + 0.587 * g + 0.114 * b, alpha];
};
const fill = (style) => (style.backgroundImage === "none" ? shade(style.backgroundColor)[1] : 1);

// The strips that an element's borders paint on one of its boxes.
const borders = (style, box) =>
  SIDES.flatMap((side, i) => {
    const width = parseFloat(style[`border${side}Width`]);
    if (!width || style[`border${side}Style`] === "none") return [];
    return [box.with((i + 2) % 4, box[i] + (i < 2 ? width : -width))];
  });

// A text's rectangle is as tall as its font, which may be far more than its line or its ink.
const band = (rect, { size, leading, upright }) => {
  const [long, thick] = upright ? [rect.width, rect.height] : [rect.height, rect.width];
  const initial = thick > 2 * size && long < 1.2 * thick;
  const spare = Math.min(thick, 1.5 * size) - Math.min(leading, size);
  const beyondLine = Math.min(thick, 2.5 * size) - leading;
  const inset = initial ? 0.22 * thick : Math.max(0, spare, beyondLine) / 2;
  const [x, y] = upright ? [0, inset] : [inset, 0];
  return [rect.left + x, rect.top + y, rect.right - x, rect.bottom - y];
};

// A long document gives the box of one of its pages, and says which elements are not on it.
// Asking for a pseudo-element's style is slow, so a caller that knows the rules says where to ask.
const survey = (
  root,
  kinds,
  page = edges(root.getBoundingClientRect()),
  skips = () => false,
  mayHavePseudo = () => true,
) => {
  const range = new Range();
  const [blocks, lines, covers, glyphs] = [[], [], [], {}];
  const refuse = (reason, at, what) => {
    throw [reason, `${at.block?.id ?? "the page"} ${what}`];
  };

  // The part of the block, one for each column, that holds a box.
  const partAt = ({ parts }, box) => {
    const [x, y] = centre(box);
    const far = ({ box: b }) => Math.max(b[0] - x, x - b[2], b[1] - y, y - b[3], 0);
    return parts.reduce((best, part) => (far(part) < far(best) ? part : best));
  };

  const addLine = (box, at, element) => {
    const [, y] = centre(box);
    const spine = at.upright ? [box[0], y, box[2], y] : [...centre(box), ...centre(box)];
    if (!within(box, page, 0)) refuse("overflow", at, "leaves the page");
    if (!within(box, at.clip, 0.5)) refuse("clipped", at, "is cut by a container");
    if (!at.frames.some((frame) => within(spine, frame, SLACK))) {
      refuse("overflow", at, "leaves its box");
    }
    const part = partAt(at.block, box);
    part.lines.push({ box, size: at.size, level: at.level, alpha: at.alpha });
    lines.push({ box, at, element });
    return part;
  };

  const useFont = (style, text) => {
    const family = style.fontFamily;
    glyphs[family] = (glyphs[family] ?? "") + text;
  };

  const readText = (node, at, style) => {
    const { data } = node;
    const spelled = (text) => (style.whiteSpaceCollapse === "collapse" ? text.trim() : text);
    if (!data.trim()) return at.block?.parts[0].runs.push(at.code ? spelled(data) : "");
    if (!at.block) refuse("stray_text", at, `has text in no block: ${data.trim().slice(0, 40)}`);
    if (RECASE[style.textTransform]?.(data) !== data) {
      refuse("generated_text", at, "has text-transform");
    }
    const rectsOf = (start, end) => {
      range.setStart(node, start);
      range.setEnd(node, end);
      return [...range.getClientRects()].filter((rect) => rect.width && rect.height);
    };
    // Spaces that are kept have rectangles, but no ink.
    const inked = [...data.matchAll(at.code ? /\S(.*\S)?/g : /\S(.*\S)?/gs)];
    const rects = inked.flatMap(({ index, 0: text }) => rectsOf(index, index + text.length));
    if (!rects.length || style.visibility !== "visible") refuse("invisible", at, "has hidden text");
    if (at.leading < 0.9 * at.size && rects.length > 1) refuse("overlap", at, "has crushed lines");
    useFont(style, data);
    const parts = [...new Set(rects.map((r) => addLine(band(r, at), at, node.parentElement)))];
    let start = 0;
    for (const [index, part] of parts.entries()) {
      // Bisects for the character at which the browser went on to the next column.
      let [low, high] = [index + 1 < parts.length ? start : data.length, data.length];
      while (low < high) {
        const end = Math.ceil((low + high) / 2);
        const last = rectsOf(0, end).at(-1);
        if (last && parts.indexOf(partAt(at.block, edges(last))) > index) high = end - 1;
        else low = end;
      }
      const run = spelled(data.slice(start, low));
      part.runs.push(at.script ? `${MATHS}${at.script}{${run}}${MATHS}` : run);
      start = low;
    }
  };

  const readMaths = (element, at) => {
    if (!at.block) refuse("stray_text", at, "has maths in no block");
    const latex = element.dataset.latex;
    // KaTeX leaves other characters to whatever font the host has.
    if (/[^\0-\x7f]/.test(latex)) refuse("missing_glyph", at, `has maths beyond ASCII: ${latex}`);
    if (runsIntoNumber(element)) refuse("overlap", at, "runs into its number");
    const pieces = [...(element.querySelector(".katex-html")?.children ?? [])].filter(
      (piece) => /[^\s\u200b]/.test(piece.textContent) || piece.querySelector("svg"),
    );
    const boxes = pieces.map((piece) => edges(piece.getBoundingClientRect()));
    const parts = new Set(boxes.map((box, i) => addLine(box, at, pieces[i])));
    if (!parts.size) refuse("invisible", at, "has maths that draws nothing");
    if (parts.size > 1) refuse("overflow", at, "has maths in two columns");
    [...parts][0].runs.push(MATHS + latex + MATHS);
  };

  const readPicture = (element, at, boxes) => {
    if (element.localName === "img" && element.complete && !element.naturalWidth) {
      refuse("missing_image", at, "has an image that did not load");
    }
    for (const text of element.querySelectorAll("text")) {
      if (!at.block) refuse("stray_text", at, "has a drawing with text in no block");
      useFont(getComputedStyle(text), text.textContent);
    }
    for (const box of at.block ? boxes : []) {
      if (!within(box, page, SLACK)) refuse("overflow", at, "leaves the page");
      if (!within(box, at.clip, SLACK)) refuse("clipped", at, "is cut by a container");
      partAt(at.block, box).solids.push(box);
    }
  };

  const readGenerated = (element, at, style, boxes) => {
    const mark = (reach) => {
      if (!at.block || !boxes.length) return;
      const [left, top, right, bottom] = boxes[0];
      const line = Math.min(bottom, top + at.leading);
      const side = style.direction === "rtl" ? [left, right + reach] : [left - reach, right];
      at.block.parts[0].marks.push([side[0], top, side[1], reach ? line : bottom]);
    };
    if (style.display === "list-item" && style.listStyleType !== "none") {
      const type = style.listStyleType.replaceAll('"', "");
      if (!["disc", "circle", "square"].includes(type) && !BULLETS.test(type)) {
        refuse("generated_text", at, "has a list number that is not in its text");
      }
      mark(style.listStylePosition === "outside" ? 1.4 * at.size : 0);
    }
    for (const name of mayHavePseudo(element) ? ["::before", "::after"] : []) {
      const pseudo = getComputedStyle(element, name);
      const { content } = pseudo;
      if (content === "none" || content === "normal") continue;
      const text = content.replace(/^url\(.*\)$/s, "").replaceAll('"', "");
      if (!BULLETS.test(text)) refuse("generated_text", at, `has ${content} from CSS`);
      useFont(pseudo, text);
      const loose = pseudo.position === "absolute";
      const out = loose && -parseFloat(style.direction === "rtl" ? pseudo.right : pseudo.left);
      mark(out > 0 ? out : 0);
      if (loose && fill(pseudo) > 0.5) {
        const anchor = style.position === "static" ? (element.offsetParent ?? root) : element;
        const { left, top } = anchor.getBoundingClientRect();
        const [x, y] = [left + parseFloat(pseudo.left), top + parseFloat(pseudo.top)];
        const box = [x, y, x + parseFloat(pseudo.width), y + parseFloat(pseudo.height)];
        covers.push({ element, box, pseudo: true });
      }
    }
  };

  const visit = (element, above) => {
    const style = getComputedStyle(element);
    const { localName: name, dataset } = element;
    if (["style", "script", "template", "br"].includes(name) || skips(element)) return;
    if (style.display === "none" && !above.block) return;
    const size = parseFloat(style.fontSize);
    const [level, inkAlpha] = shade(style.webkitTextFillColor);
    const opacity = above.opacity * style.opacity;
    const at = { ...above, size, level, opacity, alpha: opacity * inkAlpha };
    at.leading = parseFloat(style.lineHeight) || 1.2 * size;
    at.upright &&= style.writingMode === "horizontal-tb" && !(dataset.rotation % 180);
    at.script ||= { sup: "^", sub: "_" }[name]; // which targets spell as maths
    if (at.script) at.leading = size;
    at.over ||= "over" in dataset;
    const boxes = [...element.getClientRects()].map(edges);
    if ("block" in dataset) {
      if (above.block) refuse("nested_block", at, `holds ${dataset.block}`);
      const columns = style.display === "inline" ? [edges(element.getBoundingClientRect())] : boxes;
      const parts = columns.map((box) => ({ box, runs: [], lines: [], solids: [], marks: [] }));
      at.block = { id: dataset.block, over: at.over, parts };
      at.code = kinds[dataset.block] === "code";
      if (!parts.length) refuse("invisible", at, "has no box");
      blocks.push(at.block);
    }
    const picture = PICTURES.includes(name);
    const filled = style.visibility === "visible" ? fill(style) * opacity : 0;
    const ruled = style.borderStyle !== "none" && style.borderWidth !== "0px";
    const cell = name === "td" || name === "th";

    if (picture) readPicture(element, at, boxes);
    else if (at.block && (filled || ruled)) {
      for (const box of boxes) {
        partAt(at.block, box).solids.push(...(filled ? [box] : borders(style, box)));
      }
    }
    if (element !== root && !cell && name !== "tr") {
      const opaque = (picture && !at.over) || (filled > 0.5 && style.mixBlendMode === "normal");
      const painted = opaque ? boxes : ruled && !at.over ? borders(style, boxes[0] ?? page) : [];
      covers.push(...painted.map((box) => ({ element, box })));
    }
    if (picture) return;

    if (style.overflow !== "visible" && boxes.length) {
      at.clip = meet(at.clip, edges(element.getBoundingClientRect()));
    }
    at.shaped ||= style.clipPath !== "none";
    if (style.filter.includes("blur") && element.textContent.trim()) {
      refuse("invisible", at, "has blurred text");
    }
    if (style.position === "absolute") at.frames = [page];
    if ((cell || filled || ruled || "block" in dataset) && style.display !== "inline") {
      at.frames = boxes.flatMap((box) => at.frames.map((frame) => meet(box, frame)));
    }
    if ("maths" in dataset) return readMaths(element, at);
    readGenerated(element, at, style, boxes);
    if (kinds[at.block?.id] === "table") {
      const { runs } = at.block.parts[0];
      if (name === "tr") runs.push(ROW);
      if (cell) {
        // A row span stops at the end of its section.
        const row = element.parentElement;
        const rows = Math.min(element.rowSpan, row.parentElement.rows.length - row.sectionRowIndex);
        runs.push(`${CELL}${rows}x${element.colSpan}${CELL}`);
      }
    }
    for (let node = element.firstChild; node; node = node.nextSibling) {
      if (node.nodeType === Node.TEXT_NODE) readText(node, at, style);
      else if (node.nodeType === Node.ELEMENT_NODE) visit(node, at);
    }
  };
  visit(root, { opacity: 1, clip: page, frames: [page], upright: true, over: false });

  // Geometry finds what might hide a line, and a hit test, which is slow, says which is on top.
  const stackAt = (x, y) => root.getRootNode().elementsFromPoint(x, y);
  const along = ([left, top, right, bottom]) =>
    [left + 1, (left + right) / 2, right - 1].map((x) => [x, (top + bottom) / 2]);
  for (const cover of covers) {
    const behind = new Set();
    const drawn = cover.element.localName === "svg";
    for (const { box, at, element } of lines) {
      const core = [box[0] + 1, box[1] + 0.2 * at.size, box[2] - 1, box[3] - 0.2 * at.size];
      if (behind.has(element) || !crosses(core, cover.box)) continue;
      // An element's own paint lies under its text, but its pseudo-elements need not.
      if (cover.pseudo ? cover.element === element : cover.element.contains(element)) continue;
      const shared = meet(core, cover.box);
      for (const point of drawn ? along(shared) : [centre(shared)]) {
        const stack = stackAt(...point);
        const text = stack.findIndex((hit) => element.contains(hit));
        const hides = (hit) =>
          drawn ? hit.ownerSVGElement === cover.element : hit === cover.element;
        if (stack.slice(0, Math.max(text, 0)).some(hides)) {
          refuse("covered", at, `lies under a <${cover.element.localName}>`);
        }
        if (text >= 0 && stack.includes(cover.element) && !drawn) behind.add(element);
      }
    }
  }
  for (const { box, at, element } of lines.filter((line) => line.at.shaped)) {
    const shown = (point) => stackAt(...point).some((hit) => element.contains(hit));
    if (!along(box).every(shown)) refuse("clipped", at, "is cut by a clip path");
  }

  const local = (box) => box.map((value, i) => Math.round(64 * (value - page[i % 2])) / 64);
  const report = ({ runs, lines, solids, marks }) => ({
    runs: runs.filter(Boolean),
    lines: lines.map(({ box, size, level, alpha }) => [local(box), size, Math.round(level), alpha]),
    solids: solids.map(local),
    marks: marks.map(local),
  });
  const fonts = Object.keys(glyphs);
  const named = (font) => fonts.some((list) => list.includes(font.family.replaceAll('"', "")));
  const unloaded = [...document.fonts].find((f) => f.status === "error" && named(f));
  if (unloaded) throw ["font_not_loaded", unloaded.family];
  return {
    blocks: blocks.map((block) => ({ ...block, parts: block.parts.map(report) })),
    glyphs: Object.fromEntries(fonts.map((list) => [list, [...new Set(glyphs[list])].join("")])),
  };
};

// Runs one of the steps above. Only a page's own faults are caught.
const attempt = (step) => {
  try {
    return step();
  } catch (error) {
    if (!Array.isArray(error)) throw error;
    return { rejected: error };
  }
};

// Slides the document past the viewport. A page shows whole blocks, and the others are hidden.

const MARGIN = 48;
let [waiting, shown, breaks, offset, started] = [[], [], [], 0, false];

const extentOf = (element) => {
  const box = blocks.has(element) ? hull([boxOf(element), inkOf(element)]) : boxOf(element);
  return [box[1] + offset, box[3] + offset];
};
const extents = new Map();

const findBlocks = (mostPages, height) => {
  markUnseen();
  recase();
  markScripts();
  markBlocks();
  isolateSpaces();
  waiting = readingOrder(document.body)?.members ?? [];
  if (!waiting.length) throw ["empty", "it prints nothing, and its scripts do not run"];
  const pages = new Set(waiting.map((block) => Math.floor(boxOf(block)[1] / height))).size;
  if (pages > mostPages) throw ["too_many_pages", `a document may have ${mostPages} pages; split it`];
  const forced = /^(page|always|left|right|recto|verso)$/;
  breaks = everything().flatMap((element) => {
    const { breakBefore, breakAfter, display } = styleOf(element);
    const sides = [breakBefore, breakAfter].map((value) => display !== "none" && forced.test(value));
    return [0, 1].filter((side) => sides[side]).map((side) => [element, side]);
  });
  for (const block of waiting) extents.set(block, extentOf(block));
  breaks = breaks.map(([element, side]) => extentOf(element)[side]).sort((a, b) => a - b);
};

// Chooses the blocks of the next page, and returns its height; 0 after the last.
const nextPage = (height, mostHeight) => {
  if (!waiting.length) return 0;
  const [top, bottom] = [0, 1].map((side) => (block) => extents.get(block)[side]);
  const byTop = waiting.toSorted((a, b) => top(a) - top(b));
  const first = top(byTop[0]);
  const end = breaks.find((y) => y > first + 1) ?? Infinity;
  const begun = breaks.findLast((y) => y <= first + 1 && first - y < height / 2) ?? first;
  const start = !started && first < height / 2 ? 0 : Math.floor(Math.min(begun, first - MARGIN));
  const due = byTop.filter((block) => top(block) < end - 1);

  // A page grows for a block that no page could hold, and for the headings above that block.
  const isTitle = (block) => blocks.get(block).kind === "title";
  const lead = due.slice(0, 3).find((block) => !isTitle(block)) ?? due[0];
  const near = top(lead) - start < height / 2 && bottom(lead) - start + MARGIN <= mostHeight;
  const needed = Math.max(bottom(due[0]), near ? bottom(lead) : 0) - start;
  const tall = needed > height ? Math.ceil(needed + MARGIN) : height;
  const last = due.every((block) => bottom(block) <= start + tall);
  const floor = start + Math.max(needed, last ? tall : tall - MARGIN);
  let chosen = due.filter((block) => bottom(block) <= floor + 0.01);
  while (!last && chosen.length > 1 && isTitle(chosen.at(-1))) chosen.pop();
  if (tall > mostHeight) {
    chosen = [due[0]];
    fault(due[0], "too_tall", `${due[0].dataset.block} is taller than ${mostHeight} px; split it`);
  }
  const here = new Set(chosen);
  shown = waiting.filter((block) => here.has(block));
  waiting = waiting.filter((block) => !here.has(block));
  for (const block of blocks.keys()) block.toggleAttribute("data-away", !here.has(block));
  [offset, started] = [start, true];
  document.documentElement.style.setProperty("translate", `0 ${-offset}px`, "important");
  return tall > mostHeight ? height : tall;
};

const pen = new OffscreenCanvas(48, 48).getContext("2d", { willReadFrequently: true });
const look = (character) => {
  pen.clearRect(0, 0, 48, 48);
  pen.fillText(character, 6, 34);
  return pen.getImageData(0, 0, 48, 48).data.join();
};
const size = (character) => {
  const { width, actualBoundingBoxAscent, actualBoundingBoxRight } = pen.measureText(character);
  return [width, actualBoundingBoxAscent, actualBoundingBoxRight].join();
};

// The document may use any font that it brings or the host has, so the browser is asked.
const checkGlyphs = (glyphs) => {
  for (const [family, characters] of Object.entries(glyphs)) {
    pen.font = `32px ${family}`;
    const none = size("\u{10ffff}");
    for (const character of characters.replace(/[\t-\r -~\s\p{Cf}\p{VS}]/gu, "")) {
      const code = `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
      if (/[\ufffd\p{Cc}]/u.test(character)) {
        throw ["encoding", `it holds ${code}: save the file and its style sheets as UTF-8`];
      }
      if (/\p{Co}/u.test(character)) throw ["missing_glyph", `${code} is an icon, not a character`];
      if (size(character) === none && look(character) === look("\u{10ffff}")) {
        throw ["missing_glyph", `no font has ${code}`];
      }
    }
  }
};

// Refuses what would print otherwise than its text nodes say.
const checkElement = (element) => {
  if (faults.has(element)) throw faults.get(element);
  if (element.parentElement?.closest("page-maths, svg")) return;
  const { localName: name } = element;
  const style = styleOf(element);
  const block = element.closest("[data-block]");
  const refuse = (reason, what) => {
    throw [reason, `${block?.dataset.block ?? "the page"} ${what}`];
  };
  if (name === "img" && !element.naturalWidth && (element.currentSrc || element.alt)) {
    const address = (element.getAttribute("src") ?? "").slice(0, 120);
    throw ["missing_image", `${address} is not a readable image in the document's folder`];
  }
  if (element.matches("iframe, object, embed, video, audio, marquee, rt, canvas") || element.shadowRoot) {
    refuse("unsupported", `has ${element.shadowRoot ? "a shadow tree in " : ""}<${name}>`);
  }
  if (!says(element)) return;
  const matrix = new DOMMatrix(style.transform === "none" ? undefined : style.transform);
  const turned = Math.abs(matrix.b) > 0.05 || matrix.a < 0 || matrix.d < 0;
  if (turned || Math.abs(parseFloat(style.rotate)) > 3 || style.scale.includes("-")) {
    refuse("unsupported", "has turned or mirrored text");
  }
  if (style.unicodeBidi.includes("override")) refuse("reordered", "overrides its text's direction");
  if (style.webkitTextSecurity !== "none") refuse("generated_text", "masks its text");
  if (/icons|symbols (outlined|rounded|sharp)/i.test(style.fontFamily.split(",")[0])) {
    refuse("generated_text", "spells an icon with letters");
  }
  const within = block && block !== element && !element.matches(OPENERS);
  const flipped = block && /flex/.test(style.display) && /reverse/.test(style.flexFlow);
  if (flipped || (within && isMoved(element))) refuse("reordered", "has text that CSS moves within it");
};

const seePage = (width, height) => {
  const page = [0, 0, width, height];
  const holders = new Set();
  for (const block of shown) {
    for (let above = block; above && !holders.has(above); above = above.parentElement) {
      holders.add(above);
    }
  }
  const skips = (element) => {
    if (element.matches("head, [data-unseen], [data-away]")) return true;
    if (holders.has(element) || element.closest("[data-block]")) return false;
    return !crosses(boxOf(element), page);
  };
  const walk = (element) => {
    if (element.matches(SILENT) || skips(element)) return;
    checkElement(element);
    if (!element.matches(DRAWN)) [...element.children].forEach(walk);
  };
  const said = settled(shown).map((block) => blocks.get(block));
  walk(document.body);
  const kinds = Object.fromEntries(said.map(({ id, kind }) => [id, kind]));
  const report = survey(document.documentElement, kinds, page, skips);
  checkGlyphs(report.glyphs);
  return { ...report, said };
};

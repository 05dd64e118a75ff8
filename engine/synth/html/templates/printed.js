// Makes the document's text nodes say what is printed: no more, no less, and in its printed case.

const OUR_MARKS = "block maths over rotation unseen away said speaks opens plain".split(" ");

// Returns the width that the document needs.
const begin = (sheet, mostElements) => {
  if (document.querySelector("parsererror")) throw ["malformed", "it is not well-formed XHTML"];
  if (document.body?.localName !== "body") throw ["unsupported", "it has frames, or no body"];
  const elements = everything();
  if (elements.length > mostElements) {
    throw ["too_large", `it has ${elements.length} elements, where ${mostElements} are allowed`];
  }
  // KaTeX refuses a document without a doctype, though it typesets in one.
  Object.defineProperty(document, "compatMode", { value: "CSS1Compat" });
  for (const name of OUR_MARKS) {
    for (const element of everything(`[data-${name}]`)) element.removeAttribute(`data-${name}`);
  }
  for (const closed of everything("details:not([open])")) {
    const summary = closed.querySelector(":scope > summary");
    closed.replaceChildren(summary ?? make("summary", "Details"));
  }
  for (const animation of document.getAnimations()) {
    if (animation.effect.getComputedTiming().endTime < Infinity) animation.currentTime = 1e9;
    else animation.cancel();
  }
  document.body.normalize();
  adopt(sheet);
  boxHangingIndents();
  unmapSymbols();
  openScrollers();
  scrollTo({ left: 0, top: 0, behavior: "instant" });
  const { scrollWidth } = document.scrollingElement;
  const margin = Math.min(64, parseFloat(styleOf(document.body).marginInlineStart));
  return scrollWidth > innerWidth ? Math.ceil(scrollWidth + margin) : innerWidth;
};

// Word hangs a bullet in its paragraph's margin. As padding, that room is inside the block's box.
const boxHangingIndents = () => {
  const changes = everything().flatMap((element) => {
    const style = styleOf(element);
    const [margin, padding] = [style.marginInlineStart, style.paddingInlineStart].map(parseFloat);
    const hang = -parseFloat(style.textIndent) - padding;
    if (!(hang > 0 && hang <= margin + 1 && style.display === "block")) return [];
    return [[element, `;margin-inline-start:${margin - hang}px;padding-inline-start:${padding + hang}px`]];
  });
  for (const [element, css] of changes) element.style.cssText += css;
};

// On a host that has them, these fonts print "a" as alpha and "§" as a bullet.
const unmapSymbols = () => {
  const mapped = /^"?(symbol|w(ing|eb)dings( \d)?)"?(,|$)/i;
  for (const element of everything().filter((each) => mapped.test(styleOf(each).fontFamily))) {
    const marker = element.querySelector('[style*="mso-list:ignore" i]')?.firstChild;
    if (marker && isText(marker)) marker.data = "•";
    element.style.setProperty("font-family", "sans-serif", "important");
  }
};

// A field's value is in no text node.
const printFields = () => {
  const fields = everything("input, textarea, select").filter((f) => f.checkVisibility());
  const printed = fields.map((field) => {
    if (["checkbox", "radio", "range", "color"].includes(field.type)) return null;
    const value = field.selectedOptions?.[0]?.label ?? (field.value || field.placeholder) ?? "";
    const text = field.type === "password" ? "•".repeat(field.value.length) : value;
    const css = declarations(styleOf(field), [...LOOKS, ...BOXES]);
    return make("page-field", text, `${css}overflow:hidden`);
  });
  fields.forEach((field, index) => printed[index] && field.replaceWith(printed[index]));
};

// Paper does not scroll, so a scrolling box is opened out, and long lines of code are wrapped.
const openScrollers = () => {
  const scrolls = (element) =>
    (element.matches("pre") || /auto|scroll/.test(styleOf(element).overflow)) &&
    Math.min(element.clientWidth, element.clientHeight) > 2 &&
    (element.scrollHeight > element.clientHeight + 1 || element.scrollWidth > element.clientWidth + 1);
  for (const element of everything().filter(scrolls)) {
    element.style.cssText += ";height:auto!important;max-height:none!important";
    for (const code of [element, ...element.querySelectorAll("pre, code")]) {
      if (styleOf(code).whiteSpace !== "pre") continue;
      code.style.cssText += ";white-space:pre-wrap!important;overflow-wrap:anywhere!important";
    }
  }
};

// Letters cut out of a gradient have no colour whose contrast could be checked; they get its first.
const inkGradients = () => {
  for (const element of everything().filter((each) => styleOf(each).backgroundClip === "text")) {
    const [ink] = /rgb\([^)]*\)/.exec(styleOf(element).backgroundImage) ?? ["#000"];
    element.style.cssText += `;background:none!important;-webkit-text-fill-color:${ink}!important`;
  }
};

const isHidden = (element, style) => {
  if (style.display === "none") return true;
  if (element.matches("tr, td, th, tbody, thead, tfoot")) return false; // they keep their places
  if (Number(style.opacity) === 0 || /^inset\((50|100)%\)$/.test(style.clipPath)) return true;
  if (style.display === "contents") return false;
  const [left, top, right, bottom] = boxOf(element);
  const layer = LAYERS.includes(style.position);
  if (layer && /^rect\(([01]px,? ?){4}\)$/.test(style.clip)) return true;
  if (layer && right > left && bottom > top && (right <= 0 || bottom <= 0)) return true;
  if (style.position === "fixed" && left >= innerWidth) return true;
  if (element.matches(`${DRAWN}, page-maths`) && style.visibility !== "visible") return true;
  const clips = style.overflow !== "visible" && style.display !== "inline";
  return clips && Math.min(right - left, bottom - top) <= 1 && !element.matches("img");
};

const isBlank = (node) => {
  const parent = node.parentElement;
  const style = styleOf(parent);
  const inkless = !shade(style.webkitTextFillColor)[1] && style.textShadow === "none";
  if (inkless && !parseFloat(style.webkitTextStrokeWidth)) return true;
  if (style.visibility !== "visible") return true;
  if (style.display !== "contents" && !parent.checkVisibility({ opacityProperty: true })) return true;
  return rectsOf(node).every(([, , right, bottom]) => right <= 0 || bottom <= 0);
};

// Marks what is hidden, and keeps it so whatever happens to the selectors that hid it.
const markUnseen = () => {
  const hidden = [];
  const walk = (parent) => {
    for (const element of parent.children) {
      if (isHidden(element, styleOf(element))) hidden.push(element);
      else if (!element.matches(`${DRAWN}, page-maths`)) walk(element);
    }
  };
  walk(document.body);
  const gone = hidden.filter((e) => e.matches("tr, td, th, tbody, thead, tfoot"));
  for (const element of hidden) element.dataset.unseen = "";
  const texts = textNodes(document.body, `${SILENT}, ${DRAWN}, page-maths`);
  const blank = texts.filter((node) => node.data.trim() && isBlank(node)).map((node) => [node]);
  for (const wrapper of wrapAll(blank, "page-text")) wrapper.dataset.unseen = "";
  for (const element of gone) element.remove(); // or a row span would count them
};

const recased = (text, style, language, midWord) => {
  if (style.textTransform === "uppercase") return text.toLocaleUpperCase(language);
  if (style.textTransform === "lowercase") return text.toLocaleLowerCase(language);
  if (style.textTransform !== "capitalize") return text;
  const initials = /(?<![\p{L}\p{M}\p{N}'’])\p{Ll}/gu;
  return text.replace(initials, (letter, at) => (midWord && !at ? letter : letter.toUpperCase()));
};

const languageOf = (element) => {
  const tag = element.closest("[lang]")?.lang ?? "";
  return /^[a-z]{2,3}(?=-|$)/i.exec(tag)?.[0] ?? "en";
};

const recase = () => {
  const nodes = textNodes(document.body, `${SILENT}, ${DRAWN}, page-maths`);
  const texts = nodes.map((node, index) => {
    const parent = node.parentElement;
    const style = styleOf(parent);
    const joined = node.previousSibling || (style.display === "inline" && parent.previousSibling);
    const midWord = joined && /\p{L}$/u.test(nodes[index - 1]?.data ?? "");
    let text = node.data.replace(/[\u00ad\u200b\u2060\ufeff]/g, ""); // which print nothing
    text = recased(text, style, languageOf(parent), midWord);
    const initial = node === parent.firstChild && styleOf(parent, "::first-letter").textTransform;
    return initial === "uppercase" ? text.replace(/\p{L}/u, (first) => first.toUpperCase()) : text;
  });
  nodes.forEach((node, index) => node.data === texts[index] || (node.data = texts[index]));
  document.documentElement.dataset.recased = "";
  const holders = everything().filter((e) => !e.closest("page-maths") && styleOf(e).display !== "inline");
  for (const name of ["::first-letter", "::first-line"]) {
    const recasing = holders.filter((element) => styleOf(element, name).textTransform !== "none");
    for (const element of recasing) element.dataset.plain = name;
  }
};

// Kept spaces, and spaces where the direction changes, have boxes of their own. In a node with
// letters, such a box would be taken for text that left no ink.
const isolateSpaces = () => {
  const nodes = textNodes(document.body, `${SILENT}, ${DRAWN}, page-maths, sup, sub`).filter((node) => {
    const { whiteSpaceCollapse, direction } = styleOf(node.parentElement);
    const mixed = direction === "rtl" || /[\u0590-\u08ff\u00a0]/.test(node.data);
    return node.data.trim() && (whiteSpaceCollapse !== "collapse" || mixed);
  });
  const wraps = nodes.map((node) => styleOf(node.parentElement).whiteSpace === "pre-wrap");
  for (const [index, node] of nodes.entries()) {
    for (const match of [...node.data.matchAll(wraps[index] ? /\s+/g : /^\s+|\s+$|\s*\n\s*/g)].reverse()) {
      node.splitText(match.index + match[0].length);
      node.splitText(match.index);
    }
  }
};

// Targets spell raised and lowered text as maths, one piece for each <sup> or <sub>.
const markScripts = () => {
  const names = { super: "sup", sub: "sub" };
  const spans = everything("span, a, small").filter((e) => !e.closest("page-maths, sup, sub"));
  const kinds = spans.map((span) => names[styleOf(span).verticalAlign]);
  for (const [index, span] of spans.entries()) {
    if (!kinds[index]) continue;
    const script = make(kinds[index], "", "all:unset");
    script.append(...span.childNodes);
    span.append(script);
  }
  for (const script of everything("sup, sub")) {
    const [first, ...rest] = textNodes(script, `${SILENT}, page-maths`);
    if (script.querySelector("sup, sub, page-maths")) {
      fault(script, "unsupported", `scripts within scripts: ${script.textContent.slice(0, 40)}`);
    }
    for (const node of rest) [first.data, node.data] = [first.data + node.data, ""];
  }
};

const reveal = (katexSheet) => {
  if (katexSheet) typesetAll(katexSheet);
  printFields();
  inkGradients();
};

// The elements for which CSS prints something.
let speakers = [];
const findSpeakers = () => {
  const speaks = (element) =>
    styleOf(element).display.includes("list-item") ||
    ["::before", "::after"].some((name) => !/^(none|normal|"")$/.test(styleOf(element, name).content));
  const outside = (element) => !element.closest("page-maths, svg");
  speakers = [document.body, ...everything()].filter((e) => outside(e) && speaks(e));
  speakers.forEach((element, index) => (element.dataset.speaks = index));
  return speakers.length;
};

// Where an item's first line begins.
const firstLine = (item) => {
  const first = [...item.childNodes].find((n) => (isText(n) ? n.data.trim() : n.checkVisibility?.()));
  const descends = first?.matches?.(":not(pre, table, ul, ol, page-maths)") && !first.matches(DRAWN);
  return descends && styleOf(first).display === "block" ? firstLine(first) : item;
};

const markerFor = (item, text) => {
  const [style, own] = [styleOf(item, "::marker"), styleOf(item)];
  const font = ["color", "font-family", "font-size", "font-weight", "font-style"];
  const hanging = `position:absolute;translate:${own.direction === "rtl" ? 100 : -100}%;`;
  const css = `display:inline;white-space:pre;text-indent:0;${declarations(style, font)}`;
  // The browser draws these bullets as shapes, far smaller than the characters that it names.
  const sign = text.replace("■", "▪").replace(/[▸▾]/, "►").replace(/^[•◦▪]/, "$& ");
  const outside = own.listStylePosition === "outside";
  return make("page-marker", sign.replace(/[^\s、]$/, "$& "), css + (outside ? hanging : ""));
};

// Replaces each marker, ::before and ::after that prints text by an element that holds it.
const speak = (generated) => {
  const changes = Object.entries(generated).flatMap(([index, texts]) => {
    const element = speakers[index];
    return ["before", "after", "marker"].flatMap((name) => {
      if (!texts[name]?.trim()) return [];
      if (name === "marker") {
        const bare = !element.textContent.trim() && BULLETS.test(texts.marker);
        return bare ? [] : [[element, name, firstLine(element), markerFor(element, texts.marker)]];
      }
      const style = styleOf(element, `::${name}`);
      const css = declarations(style, [...LOOKS, ...BOXES, "text-transform"]);
      const said = make("page-said", texts[name], css);
      // A number or bullet hung in the margin still opens its line.
      const opens = said.toggleAttribute("data-opens", name === "before" && texts.before.length < 12);
      return [[element, name, opens && element.matches("li") ? firstLine(element) : element, said]];
    });
  });
  for (const [element, name, place, said] of changes) {
    element.dataset.said = `${element.dataset.said ?? ""} ${name}`;
    if (name === "after") place.append(said);
    else place.prepend(said);
  }
};
